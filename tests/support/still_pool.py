"""A lab at one moment, which never changes, so that a screen of it is the same every time."""

import asyncio
from collections import Counter
from dataclasses import replace
from types import MappingProxyType

from roost.display import job_id
from roost.pools.base import Change, Chunk, JobEvent, Page, Pool, Setting, StateChange, Summary
from roostd import tables
from roostd.jobs import JobStatus
from roostd.query import Table

NOW = 1_750_000_000
_OUTPUT = "".join(f"step {step}  energy {-4000 - 7.5 * step:.1f}\n" for step in range(1, 80)).encode()


def _job(cluster, proc, status, **own):
    name, owner, program, arguments = {
        7: ("folding", "mia", "fold", f"--protein 1abc --heat {280 + 10 * proc}"),
        8: ("assembly", "raj", "assemble", "genome.fq"),
        9: ("figures", "mia", "plot", f"figure{proc}.csv"),
    }[cluster]
    return {
        "ClusterId": cluster,
        "ProcId": proc,
        "JobStatus": status.value,
        "JobBatchName": name,
        "Owner": owner,
        "Cmd": f"/home/{owner}/{program}",
        "Arguments": arguments,
        "QDate": NOW - 3000,
        "RequestCpus": 1,
        "RequestMemory": 2048,
        "RequestDisk": 1024,
        "JobPrio": 0,
        **own,
    }


def _ran(machine, started, **more):
    times = dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), NOW - started)
    use = {"MemoryUsage": 1500, "RemoteUserCpu": 590.0, "DiskUsage": 300, "NumJobStarts": 1}
    return {("LastRemoteHost" if more else "RemoteHost"): f"slot1_1@{machine}", **times, **use, **more}


def _ended(machine, ago, code):
    end = dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), NOW - ago)
    return _ran(machine, ago + 620, **end, ExitCode=code, ExitBySignal=False, RemoteWallClockTime=620.0)


def _batch(job, total, **counts):
    shared = ("ClusterId", "JobBatchName", "Owner", "Cmd", "QDate")
    return {**{name: job[name] for name in shared}, "TotalSubmitProcs": total, **counts}


def _machine(name, state, activity, free, **more):
    return {
        "Name": name,
        "Machine": name,
        "State": state,
        "Activity": activity,
        "Cpus": free,
        "TotalCpus": 2,
        "Memory": 4096 + 2048 * free,
        "TotalMemory": 8192,
        "DetectedMemory": 8192,
        "MemoryAvailable": 4096,
        "Disk": 1 << 26,
        "LoadAvg": 1.2,
        "CondorLoadAvg": 1.0 * (free < 2),
        "KeyboardIdle": 5400,
        "EnteredCurrentActivity": NOW - 610,
        "LastHeardFrom": NOW - 200,
        "RunningJobs": 2 - free,
        "OpSys": "LINUX",
        "Arch": "X86_64",
        "Start": state != "Owner",
        "SlotType": "Partitionable",
        **more,
    }


def _claim(job):
    slot = job["RemoteHost"]
    return {
        "Name": slot,
        "Machine": slot.partition("@")[2],
        "SlotType": "Dynamic",
        "JobId": job_id(job),
        "State": "Claimed",
        "Activity": "Busy",
        "RemoteOwner": job["Owner"],
        "Cpus": 1,
        "Memory": 2048,
        "JobStart": job["JobStartDate"],
    }


def _daemon(name, pid, **more):
    facts = {"Machine": "ash", "State": "Running", "DaemonStartTime": NOW - 90000, "ResidentSetSize": 24000}
    return {"Name": name, "Pid": pid, "Restarts": 0, **facts, **more}


def _standing(name, priority, **more):
    return {"Name": name, "Priority": priority, "RealPriority": priority, "PriorityFactor": 1.0, **more}


