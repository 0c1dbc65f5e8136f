"""The negotiator's core on a large, mixed pool, in CPU time. Its ads come from the other daemons' cores."""

import gc
import random
import time
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import median

from roost.install.policies import PRESETS
from roostd.lang.classad import Expr
from roostd.matching import matches
from roostd.negotiator.shell import GC_THRESHOLDS
from roostd.startd.core import Machine
from roostd.startd.terms import read_terms
from roostd.wire.codec import dumps, loads
from tests.benchmarks.measure import Result, at_most, check
from tests.support.cores import SITE, Schedd, matchmaker, negotiate, obey, settings_of

GROUPS, USERS = 100, 10
FILLED = 0.9  # of the cores, at least: some are left with too little memory
POLICIES = {
    "desktop": PRESETS["desktop"],
    "group": PRESETS["group"],
    "private": {"START": 'TARGET.Owner == "user1" || TARGET.Owner == "user2"'},
}
REQUIREMENTS = (
    "true",
    'OpSys == "LINUX" && Arch == "X86_64"',
    'OpSysName == "Debian" && OpSysMajorVer >= 12',
    "Mips > {mips} && TotalMemory >= 4096",
    'HasAvx512 =?= true && Machine != "lab{number}"',
    'regexp("^(physics|maths)", Room) && Disk > 2 * RequestDisk',
    "KeyboardIdle > 3600",
)
RANKS = ("0", "0", "Mips", "KFlops", "Memory", "Mips / 1000 + TotalCpus", 'Room == "physics{room}"')


def run(bench):
    slots, jobs = (500, 5_000) if bench.short else (10_000, 100_000)
    waiting, hopeless = _groups(jobs), _groups(jobs, 'Room == "attic{number}" && ')
    for sizes in ((4, 4, 8, 16), (1,)):
        machines = _machines(slots, sizes)
        pool = f"{len(machines):,} machines"
        trials = [_cycle(machines, waiting) for _ in range(bench.repeats)]
        yield _result(f"fill {slots:,} slots on {pool}", trials)
        trials = [*trials[-1:], *(_cycle(machines, hopeless) for _ in range(bench.repeats))]
        check(not any(orders for _, orders in trials[1:]), "a job was matched that fits nowhere")
        yield _result(f"find that no job fits {pool}", trials[1:])
        left = _start(machines, trials[0][1], waiting, slots)
        yield _result(f"weigh {pool} that are full", [_cycle(machines, left) for _ in range(bench.repeats)])


def _result(measure, trials):
    return Result(measure, "s", median(seconds for seconds, _ in trials), target=at_most(1))


def _cycle(machines, groups):
    """Both passes, the giving of free cores and the moving of used ones, with nothing known from before."""
    maker, now = matchmaker(), time.time()
    for name, machine in machines.items():
        maker.machine_reported(name, **loads(dumps(machine.report(now))), now=now)
    maker.groups_reported(loads(dumps(groups)), now)
    gc.collect()
    gc.freeze()  # the other daemons' cores are not the negotiator's to sweep
    usual = gc.get_threshold()
    gc.set_threshold(*GC_THRESHOLDS)
    began = time.process_time()
    orders, _ = negotiate(maker, now)
    seconds = time.process_time() - began
    gc.set_threshold(*usual)
    gc.unfreeze()
    return seconds, orders


def _start(machines, orders, groups, slots):
    """Has each machine take its matches and start their jobs. Returns the groups that are left."""
    now, started, dice = time.time(), Counter(), random.Random(3)
    for number, match in enumerate(order for order in orders if not order.displaces):
        machine = machines[match.machine]
        began = now - dice.uniform(0, 2 * 3600)  # so half of the claims are old enough to be preempted
        obey(machine, match, began)
        check(match.id in machine.slots, f"{match.machine} refused a match")
        job = match.job | {"ClusterId": 1, "ProcId": number, "GlobalJobId": str(number)}
        machine.activate(SITE.name, match.id, str(number), job, {}, began)
        started[match.group] += 1
    left = {name: group | {"idle": group["idle"] - started[name]} for name, group in groups.items()}
    left = {name: group for name, group in left.items() if group["idle"]}
    rooms = [room for machine in machines.values() if (room := machine.ad(now))["Cpus"]]
    check(sum(room["Cpus"] for room in rooms) < (1 - FILLED) * slots, "the pool was not filled")
    check(not any(matches(each["ad"], room) for each in left.values() for room in rooms), "a fit was missed")
    return left


def _groups(jobs, more_requirements=""):
    dice, schedd = random.Random(1), Schedd(Path(":memory:"))
    schedd.queue.groups.machines_read(name for each in POLICIES for name in _terms(each).job_attributes())
    for number in range(GROUPS):
        blanks = {"number": number, "mips": dice.randrange(2000, 9000), "room": dice.randrange(8)}
        job = {
            "Requirements": Expr((more_requirements + dice.choice(REQUIREMENTS)).format(**blanks)),
            "Rank": Expr(dice.choice(RANKS).format(**blanks)),
            "RequestCpus": dice.choice([1] * 8 + [2, 4]),
            "RequestMemory": dice.choice([256, 512, 1024, 2048]) + number,
            "RequestDisk": dice.choice([1, 100, 5000]) * 1024,
            "RequestGPUs": int(number % 20 == 7),
            "InGroup": number % USERS == 3,
        }
        schedd.submit(job, [{}] * (jobs // GROUPS), f"user{number % USERS}")
    groups = schedd.queue.groups.take_changes(jobs, GROUPS)
    check(len(groups) == GROUPS, "the jobs are not in so many groups")
    return groups


@cache
def _terms(policy):
    return read_terms("", settings_of(NUM_CPUS=1, MEMORY=1, **POLICIES[policy]), {}, [])


def _machines(slots, sizes):
    """No two have the same speed, disk, load and idle time."""
    dice, machines = random.Random(2), {}
    while slots:
        name, cores = f"lab{len(machines)}", min(dice.choice(sizes), slots)
        slots -= cores
        system, release = dice.choice([("Debian", 12), ("Debian", 12), ("Debian", 11), ("Ubuntu", 24)])
        terms = _terms(dice.choices(list(POLICIES), [16, 3, 1])[0])
        facts = {
            "Arch": dice.choice(["X86_64"] * 9 + ["aarch64"]),
            "OpSys": "LINUX",
            "OpSysName": system,
            "OpSysMajorVer": release,
            "Mips": dice.randrange(2000, 12000),
            "KFlops": dice.randrange(500_000, 3_000_000),
            "Room": f"{dice.choice(['physics', 'maths', 'library', 'biology'])}{dice.randrange(8)}",
            **({"HasAvx512": True} if dice.random() < 0.3 else {}),
        }
        readings = {
            "KeyboardIdle": dice.randrange(1000, 50_000),
            "KeyboardSource": "terminals, input devices",
            "LoadAvg": round(dice.uniform(0, 0.25), 2),
            "CondorLoadAvg": 0.0,
            "MemoryAvailable": dice.randrange(1000, 4000) * cores,
            "TotalDisk": dice.randrange(10 << 20, 500 << 20),
        }
        terms = terms._replace(
            name=name,
            cpus=cores,
            memory=cores * dice.choice([2048, 4096, 8192]),
            gpus=["0"] * (dice.random() < 0.05),
            attributes=terms.attributes | facts,
        )
        machines[name] = Machine(terms, readings, time.time())
    return machines
