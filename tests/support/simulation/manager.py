"""Stand-ins for the shells of the collector and the negotiator, around their real cores."""

from roostd.collector.core import Directory
from roostd.negotiator.core import Matchmaker
from roostd.negotiator.ledger import Ledger
from roostd.negotiator.picture import Match
from roostd.wire.succession import prevails
from tests.support.cores import negotiate
from tests.support.simulation.engine import Process, Uplink


class Collector(Process):
    def __init__(self, world, host):
        super().__init__(world.engine, host)
        self.core = Directory()
        self._startds, self._schedds, self._negotiator = {}, {}, None
        self.every(2, self._tick)

    def report_machine(self, link, **report):
        if self._startds.get(link.peer) is not link:
            link.notify("queues", names=list(self._schedds))
        self._startds[link.peer] = link
        self.core.machine_reported(report, self.now)
        self._tell_negotiator(link.peer, report["answered"])

    def report_queue(self, link, groups):
        if self._schedds.get(link.peer) is not link:
            if not prevails(link, self._schedds.get(link.peer)):
                return
            self._forget_queue(link.peer)
            self._schedds[link.peer] = link
            link.notify("reserved", reservation=self.core.reservation)
            for startd in self._startds.values():
                startd.notify("queues", names=list(self._schedds))
        self.core.queue_reported(link.peer, groups, {}, 0)
        if groups and self._negotiator:
            self._negotiator.notify("groups", groups=groups)

    def negotiate(self, link):
        if not prevails(link, self._negotiator):
            return
        self._negotiator = link
        for name in self.core.machines:
            self._tell_negotiator(name, [])
        for queue in self.core.queues.values():
            link.notify("groups", groups=queue.groups)

    def relay(self, _, machine, op, arguments):
        if startd := self._startds.get(machine):
            startd.notify(op, **arguments)

    def call_in(self, _, debts):
        for schedd in self._schedds.values():
            schedd.notify("call_in", debts=debts)

    def reserve(self, _, reservation):
        self.core.reserve(reservation)
        for schedd in self._schedds.values():
            schedd.notify("reserved", reservation=reservation)

    def link_closed(self, link):
        if self._schedds.get(link.peer) is link:
            self._forget_queue(link.peer)
        if self._startds.get(link.peer) is link:
            del self._startds[link.peer]
            self.core.machine_lost(link.peer, self.now)
            self._tell_negotiator(link.peer, [])

    def _forget_queue(self, name):
        self._schedds.pop(name, None)
        groups = self.core.queue_lost(name)
        if self._negotiator:
            self._negotiator.notify("groups", groups=dict.fromkeys(groups))

    def _tell_negotiator(self, name, answered):
        if self._negotiator:
            machine = self.core.machines.get(name)
            ad, claims = (
                machine.ad if machine and machine.takes_part else None,
                machine.claims if machine else [],
            )
            self._negotiator.notify("machine", name=name, ad=ad, claims=claims, answered=answered)

    def _tick(self):
        if step := self.follow_clock():
            self.core.clock_was_set(step)
        for name in self.core.expire(900, self.now):
            self._tell_negotiator(name, [])


class Negotiator(Process):
    def __init__(self, world, host):
        super().__init__(world.engine, host)
        self.core = Matchmaker(f"n{next(world.lives)}", Ledger(world.negotiating_rules))
        self._collector = Uplink(self, world.collector, self._subscribe)
        self._owing = True
        self.every(2, self._tick)
        self.every(60, lambda: self.core.picture.forget_misfits())

    def machine(self, _, **report):
        self.core.machine_reported(**report, now=self.now)
        self.within(0.3, self._negotiate)

    def groups(self, _, groups):
        self.core.groups_reported(groups, self.now)
        self.within(0.05, self._negotiate)

    def link_closed(self, link):
        self._collector.lost(link)

    def _subscribe(self):
        self.core.start_over(self.now)
        self._collector.notify("negotiate")
        self._collector.notify("reserve", reservation=self.core.reservation)

    def _tick(self):
        if step := self.follow_clock():
            self.core.ledger.clock_was_set(step)
            self._subscribe()
        if self.core.picture.expire(self.now) or self.core.is_holding_back:
            self.within(0, self._negotiate)

    def _negotiate(self):
        before = self.core.reservation
        orders, debts = negotiate(self.core, self.now)
        for order in orders:
            op, arguments = "unmatch", {"claim": order.id}
            if isinstance(order, Match):
                op = "match"
                arguments.update(group=order.group, job=order.job, displaces=order.displaces)
                arguments.update(evict=bool(order.reason), reason=order.reason, seat=list(order.seat or ()))
            self._collector.notify("relay", machine=order.machine, op=op, arguments=arguments)
        if self.core.reservation != before:
            self._collector.notify("reserve", reservation=self.core.reservation)
        if debts or self._owing:
            self._collector.notify("call_in", debts=debts)
        self._owing = bool(debts)
