"""Two-way matches of job and slot ads, called from Python."""

import random
import time
from functools import partial

import classad2

from roostd.lang.classad import parse
from roostd.matching import matches
from tests.benchmarks.measure import Result, at_least, check

# Both sides evaluate all of this. Roost then tests the resources once more, as it does for every match.
JOB_REQUIREMENTS = (
    'TARGET.Arch == "X86_64" && TARGET.OpSys == "LINUX" && TARGET.Disk >= RequestDisk '
    "&& TARGET.Memory >= RequestMemory && TARGET.Cpus >= RequestCpus "
    "&& (TARGET.FileSystemDomain == MY.FileSystemDomain || TARGET.HasFileTransfer)"
)
START = '(KeyboardIdle > 15 * 60 && LoadAvg - CondorLoadAvg <= 0.3) || TARGET.Group =?= "physics"'


def run(bench):
    chance = random.Random(1)
    jobs = [_job(chance) for _ in range(20 if bench.short else 100)]
    slots = [_slot(chance, number) for number in range(200 if bench.short else 1000)]
    ours = matches, [_roost_ad(ad) for ad in jobs], [_roost_ad(ad) for ad in slots]
    theirs = (
        classad2.ClassAd.symmetricMatch,
        [_condor_ad(ad) for ad in jobs],
        [_condor_ad(ad) for ad in slots],
    )
    verdicts = _verdicts(*ours)
    check(verdicts == _verdicts(*theirs), "Roost and classad2 disagree about a match")
    our_rate, their_rate = bench.medians(partial(_rate, *ours), partial(_rate, *theirs))
    measure = f"two-way matching, {sum(verdicts) / len(verdicts):.0%} of pairs fit"
    yield Result(measure, "pairs/s", our_rate, "classad2", their_rate, at_least(1))


def _verdicts(match, jobs, slots):
    return [match(job, slot) for job in jobs for slot in slots]


def _rate(match, jobs, slots):
    start = time.process_time()
    return len(_verdicts(match, jobs, slots)) / (time.process_time() - start)


def _job(chance):
    return {
        "RequestCpus": chance.choice([1, 1, 2, 4]),
        "RequestMemory": chance.choice([512, 1024, 2048, 8192]),
        "RequestDisk": 1_000_000,
        "FileSystemDomain": '"lab"',
        "Group": chance.choice(['"physics"', '"biology"']),
        "Requirements": JOB_REQUIREMENTS,
    }


def _slot(chance, number):
    return {
        "Name": f'"slot1@node{number}"',
        "Arch": chance.choice(['"X86_64"'] * 9 + ['"AARCH64"']),
        "OpSys": '"LINUX"',
        "Cpus": chance.choice([4, 8, 16]),
        "Memory": chance.choice([4096, 16384, 65536]),
        "Disk": 100_000_000,
        "FileSystemDomain": chance.choice(['"lab"', '"annex"']),
        "HasFileTransfer": "true",
        "KeyboardIdle": chance.randrange(7200),
        "LoadAvg": round(chance.uniform(0, 0.4), 2),
        "CondorLoadAvg": 0.0,
        "Start": START,
        "Requirements": "Start",
    }


def _roost_ad(texts):
    return {name: parse(str(text)) for name, text in texts.items()}


def _condor_ad(texts):
    return classad2.ClassAd("[" + "; ".join(f"{name} = {text}" for name, text in texts.items()) + "]")
