"""What goes wrong in a simulated pool. Each fault ends by itself, but for the loss of one machine."""

import math
from collections import Counter

from tests.support.cores import READINGS
from tests.support.simulation.manager import Collector, Negotiator
from tests.support.simulation.schedd import Schedd
from tests.support.simulation.startd import Startd, Starter
from tests.support.simulation.world import ROLES

DAEMONS = (Collector, Negotiator, Schedd, Startd)
_CRUCIAL = (
    "match",
    "offer",
    "activate",
    "run",
    "renewed",
    "transfer",
    "ended",
    "settled",
    "attach",
    "stop_run",
)


class Faults:
    def __init__(self, world):
        self._world, self._engine, self._random = world, world.engine, world.random
        kinds = [
            *(self.kill_daemon, self.kill_starter, self.kill_host, self.kill_pool, self.kill_in_commit),
            *(self.reset_link, self.partition, self.stall, self.freeze, self.vanish),
            *(self.fill_disk, self.set_clock, self.owner_returns),
        ]
        # A schedule of a few kinds goes deep into states that a mix of all would keep wiping out.
        self._kinds = self._random.sample(kinds, self._random.choice([2, 3, 5, len(kinds)]))
        self._ambushed = self._random.sample(_CRUCIAL, 3)
        self.are_over = False
        self.struck = Counter()
        self.frozen_until = {}  # by host
        self.over_at = 0.0
        self._out_until = {}  # by host; one that is stopped or off takes no other fault but the network's

    def ambush(self, link, op):
        """Now and then, at either end of a message that matters, while it is on its way or just after."""
        if op in self._ambushed and self._random.random() < 0.1:
            self._engine.after(
                self._random.random() ** 3 * 0.05,
                self.strike,
                self._random.choice([link, link.far]).owner.host,
            )

    def strike(self, host=None):
        host, fault = (
            host or self._random.choice(list(self._world.hosts.values())),
            self._random.choice(self._kinds),
        )
        if self.are_over:
            return
        if (self._is_sound(host) or fault == self.partition) and fault(host) is not False:
            self._engine.say("FAULT", fault.__name__, host.name)
            self.struck[fault.__name__] += 1

    def _is_sound(self, host):
        return self._engine.time > self._out_until.get(host, -1)

    def _for_a_while(self, mend, out=None):
        """From a moment to over two leases. Returns when it ends."""

        def end():
            self._engine.say("MENDED", mend.__qualname__)
            mend()

        seconds = (
            self._world.lease * self._random.choice([0.1, 0.8, 1.3, 2.5]) * self._random.uniform(0.6, 1.2)
        )
        self._engine.after(seconds, end)
        self.over_at = max(self.over_at, self._engine.time + seconds)
        if out:
            self._out_until[out] = self._engine.time + seconds + 1
        for host in self._world.hosts.values():
            for link in [link for process in host.processes for link in process.links]:
                link.keep_alive()
        return self._engine.time + seconds

    def _one(self, kind, host):
        found = self._world.daemons(kind, host)
        return self._random.choice(found) if found else None

    # Each returns False if it found nothing to strike.

    def kill_daemon(self, host):
        return bool(daemon := self._one(DAEMONS, host)) and self._world.kill(daemon)

    def kill_starter(self, host):
        return bool(starter := self._one(Starter, host)) and starter.die()

    def kill_host(self, host):
        """Its jobs run on, with nobody to mind them until the next startd."""
        for process in list(host.processes):
            self._world.kill(process)
        self._out_until[host] = self._engine.time + 5

    def kill_pool(self, _):
        for host in filter(self._is_sound, self._world.hosts.values()):
            self.kill_host(host)

    def kill_in_commit(self, host):
        if not (schedd := self._one(Schedd, host)):
            return False
        schedd.is_doomed = True
        return self._for_a_while(lambda: setattr(schedd, "is_doomed", False))

    def reset_link(self, host):
        if not ((daemon := self._one(DAEMONS, host)) and daemon.links):
            return False
        link = self._random.choice(daemon.links)
        return not isinstance(link.far.owner, Starter) and link.close(cut_short=True)

    def partition(self, host):
        others = [each for each in self._world.hosts.values() if each is not host]
        cuts = [{host, other} for other in self._random.sample(others, self._random.randint(1, len(others)))]
        self._engine.cuts += cuts
        self._for_a_while(lambda: [self._engine.cuts.remove(cut) for cut in cuts])

    def stall(self, host):
        """One daemon stops. Its links stay open, and its starters go on."""
        daemons = self._world.daemons(DAEMONS, host)
        if len(daemons) < len(ROLES[host.name]):
            return False
        (daemon := self._random.choice(daemons)).stopped = True
        return self._for_a_while(daemon.resume, out=host)

    def freeze(self, host):
        """Its network may be back before it wakes, or long after."""

        def thaw():
            for process in self._random.sample(host.processes, len(host.processes)):
                process.resume()
            host.is_frozen = False
            if self._random.random() < 0.5:
                host.online = True
            else:
                self._for_a_while(lambda: setattr(host, "online", True), out=host)

        host.online, host.is_frozen = False, True
        for process in host.processes:
            process.stopped = True
        self.frozen_until[host] = self._for_a_while(thaw, out=host)

    def vanish(self, host):
        def boot():
            host.online = True
            self._world.powered_off.remove(host)
            self._world.start_daemons(host)

        host.online = False
        self._world.powered_off.add(host)
        self._world.end_programs(host)
        for process in list(host.processes):
            process.die()
        if host.name == "e" and self._random.random() < 0.7:  # for good: the pool can do without it
            self._out_until[host] = math.inf
            self._for_a_while(lambda: None)
        else:
            self._for_a_while(boot, out=host)

    def fill_disk(self, host):
        if not (disk := self._world.disks.get(host.name)):
            return False
        disk.is_full = True
        return self._for_a_while(lambda: setattr(disk, "is_full", False))

    def set_clock(self, host):
        host.clock_error = self._random.choice([0, 0, -86400, -3600, -40, 40, 3600, 86400])

    def owner_returns(self, host):
        return bool(startd := self._one(Startd, host)) and startd.sense(READINGS | {"KeyboardIdle": 0})
