"""Stand-ins for the startd's shell, around its real core, and for its starters and their jobs."""

from dataclasses import dataclass
from functools import partial

from roostd.schedd.jobs import run_and_node
from roostd.startd.core import Machine
from roostd.startd.effects import Advertise, DismissStarter, KillStarter, TellSchedd, TellStarter
from roostd.startd.queues import PATIENCE
from roostd.wire.runs import LEASE_ENDED, STARTER_DIED, evicted, exited, held
from tests.support.cores import READINGS
from tests.support.simulation.engine import Host, Process, Uplink
from tests.support.simulation.leases import Leases

POLLING_INTERVAL = 5


@dataclass(eq=False)
class Program:
    """A job's processes. They go on until they end or something kills them."""

    number: int
    host: Host
    schedd: str
    job: str
    part: str  # its run, and its node if the job is wide
    ran_to_its_end: bool = False

    def __str__(self):
        return f"{self.schedd}'s {self.part} on {self.host.name}"


class Startd(Process):
    def __init__(self, world, host):
        super().__init__(world.engine, host)
        self._world = world
        for process in [each for each in host.processes if isinstance(each, Starter)]:
            process.die()
        world.end_programs(host)  # the sweep
        self.core = Machine(world.terms(host.name), READINGS, self.now)
        self._starters, self._queues, self._transfers = {}, {}, {}
        self._collector = Uplink(self, world.collector, self._report)
        self._leases = Leases(self, self._queues, self._starters, world.lease, self._overdue)
        self._listed, self._missed_since = [], {}  # schedds
        self.every(POLLING_INTERVAL, self._poll)

    def _poll(self):
        if step := self.follow_clock():
            self.core.clock_was_set(step)
        time, missed = self.engine.time, [name for name in self._listed if not self._queues[name].connected]
        self._missed_since = {name: self._missed_since.get(name, time) for name in missed}
        unreachable = {
            name: "no answer" for name, since in self._missed_since.items() if time - since >= PATIENCE
        }
        self.core.queues_checked(unreachable, self.now)
        self.sense(READINGS)

    def sense(self, readings):
        self.core.sense(readings, self.now)
        self._carry_out()

    def hear(self, link, op, arguments):
        if op in ("release", "stop_run", "suspend_run", "finish_run"):
            slot = self.core.slots.get(arguments["claim"])
            if slot and slot.schedd == link.peer:
                getattr(self.core, op)(**arguments, **({} if op == "finish_run" else {"now": self.now}))
        elif op in ("match", "unmatch", "judge"):
            getattr(self.core, op)(**arguments, now=self.now)
        else:
            super().hear(link, op, arguments)
        self._carry_out()

    def link_closed(self, link):
        if link.peer in self._queues and self._queues[link.peer].lost(link):
            self.core.detach(link.peer, self.now)
        elif not self._collector.lost(link) and (claim := self._claim_of(link)):
            self._bury(claim)
        self._carry_out()

    # From the collector and schedds

    def queues(self, _, names):
        self._listed = names
        for name in names:
            if name not in self._queues:
                self._queues[name] = Uplink(
                    self, partial(self._world.schedd, name), partial(self._attach, name)
                )

    def activate(self, link, claim, run, job, lease, sandbox, **_):
        orders = {"lease": self._leases.grant(link.peer, claim, lease), "sandbox": sandbox, "part": run}
        self.core.activate(link.peer, claim, run, job, orders, self.now)

    def settled(self, link, run):
        self.core.settled(link.peer, run)

    def renewed(self, _, request, lease):
        self._leases.answered(request, lease)

    def transferred(self, _, claim, run, is_taken):
        if self._transfers.get(claim, {}).get("run") == run:
            del self._transfers[claim]
            self._starters[claim].notify("transferred", part=run, is_taken=is_taken)

    def _attach(self, schedd):
        self.core.attach(schedd, self.now)
        self._carry_out()
        self._leases.renew_soon()
        for claim, request in self._transfers.items():
            if self.core.slots[claim].schedd == schedd:
                self._queues[schedd].notify("transfer", **request)

    def _overdue(self, claim):
        self.core.release(claim, self.now, LEASE_ENDED)
        self.core.effects.append(KillStarter(claim))
        self._carry_out()

    # From starters

    def usage(self, link, usage, transferring):
        self.core.used(self._claim_of(link), usage, transferring, self.now)

    def transfer(self, link, program):
        if (slot := self.core.slots.get(claim := self._claim_of(link))) and slot.run:
            request = self._transfers[claim] = {"claim": claim, "run": slot.run.id, "program": program}
            self._queues[slot.schedd].notify("transfer", **request)

    def ended(self, link, result):
        self._transfers.pop(self._claim_of(link), None)
        self.core.ended(self._claim_of(link), result, self.now)

    def _claim_of(self, link):
        return next((claim for claim, each in self._starters.items() if each is link), "")

    def _bury(self, claim):
        self._transfers.pop(claim, None)
        self._starters.pop(claim).far.owner.end_program()
        self.core.ended(claim, evicted("its starter died") | {"code": STARTER_DIED}, self.now, False)
        self.core.release(claim, self.now)

    # The core's effects

    def _tick(self):
        self.core.tick(self.now)
        self._carry_out()

    def _report(self):
        report = self.core.report(self.now)
        self._collector.notify("report_machine", **report, interval=POLLING_INTERVAL, job_attributes=[])

    def _carry_out(self):
        effects, self.core.effects = self.core.effects, []
        for effect in effects:
            match effect:
                case TellSchedd(schedd, op, arguments) if schedd in self._queues:
                    if op in ("offer", "ended"):
                        self._leases.invite(arguments["claim"])
                    self._queues[schedd].notify(op, **arguments)
                case TellStarter(claim, op, arguments) if claim in self.core.slots:
                    if claim not in self._starters:
                        self._starters[claim] = self.dial(Starter(self._world, self.host))
                    if op == "run":
                        self._leases.oversee(claim, arguments["lease"])
                        arguments = arguments | {"lease": list(arguments["lease"])}
                    self._starters[claim].notify(op, **arguments)
                case DismissStarter(claim):
                    self._leases.forget(claim)
                    if starter := self._starters.pop(claim, None):
                        starter.close()
                case KillStarter(claim) if claim in self._starters:
                    self._starters[claim].far.owner.die()
                case Advertise(urgent):
                    self.within(0 if urgent else 0.1, self._report)
        if (deadline := self.core.next_deadline()) is not None:
            self.within(max(deadline - self.now, 0) + 0.001, self._tick)


