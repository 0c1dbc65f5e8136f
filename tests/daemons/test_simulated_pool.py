"""The real cores, wired together by slow links, under seeded schedules of faults and users' actions."""

import random
from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from roostd.jobs import PARALLEL, Action
from roostd.lang.eventlog import Event
from roostd.schedd import actions
from roostd.schedd.debts import Debts
from roostd.schedd.history import History
from roostd.schedd.jobs import run_and_node
from roostd.startd.core import Machine
from roostd.startd.effects import TellSchedd, TellStarter
from roostd.wire.codec import dumps, loads
from roostd.wire.runs import evicted, exited
from tests.support.cores import READINGS, SITE, Schedd, matchmaker, negotiate, obey, terms

NAMES = ("a", "b", "c")
desktop = cache(lambda name: terms(name, START="KeyboardIdle > 900", PREEMPT="KeyboardIdle < 60"))


@dataclass
class Process:
    job: str
    run: str
    node: int
    began: float
    told: str = ""  # "vacate", "kill" or "finish"


class Host:
    """A startd, its starters, and what is on its way between it and the schedd."""

    def __init__(self, name, now):
        self.core = Machine(desktop(name), READINGS, now)
        self.running = {}  # by claim
        self.linked = False
        self.up, self.down = deque(), deque()


