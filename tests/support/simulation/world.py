"""A simulated pool and its users."""

from functools import cache
from itertools import count

from roostd.jobs import PARALLEL, Action, HoldCode
from roostd.negotiator.rules import read_rules
from roostd.schedd.jobs import HELD, SUSPENDED
from tests.support.cores import settings_of, terms
from tests.support.simulation.engine import Engine, Host
from tests.support.simulation.manager import Collector, Negotiator
from tests.support.simulation.schedd import Disk, Schedd
from tests.support.simulation.startd import Program, Startd

ROLES = {"a": (Collector, Negotiator), "b": (Schedd, Startd), "c": (Schedd,), "d": (Startd,), "e": (Startd,)}
_ACTIONS = [action for action in Action if action is not Action.RESUBMIT]


@cache
def _negotiating_rules():
    return read_rules(settings_of(PREEMPTION_REQUIREMENTS="RemoteUserPrio > SubmitterUserPrio * 1.2"))


class World:
    def __init__(self, seed, folder, say=None):
        self.engine = Engine(seed, say)
        self.random = self.engine.random
        self.lease = self.random.choice([12, 20, 45])  # on both sides of TCP's patience
        self.negotiating_rules = _negotiating_rules()
        self.lives = count()
        self.hosts = {name: Host(name) for name in ROLES}
        self.disks = {name: Disk(folder / f"{name}.log") for name in ROLES if Schedd in ROLES[name]}
        self.powered_off = set()
        self.programs, self.running = [], {}  # all there have been; those alive, as an ordered set
        self.check = lambda: None  # called whenever a job begins or a schedd decides something
        self.submits = []  # the queue, its tag, how many jobs, and the cluster if it was answered
        self.removals = set()
        for host in self.hosts.values():
            self.start_daemons(host)

    @staticmethod
    @cache
    def terms(name):
        return terms(name, START="KeyboardIdle > 900", PREEMPT="KeyboardIdle < 60")

    # Daemons

    def daemons(self, kind, *hosts):
        among = hosts or self.hosts.values()
        return [process for host in among for process in host.processes if isinstance(process, kind)]

    def collector(self):
        return next(iter(self.daemons(Collector)), None)

    def schedd(self, name):
        return next(iter(self.daemons(Schedd, self.hosts[name])), None)

    def start_daemons(self, host):
        """As its master does."""
        if host in self.powered_off:
            return
        if host.is_frozen:
            self.engine.after(0.5, self.start_daemons, host)
            return
        for kind in ROLES[host.name]:
            if not self.daemons(kind, host):
                self.engine.say(kind(self, host), "starts")

    def kill(self, process):
        process.die()
        self.engine.after(self.random.uniform(0.1, 5), self.start_daemons, process.host)

    # Jobs' processes

    def begin_program(self, host, schedd, job, part):
        self.programs.append(program := Program(len(self.programs), host, schedd, job, part))
        self.running[program] = None
        self.check()
        return program

    def end_programs(self, host):
        self.running = {program: None for program in self.running if program.host is not host}

    # Users

    def submit(self, queue=None, **shared):
        dice, tag = self.random, len(self.submits)
        if not (schedd := self._answering(queue)):
            return
        jobs = [
            {"Seconds": dice.choice([0.01, 0.01, 1, 5, 1.5 * self.lease]), "IsDeaf": dice.random() < 0.3}
            for _ in range(1 if shared else dice.randint(1, 6))
        ]
        if not shared and dice.random() < 0.15:
            policy, jobs = dice.choice(["WAIT_FOR_NODE0", "WAIT_FOR_ALL"]), jobs[:2]
            shared = {"JobUniverse": PARALLEL, "MinHosts": 2, "MaxHosts": dice.randint(2, 4)}
            shared["ParallelShutdownPolicy"] = policy
        shared = {"RequestCpus": dice.choice([1, 1, 2]), "Tag": tag} | shared
        shared["ShouldTransferFiles"] = dice.choice(["YES", "YES", "NO"])
        cluster = schedd.submit(dice.choice(["ana", "bob", "cy"]), shared, jobs)
        self.submits.append((schedd.host.name, tag, len(jobs), cluster))

    def meddle(self):
        if (schedd := self._answering()) and (jobs := queued(schedd)):
            running = [job for job in jobs if job.run]
            job = self.random.choice(running if running and self.random.random() < 0.7 else jobs)
            action = self.random.choice(_ACTIONS)
            self.engine.say("a user asks", schedd, "to", action.name, job)
            if action is Action.REMOVE:
                self.removals.add((schedd.host.name, str(job)))
            schedd.act(job, action)

    def let_go(self):
        """Users undo what they themselves did, and no more."""
        for schedd in self.daemons(Schedd):
            for job in queued(schedd):
                if job.status == HELD and job.own["HoldReasonCode"] == HoldCode.USER_REQUEST:
                    schedd.act(job, Action.RELEASE)
                elif job.status == SUSPENDED:
                    schedd.act(job, Action.CONTINUE)

    def _answering(self, name=None):
        schedd = self.schedd(name or self.random.choice(list(self.disks)))
        return schedd if schedd and not schedd.stopped else None


def queued(schedd):
    return [job for cluster in schedd.queue.clusters.values() for job in cluster.jobs.values()]