class Starter(Process):
    def __init__(self, world, host):
        super().__init__(world.engine, host)
        self._world = world
        self._program = None  # until its run has been reported

    def run(self, link, job, lease, sandbox, part, **_):
        if lease[0] <= self.engine.time:
            link.notify("ended", result=evicted(LEASE_ENDED))
            return
        name = f"{job['ClusterId']}.{job['ProcId']}"
        self._program = program = self._world.begin_program(self.host, job["ScheddName"], name, part)
        self._link, self._job, self._has_sandbox = link, job, sandbox
        # Its CPU time is its signature, which shows whose word the schedd took.
        self._usage = {"started": self.now, "attributes": {"RemoteUserCpu": program.number}}
        self._is_suspended = False
        self.renew(link, lease)
        self.later(0.02, self._if_running, program, self._keep_reporting)
        self.later(job["Seconds"], self._if_running, program, self._exit)

    def hear(self, link, op, arguments):
        """Between runs, any order but `run` is late for the last one."""
        if op == "run" or self._program:
            super().hear(link, op.replace("resume", "go_on"), arguments)

    def link_closed(self, _):
        self.end_program()
        self.die()

    def renew(self, _, lease):
        (self._lease_ends,) = lease
        self.later(self._lease_ends - self.engine.time + 0.001, self._mind_lease)

    def suspend(self, _):
        self._is_suspended = True

    def go_on(self, _):
        self._is_suspended = False

    def vacate(self, _, **how):
        if not self._job["IsDeaf"]:
            self.later(self.random.random(), self._if_running, self._program, partial(self.kill, None))

    def kill(self, _):
        self._end(evicted("it was killed", self._usage))

    def finish(self, _):
        self._end(exited(self._usage))

    def transferred(self, _, part, is_taken):
        if part == self._program.part:
            self._end(exited(self._usage) if is_taken else held("This run has been given up.", 12))

    def end_program(self):
        self._world.running.pop(self._program, None)

    def _if_running(self, program, action):
        if program is self._program and program in self._world.running:
            action()

    def _mind_lease(self):
        if self._program and self.engine.time >= self._lease_ends:
            self._end(evicted(LEASE_ENDED, self._usage))

    def _keep_reporting(self):
        self._report()
        self.later(POLLING_INTERVAL, self._if_running, self._program, self._keep_reporting)

    def _report(self, transferring=False):
        self._link.notify("usage", usage=self._usage, transferring=transferring)

    def _exit(self):
        if self._is_suspended:
            self.later(1, self._if_running, self._program, self._exit)
            return
        self._program.ran_to_its_end = True
        self._usage["attributes"] |= {"ExitBySignal": False, "ExitCode": 0}
        if run_and_node(self._program.part)[1]:  # it waits for the first node
            self._usage["attributes"]["NodeHasExited"] = True
            self._report()
        elif self._has_sandbox:
            self.end_program()
            self._report(transferring=True)
            self._link.notify("transfer", program=self._program.number)
        else:
            self._end(exited(self._usage))

    def _end(self, result):
        self.end_program()
        self._program = None
        self._link.notify("ended", result=result)