class World:
    def __init__(self, seed):
        self.random, self.now = random.Random(seed), 1.0
        self.schedd = Schedd(Path(":memory:"))
        self.hosts = {name: Host(name, self.now) for name in NAMES}
        self.maker = matchmaker(PREEMPTION_REQUIREMENTS="time() - EnteredCurrentState > 3")
        self.jobs = []

    def step(self, stormy):
        self.now += 0.1
        host = self.hosts[self.random.choice(NAMES)]
        calm = (self.deliver_up, self.deliver_down, self.commit, self.negotiate, self.run_job, self.link)
        storms = (self.cut_link, self.crash_schedd, self.crash_startd, self.act, self.act, self.owner_comes)
        self.random.choice(storms if stormy and self.random.random() < 0.08 else calm)(host)
        self.carry_out(host)

    def submit(self):
        for owner in ("ana", "bob"):
            cluster = self.schedd.submit({}, [{"RequestCpus": 1 + n % 2} for n in range(6)], owner, self.now)
            self.jobs += [(cluster.id, proc) for proc in cluster.jobs]
        policy = self.random.choice(["WAIT_FOR_NODE0", "WAIT_FOR_ALL"])
        wide = {"JobUniverse": PARALLEL, "MinHosts": 2, "ParallelShutdownPolicy": policy}
        cluster = self.schedd.submit(wide, [{"MaxHosts": most} for most in (2, 4)], "cy", self.now)
        self.jobs += [(cluster.id, proc) for proc in cluster.jobs]

    # What goes right

    def link(self, host):
        host.core.sense(READINGS, self.now)
        if not host.linked:
            host.linked = True
            host.core.attach(SITE.name, self.now)
        self.schedd.core.renew(host.core.terms.name, self.now)
        self.schedd.core.expire_leases(self.now)

    def negotiate(self, host):
        name, report = host.core.terms.name, host.core.report(self.now)
        self.maker.machine_reported(name, report["ad"], report["claims"], report["answered"], self.now)
        self.maker.groups_reported(self.schedd.queue.groups.take_changes(1000, 1000), self.now)
        self.maker.picture.expire(self.now)
        orders, debts = negotiate(self.maker, self.now)
        self.schedd.core.debts = Debts(debts)
        self.schedd.core.reservations.announced("", self.maker.reservation)
        for order in orders:
            obey(self.hosts[order.machine].core, order, self.now)
            self.carry_out(self.hosts[order.machine])

    def deliver_up(self, host):
        if host.up:
            op, arguments = loads(host.up.popleft())
            if op == "ended":
                arguments["machine"] = host.core.terms.name
            if op == "usage":
                op = "used"
            getattr(self.schedd.core, op)(**arguments, now=self.now)

    def commit(self, _):
        for machine, op, arguments in self.schedd.commit(self.now):
            if self.hosts[machine].linked:
                self.hosts[machine].down.append(dumps((op, arguments)))

    def deliver_down(self, host):
        if host.down:
            op, arguments = loads(host.down.popleft())
            if op == "activate":
                host.core.activate(
                    SITE.name, arguments["claim"], arguments["run"], arguments["job"], {}, self.now
                )
            elif op == "settled":
                host.core.settled(SITE.name, **arguments)
            elif op == "finish_run":
                host.core.finish_run(**arguments)
            else:
                getattr(host.core, op)(**arguments, now=self.now)

    def run_job(self, host):
        if not host.running:
            return
        claim = self.random.choice(list(host.running))
        process = host.running[claim]
        usage = {"started": process.began, "attributes": {"NodeHasExited": True} if process.node else {}}
        going = process.told in ("vacate", "kill")
        if self.random.random() < 0.5 or (process.node and not process.told):
            host.core.used(claim, usage, False, self.now)
            return
        del host.running[claim]
        result = (
            evicted("it was vacated", usage) if going else exited(usage | {"attributes": {"ExitCode": 0}})
        )
        host.core.ended(claim, result, self.now)

    def carry_out(self, host):
        effects, host.core.effects = host.core.effects, []
        for effect in effects:
            match effect:
                case TellSchedd(_, op, arguments) if host.linked:
                    host.up.append(dumps((op, arguments)))
                case TellStarter(claim, "run", arguments):
                    job, (run, node) = (
                        arguments["job"]["GlobalJobId"],
                        run_and_node(host.core.slots[claim].run.id),
                    )
                    everywhere = [
                        process for each in self.hosts.values() for process in each.running.values()
                    ]
                    beside = [process for process in everywhere if process.job == job]
                    assert all(each.run == run and each.node != node for each in beside), (
                        "a job runs twice at once"
                    )
                    host.running[claim] = Process(job, run, node, self.now)
                case TellStarter(claim, "vacate" | "kill" | "finish" as order, _):
                    if order != "finish" or not host.running[claim].told:
                        host.running[claim].told = order
        assert host.running.keys() <= host.core.slots.keys(), "a job outlives its claim"
        seated = [slot for slot in host.core.slots.values() if not slot.displaces]
        assert sum(slot.request.cpus for slot in seated) <= host.core.terms.cpus

    # What goes wrong

    def cut_link(self, host):
        host.linked = False
        host.up.clear()
        host.down.clear()
        self.schedd.core.detach(host.core.terms.name)
        host.core.detach(SITE.name, self.now)

    def crash_schedd(self, _):
        for host in self.hosts.values():
            self.cut_link(host)
            self.carry_out(host)
        self.maker.picture.groups.clear()
        self.schedd.restart(self.now)

    def crash_startd(self, host):
        self.cut_link(host)
        self.hosts[host.core.terms.name] = Host(host.core.terms.name, self.now)
        host.running.clear()

    def owner_comes(self, host):
        host.core.sense(READINGS | {"KeyboardIdle": 0}, self.now)

    def act(self, _, action=None, job=None):
        action = action or self.random.choice([each for each in Action if each is not Action.RESUBMIT])
        if found := self.schedd.queue.find(*(job or self.random.choice(self.jobs))):
            actions.act(self.schedd.queue, found, action, "ana", "", self.now)


@pytest.mark.parametrize("seed", range(40))
def test_every_job_ends_exactly_once_and_the_pool_heals(seed):
    world = World(seed)
    for _ in range(3):
        world.submit()
        for _ in range(500):
            world.step(stormy=True)
    for job in world.jobs:
        world.act(None, Action.RELEASE, job)
    for _ in range(20_000):
        world.step(stormy=False)
        busy = any(host.core.slots or host.core.results for host in world.hosts.values())
        if not busy and not world.schedd.queue.clusters:
            break
    else:
        pytest.fail(f"the pool never emptied: {dict(world.schedd.queue.counts)}")
    world.commit(None)

    history = History(world.schedd.store)
    for job in world.jobs:
        codes = [code for _, code, _ in history.find(*job).events]
        assert [code for code in codes if code in (Event.TERMINATE, Event.ABORT)] == codes[-1:]
        runs = [code for code in codes if code in (Event.EXECUTE, Event.EVICT, Event.TERMINATE)]
        assert [code == Event.EXECUTE for code in runs] == [True, False] * (len(runs) // 2), codes
    assert world.schedd.core.claims == {}
