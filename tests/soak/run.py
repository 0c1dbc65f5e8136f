"""The course of a soak: users at work on a real pool, a storm, the calm after it, and the audit."""

import json
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.soak import audit, growth
from tests.soak.storm import Storm
from tests.support.faults import FaultyPool
from tests.support.shared import PYTHON, STATE

ROLES = {
    "node1": ("manager", "execute"),
    "node2": ("submit", "execute"),
    "node3": ("submit", "execute"),
    "node4": ("execute",),
}
USERS = [("ana", "node2"), ("bob", "node2"), ("ana", "node3"), ("admin2", "node3")]
# Until this share of the soak has passed, these hosts' daemons are not killed, so that a leak can show.
SPARED = [(0.2, ()), (0.6, ("node1", "node2")), (float("inf"), ("node3", "node4"))]
WATCHED = ("master", "collector", "negotiator", "schedd", "startd")
SLOTS = 6
READING_SECONDS = 2.0
HEALING_PATIENCE = 150.0


class Plan(NamedTuple):
    """It goes on until the time, the jobs and the faults have all been reached."""

    minutes: float
    seed: int
    jobs: int = 0
    faults: int = 0
    lease: float = 8.0
    gap: float = 3.0  # mean seconds between faults
    longest_job: float = 16.0


class Findings(NamedTuple):
    breaches: dict[str, list[str]]  # by promise
    evidence: list[audit.Evidence]
    lives: list[growth.Life]
    faults: Counter
    storm_seconds: float
    healing_seconds: float


def soak(plan, folder, say):
    settings = {
        "NUM_CPUS": SLOTS,
        "JOB_DEFAULT_LEASE_DURATION": plan.lease,
        "BATCH_LINGER": 30,
        "JOB_STOP_GRACE": 1,
        "POLLING_INTERVAL": 2,
        "NEGOTIATOR_INTERVAL": 10,
        "MASTER_BACKOFF_CEILING": 2,  # no real daemon dies this often
    }
    with FaultyPool(folder, ROLES, settings) as pool:
        findings = _Soak(plan, pool, say).run()
        homes = pool.hosts.homes.rename(folder / "home")  # or it would go with the hosts
        for each in findings.evidence:
            each.folder = homes / each.folder.relative_to(pool.hosts.homes)
        return findings


def _own_files(daemon):
    """A startd has a link to each starter, one for each busy slot and a spare. Those follow its load."""
    starters = len(daemon.children()) if daemon.cmdline()[3] == "startd" else 0
    return daemon.num_fds() - min(starters, SLOTS + 1)


