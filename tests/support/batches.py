"""Jobs of known width and length arriving at a simulated pool, from one event to the next."""

import math
import random
from collections import deque
from typing import NamedTuple

from roostd.jobs import PARALLEL
from roostd.wire.runs import exited
from tests.support.campus import MINUTE, Campus


class Arrival(NamedTuple):
    time: float
    nodes: int  # 0 for a job that is not wide
    seconds: float
    limit: float | None
    cpus: int = 1
    owner: str = "ana"

    @property
    def cores(self):
        return max(self.nodes, 1) * self.cpus


def workload(seed, jobs, cores, load=0.9, slack=3, owners=("ana",), sizes=(1,)):
    """A third of the jobs are wide. They run from 1 to 120 minutes, and ask for up to `slack` times that."""
    chance, drawn = random.Random(seed), []
    for _ in range(jobs):
        cpus, seconds = chance.choice(sizes), round(MINUTE * 120 ** chance.random())
        nodes = round((cores // max(sizes)) ** chance.uniform(0.2, 1)) if chance.random() < 1 / 3 else 0
        limit = round(seconds * chance.uniform(1, slack))
        drawn.append(Arrival(chance.expovariate(1), nodes, seconds, limit, cpus, chance.choice(owners)))
    spacing = sum(job.cores * job.seconds for job in drawn) / (cores * load) / sum(job.time for job in drawn)
    clock = 1
    return [job._replace(time=(clock := clock + round(job.time * spacing))) for job in drawn]


class Batches(Campus):
    def __init__(self, machines, **settings):
        super().__init__(0, machines, PREEMPTION_REQUIREMENTS="false", **settings)
        self.arrivals = {}  # these three are by cluster
        self.began = {}
        self.promised = {}  # each expected start that it has shown

    def play(self, arrivals):
        """Until nothing more happens."""
        coming = deque(arrivals)
        while True:
            times = [run.ends for run in self.runs.values()] + [job.time for job in list(coming)[:1]]
            if not times:
                return self
            self.now = max(min(times), self.now)
            for (name, claim), run in list(self.runs.items()):
                if run.ends <= self.now:
                    self._end(name, claim, exited({"started": run.began, "attributes": {"ExitCode": 0}}))
            self._settle()
            while coming and coming[0].time <= self.now:
                self._arrive(coming.popleft())
                self._settle()

    def waits(self, wide=None):
        jobs = self.arrivals.items()
        return [self.began[n] - job.time for n, job in jobs if wide in (None, bool(job.nodes))]

    def utilisation(self):
        work = sum(job.cores * job.seconds for job in self.arrivals.values())
        cores = sum(machine.terms.cpus for machine in self.machines.values())
        return work / (cores * (self.now - min(job.time for job in self.arrivals.values())))

    def _arrive(self, job):
        ad = {"RequestCpus": job.cpus, "Seconds": job.seconds}
        if job.nodes:
            ad |= {"JobUniverse": PARALLEL, "MinHosts": job.nodes, "MaxHosts": job.nodes}
        if job.limit:
            ad["AllowedExecuteDuration"] = job.limit
        self.arrivals[self.schedd.submit(ad, [{}], job.owner, self.now).id] = job

    def _settle(self):
        self._deliver()
        while self._negotiate():
            self._deliver()
        for number, cluster in self.schedd.queue.clusters.items():
            if (start := cluster.jobs[0].own.get("ExpectedStart")) is not None:
                self.promised.setdefault(number, []).append(start or math.inf)

    def _seconds_of(self, job):
        assert self.began.setdefault(job["ClusterId"], self.now) == self.now, "its nodes began apart"
        return job["Seconds"]
