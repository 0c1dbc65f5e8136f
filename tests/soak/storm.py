"""Seeded random faults, of which several may be under way at once."""

import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from tests.soak.audit import Freeze

DAEMONS = {"manager": ["collector", "negotiator"], "submit": ["schedd", "agent"], "execute": ["startd"]}
MOST_AT_ONCE = 2


class Outage(NamedTuple):
    ends: float
    host: str
    mend: Callable[[], None]


class Storm:
    def __init__(self, pool, seed, lease, booted, say):
        """`booted` is called with a host that is back from a power cut."""
        self._pool, self._random, self._lease = pool, random.Random(seed), lease
        self._booted, self._say = booted, say
        self._outages = []
        self.struck = Counter()
        self.freezes = []

    def strike(self, spared):
        """The `spared` hosts' daemons are not killed. They are frozen and cut off like the rest."""
        sound = [host for host in self._pool.roles if all(each.host != host for each in self._outages)]
        host = self._random.choice(sound)
        faults = [self._kill_starter]
        if host not in spared:
            faults += [self._kill_daemon] * 4 + [self._kill_master, self._kill_host]
        if len(self._outages) < MOST_AT_ONCE:
            faults += [self._freeze, self._stall, self._partition] + [self._vanish] * (host not in spared)
        if not (spared or self._outages):
            faults += [self._kill_pool] * 2
        if kind := self._random.choice(faults)(host):
            self.struck[kind] += 1
            self._say(f"{host}: {kind}")

    def mend(self, everything=False):
        for outage in [each for each in self._outages if everything or each.ends <= time.time()]:
            self._outages.remove(outage)
            outage.mend()
            self._say(f"{outage.host}: mended")

    def _for_a_while(self, host, mend):
        """Half of them are over within a lease."""
        self._outages.append(Outage(time.time() + self._random.uniform(0.1, 2) * self._lease, host, mend))

    # Each returns its name, unless it found nothing to strike.

    def _kill_daemon(self, host):
        name = self._random.choice([name for role in self._pool.roles[host] for name in DAEMONS[role]])
        return self._pool.kill(host, name) and f"kill {name}"

    def _kill_starter(self, host):
        if starters := self._pool.daemons(host, "starter"):
            with suppress(psutil.NoSuchProcess):
                self._random.choice(starters).kill()
                return "kill starter"
        return None

    def _kill_master(self, host):
        self._pool.kill(host, "master")
        self._pool.start(host)
        return "kill master"

    def _kill_host(self, host):
        self._pool.kill(host)
        self._pool.start(host)
        return "kill all on a host"

    def _kill_pool(self, _):
        for host in self._pool.roles:
            self._pool.kill(host)
        for host in self._random.sample(list(self._pool.roles), len(self._pool.roles)):
            self._pool.start(host)
        return "kill all in the pool"

    def _stall(self, host):
        """One daemon stops, as under heavy swapping. Its links stay open, and its starters go on."""
        names = [name for role in self._pool.roles[host] for name in DAEMONS[role] if name != "agent"]
        for daemon in self._pool.daemons(host, self._random.choice(names)):
            daemon.suspend()
            self._for_a_while(host, daemon.resume)
            return "stall a daemon"
        return None

    def _freeze(self, host):
        def thaw():
            self._pool.thaw(host)
            self.freezes.append(Freeze(host, began, time.time()))

        began = time.time()
        self._pool.freeze(host)
        self._for_a_while(host, thaw)
        return "freeze"

    def _partition(self, host):
        def heal():
            for other in others:
                self._pool.heal(host, other)

        others = [each for each in self._pool.roles if each != host]
        others = self._random.sample(others, self._random.randint(1, len(others)))
        for other in others:
            self._pool.partition(host, other)
        self._for_a_while(host, heal)
        return "partition"

    def _vanish(self, host):
        def boot():
            self._pool.boot(host)
            self._booted(host)

        self._pool.vanish(host)
        self._for_a_while(host, boot)
        return "vanish"