class _Soak:
    def __init__(self, plan, pool, say):
        self._plan, self._pool = plan, pool
        self._storm = Storm(pool, plan.seed, plan.lease, self._start_users, say)
        self._random = random.Random(f"{plan.seed} users")
        self._folders = {(user, host): pool.hosts.homes / user / f"{user}-{host}" for user, host in USERS}
        self._lives = {}  # by process

    def run(self):
        for program in ("job.sh", "user.py"):
            text = Path(__file__).with_name(program).read_text()
            self._pool.root("node1", f"cat >/home/{program}; chmod 755 /home/{program}", text)
        for host in ROLES:
            self._start_users(host)
        began = time.monotonic()
        stuck = self._rage(began)
        calmed = time.monotonic()
        unhealed = self._heal()
        healed = time.monotonic()
        evidence, lives = [self._gather(*each) for each in USERS], list(self._lives.values())
        breaches = {
            promise: [f"{each.folder.name}: {breach}" for each in evidence for breach in check(each)]
            for promise, check in audit.CHECKS.items()
        }
        breaches["the pool heals with no admin"] = stuck + unhealed + list(self._crashes())
        breaches["no daemon grows"] = list(growth.leaks(lives))
        return Findings(breaches, evidence, lives, self._storm.struck, calmed - began, healed - calmed)

    def _start_users(self, host):
        for user, _ in filter(lambda each: each[1] == host, USERS):
            name, seed = f"{user}-{host}", self._random.getrandbits(32)
            program = f"{PYTHON} /home/user.py $PWD/{name} {seed} {self._plan.longest_job}"
            script = f"mkdir -p {name}; setsid -f {program} </dev/null >>{name}/errors 2>&1"
            self._pool.sh(f"{user}@{host}", script)

    def _rage(self, began):
        plan, storm, pauses = self._plan, self._storm, random.Random(f"{self._plan.seed} pauses")
        read_at, strike_at, submitted_at, jobs, progress = began, began + plan.gap, began, 0, 0
        while progress < 1:
            time.sleep(0.1)
            storm.mend()
            if (now := time.monotonic()) >= strike_at:
                storm.strike(next(hosts for until, hosts in SPARED if progress < until))
                strike_at = time.monotonic() + pauses.expovariate(1 / plan.gap)
            if now >= read_at:
                read_at = now + READING_SECONDS
                self._read_daemons()
                done = (now - began, self._jobs_submitted(), storm.struck.total())
                wanted = (plan.minutes * 60, plan.jobs, plan.faults)
                progress = min(so_far / least for so_far, least in zip(done, wanted, strict=True) if least)
                if done[1] > jobs:
                    jobs, submitted_at = done[1], now
                elif now - submitted_at > HEALING_PATIENCE:
                    break
        storm.mend(everything=True)
        return [f"no submit was answered for {HEALING_PATIENCE:g} s, so the soak was cut short"] * (
            progress < 1
        )

    def _jobs_submitted(self):
        diaries = [path for folder in self._folders.values() if (path := folder / "diary").exists()]
        # What follows the last newline is being written.
        entries = [json.loads(line) for path in diaries for line in path.read_text().split("\n")[:-1]]
        answered = {entry["batch"] for entry in entries if entry["what"] == "submitted"}
        return sum(
            entry["jobs"] for entry in entries if entry["what"] == "submit" and entry["batch"] in answered
        )

    def _read_daemons(self):
        for host in ROLES:
            for process in self._pool.daemons(host, *WATCHED):
                with suppress(OSError, psutil.Error, IndexError, KeyError):  # it has just died
                    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                    status = dict(line.split(":", 1) for line in lines)
                    kib = sum(int(status[name].split()[0]) for name in ("RssAnon", "VmSwap"))
                    reading = growth.Reading(time.monotonic(), kib, _own_files(process))
                    life = growth.Life(host, process.cmdline()[3], [])
                    self._lives.setdefault(process, life).readings.append(reading)

    def _heal(self):
        """The users release their holds, and send a last job to each machine. Returns what stays wrong."""
        for folder in self._folders.values():
            (folder / "stop.new").write_text(" ".join(ROLES))
            (folder / "stop.new").chmod(0o644)
            (folder / "stop.new").rename(folder / "stop")
        deadline = time.monotonic() + HEALING_PATIENCE
        while next(self._troubles(), None):
            if time.monotonic() > deadline:
                return list(self._troubles())
            time.sleep(0.5)
        return []

    def _troubles(self):
        pool = self._pool
        for host in ROLES:
            for process in pool.job_processes(host):
                with suppress(psutil.Error):
                    yield f"{host} still runs {' '.join(process.cmdline())}"
        for host in {host for _, host in USERS}:
            queued = pool.sh(
                f"root@{host}", "roost q --json --attrs ScheddName,JobStatus,HoldReason", status=None
            )
            if queued.strip() != "[]":
                yield f"the queue, seen from {host}, is {queued[:2000]}"
        slots = pool.sh("root@node1", "roost status --json --attrs State", status=None)
        if not slots.count('"State"') == slots.count('"Unclaimed"') == len(ROLES):
            yield f"the slots are {slots}"
        for host in ROLES:
            if left := pool.root(host, f"find {STATE}/execute -mindepth 3 -type d"):
                yield f"{host} keeps the scratch folders {left.split()}"

    def _crashes(self):
        for folder in self._folders.values():
            if errors := (folder / "errors").read_text():
                yield f"the client of {folder.name} failed: {errors}"

    def _gather(self, user, host):
        mine = f'Owner == "{user}" && ScheddName == "{host}"'
        listing = f"roost history --json --constraint '{mine}' --attrs {','.join(audit.HISTORY_ATTRIBUTES)}"
        history = json.loads(self._pool.sh(f"{user}@{host}", listing))
        return audit.Evidence.gather(self._folders[user, host], history, self._storm.freezes)