_HELD = {"HoldReason": "Cannot read figure0.csv", "HoldReasonCode": 13}
_JOBS = [
    *(_job(7, proc, JobStatus.RUNNING, **_ran("ash", 610)) for proc in (3, 4)),
    *(_job(7, proc, JobStatus.IDLE) for proc in (5, 6, 7)),
    _job(8, 0, JobStatus.IDLE, RequestMemory=65536),
    *(_job(9, proc, JobStatus.HELD, **_HELD) for proc in (0, 1)),
]
_MACHINES = [
    _machine("ash", "Claimed", "Busy", 0, Users=["mia"]),
    _machine("elm", "Owner", "Idle", 2, KeyboardIdle=4),
    _machine("oak", "Silent", "Idle", 2),
]
_TABLES = {
    Table.JOBS: _JOBS,
    Table.HISTORY: [
        _job(7, proc, JobStatus.COMPLETED, **_ended("ash", 610 * (3 - proc), code))
        for proc, code in ((2, 0), (1, 3), (0, 0))
    ],
    Table.BATCHES: [
        _batch(_JOBS[0], 8, JobsSucceeded=2, JobsFailed=1, JobsRunning=2, JobsIdle=3, SecondsLeft=1240),
        _batch(_JOBS[5], 1, JobsIdle=1),
        _batch(_JOBS[6], 2, JobsHeld=2),
    ],
    Table.MACHINES: _MACHINES,
    Table.SLOTS: [*_MACHINES[:2], *map(_claim, _JOBS[:2])],
    Table.DAEMONS: [
        _daemon("master", 410),
        _daemon("collector", 411),
        _daemon("schedd", 412),
        _daemon("negotiator", 977, Restarts=1, LastExit="signal 9", LastExitTime=NOW - 4000),
    ],
}


class StillPool:
    """The half of `Pool` that reads."""

    name, missing, job = "lab", Pool.missing, Pool.job
    queues_down = MappingProxyType({})

    async def query(self, table, query):
        ads = _TABLES[table]
        if query.names and "ClusterId" in ads[0]:
            ads = [ad for ad in ads if {job_id(ad), str(ad["ClusterId"]), ad["Owner"]} & set(query.names)]
            query = replace(query, names=())
        return Page(**tables.page(tables.select(ads, query, ("Name", "JobBatchName")), query))

    async def scan(self, table, query):
        yield (await self.query(table, query)).rows

    async def watch(self):
        yield Change(frozenset(Table), "")
        await asyncio.Future()

    async def summary(self):
        return Summary(
            jobs=Counter(JobStatus(job["JobStatus"]).label for job in _JOBS),
            users={"mia": {"Cpus": 2, "Running": 2, "Idle": 3, "Held": 2}, "raj": {"Cpus": 0, "Idle": 1}},
            finished=[int(minutes in (10, 20, 30)) for minutes in reversed(range(60))],
            slots={"Claimed": 2, "Owner": 1},
            cores={"Claimed": 2, "Owner": 2},
            machines=Counter(machine["State"] for machine in _MACHINES),
        )

    async def priorities(self):
        return [
            _standing("raj", 0.5, ResourcesUsed=0, CoresWaiting=1),
            _standing("mia", 1.4, ResourcesUsed=2, CoresWaiting=3),
        ]

    async def output(self, job, stream, offset, limit):
        return _chunk(_OUTPUT if stream == "stdout" else b"", offset, limit)

    async def daemon_log(self, daemon, offset, limit):
        return _chunk(f"2025-06-14 14:06:40 INFO {daemon} started\n".encode(), offset, limit)

    async def events(self, job):
        return [JobEvent(NOW - 3000, 0, "Submitted")]

    async def samples(self, start, end, points):
        return []

    async def timeline(self, machine, start):
        return [
            StateChange(NOW - 3300, "Owner", "Idle"),
            StateChange(NOW - 2700, "Unclaimed", "Idle"),
            StateChange(NOW - 2450, "Claimed", "Busy"),
        ]

    async def settings(self, host=""):
        return [
            Setting("NUM_CPUS", "2", "2", "/etc/roost/roost.conf:4", "Cores offered to jobs."),
            Setting("START", "true", "true", "default", "When a job may start here."),
        ]


def _chunk(data, offset, limit):
    start = max(0, len(data) + offset) if offset < 0 else offset
    return Chunk(data[start : start + limit], start, len(data))
