"""Simulated time, hosts, processes, and links that behave as TCP does."""

import heapq
import random
from collections import deque
from itertools import count

from roostd.wire.codec import dumps, loads

TCP_PATIENCE = 30.0  # until an end gives up on a peer that acknowledges nothing
_CLOSE = object()
_link_numbers = count()


class Engine:
    def __init__(self, seed, say):
        self.random, self._say = random.Random(seed), say
        self.time = 0.0  # the true one, and every host's uptime
        self.cuts = []  # pairs of hosts, as sets
        self.on_send = lambda link, op: None
        self._agenda, self._order = [], count()

    def say(self, *words):
        if self._say:
            self._say(f"{self.time:9.3f}", *words)

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.time + max(seconds, 0), next(self._order), action, arguments))

    def run(self, seconds):
        end = self.time + seconds
        while self._agenda and self._agenda[0][0] <= end:
            self.time, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)
        self.time = end

    def connects(self, one, other):
        return one is other or (one.online and other.online and {one, other} not in self.cuts)


class Host:
    def __init__(self, name):
        self.name = name
        self.online, self.is_frozen = True, False
        self.clock_error = 0.0
        self.processes = []  # the living


class Process:
    """Does nothing once it is dead, and puts everything off while it is stopped."""

    def __init__(self, engine, host):
        self.engine, self.host, self.random = engine, host, engine.random
        self.alive, self.stopped = True, False
        self.links = []
        self._clock_error = host.clock_error
        self._put_off, self._paced = [], {}
        host.processes.append(self)

    def __str__(self):
        return f"{type(self).__name__.lower()}@{self.host.name}"

    @property
    def now(self):
        """Runs on evenly when its host's clock is set, until `follow_clock`."""
        return 1_800_000_000 + self.engine.time + self._clock_error

    def follow_clock(self):
        step, self._clock_error = self.host.clock_error - self._clock_error, self.host.clock_error
        return step

    def do(self, action, *arguments):
        if self.stopped:
            self._put_off.append((action, arguments))
        elif self.alive:
            action(*arguments)

    def later(self, seconds, action, *arguments):
        self.engine.after(seconds, self.do, action, *arguments)

    def every(self, seconds, action):
        def again():
            self.later(seconds, again)
            action()

        self.later(seconds * self.random.random(), again)

    def within(self, seconds, action):
        """Once, however often it is asked for meanwhile."""

        def once(due):
            if self._paced.get(action) == due:
                del self._paced[action]
                action()

        if (due := self.engine.time + seconds) < self._paced.get(action, float("inf")):
            self._paced[action] = due
            self.later(seconds, once, due)

    def resume(self):
        put_off, self._put_off, self.stopped = self._put_off, [], False
        for action, arguments in put_off:
            self.do(action, *arguments)

    def die(self):
        if self.alive:
            self.alive = self.stopped = False
            self.host.processes.remove(self)
            for link in list(self.links):
                link.close(cut_short=self.random.random() < 0.5)

    def dial(self, peer):
        """Returns our end of a new link, or None."""
        if not (peer and peer.alive and not peer.stopped and self.engine.connects(self.host, peer.host)):
            return None
        ours, theirs = Link(self), Link(peer)
        ours.far, theirs.far = theirs, ours
        return ours

    def hear(self, link, op, arguments):
        getattr(self, op)(link, **arguments)

    def link_closed(self, link):
        pass


class Link:
    """One end. What it sends arrives in order, unless the link breaks first."""

    def __init__(self, owner):
        self.owner, self.far = owner, None
        self.closed, self.number = False, next(_link_numbers)
        self._engine, self._unsent = owner.engine, deque()
        self._is_sending, self._blocked_since = False, None
        owner.links.append(self)

    @property
    def peer(self):
        return self.far.owner.host.name

    def notify(self, op, /, **arguments):
        if not self.closed:
            self._send(dumps((op, arguments)))
            self._engine.on_send(self, op)

    def keep_alive(self):
        self._send(None)

    def close(self, cut_short=False):
        if not self.closed:
            self.closed = True
            self.owner.links.remove(self)
            for _ in range(self._engine.random.randint(0, len(self._unsent)) if cut_short else 0):
                self._unsent.pop()
            self._send(_CLOSE)
            self.owner.later(0, self.owner.link_closed, self)

    def _send(self, message):
        self._unsent.append(message)
        if not self._is_sending:
            self._is_sending = True
            self._engine.after(self._delay(), self._carry)

    def _delay(self):
        dice = self._engine.random
        is_slow = self.owner.host is not self.far.owner.host and dice.random() < 0.1
        return dice.random() * (0.5 if is_slow else 0.02)

    def _carry(self):
        engine = self._engine
        if engine.connects(self.owner.host, self.far.owner.host):
            self._blocked_since = None
            self.far.owner.do(self.far._receive, self._unsent.popleft())
            if self._unsent:
                engine.after(self._delay(), self._carry)
            else:
                self._is_sending = False
            return
        self._blocked_since = self._blocked_since or engine.time
        if engine.time - self._blocked_since > TCP_PATIENCE:
            self._unsent = deque([_CLOSE])  # the far end gets a reset, whenever it can be reached
            self.close()
        engine.after(engine.random.uniform(0.2, 4), self._carry)

    def _receive(self, message):
        if message is _CLOSE:
            self.close()
        elif message and not self.closed:
            op, arguments = loads(message)
            self._engine.say(self.far.owner, "->", self.owner, op, _Gist(arguments))
            self.owner.hear(self, op, arguments)


class _Gist:
    """Made into text only if a trace is wanted."""

    def __init__(self, arguments):
        self._arguments = arguments

    def __str__(self):
        shown = (item for item in self._arguments.items() if item[0] not in ("ad", "job", "slot"))
        return " ".join(f"{name}={value}" for name, value in shown)[:300]


class Uplink:
    """Dials again whenever it drops."""

    def __init__(self, owner, find_peer, on_open):
        self._owner, self._find_peer, self._on_open = owner, find_peer, on_open
        self.link = None
        owner.later(0, self._dial)

    @property
    def connected(self):
        return bool(self.link and not self.link.closed)

    def notify(self, op, /, **arguments):
        if self.link:
            self.link.notify(op, **arguments)

    def lost(self, link):
        """True if that was this one."""
        if link is not self.link:
            return False
        self.link = None
        self._owner.later(0.02, self._dial)
        return True

    def _dial(self):
        self.link = self._owner.dial(self._find_peer())
        if self.link:
            self._on_open()
        else:
            self._owner.later(self._owner.random.uniform(0.2, 2), self._dial)
