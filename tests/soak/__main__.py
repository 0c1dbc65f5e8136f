"""Runs a real pool under random faults, and audits it. Exits 1 if a promise was broken."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.soak import growth
from tests.soak.run import WATCHED, Plan, soak

BREACHES_SHOWN = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=15, help="the least time of faults; default 15")
    parser.add_argument("--jobs", type=int, default=0, help="go on until this many have been submitted")
    parser.add_argument("--faults", type=int, default=0, help="go on until there have been this many")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    args = parser.parse_args()
    if not args.minutes > 0 or args.jobs < 0 or args.faults < 0:
        parser.error("--minutes must be over 0, and --jobs and --faults cannot be negative.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the hosts are taken down

    folder = Path(tempfile.mkdtemp(prefix="roost-soak-", dir="/var/tmp"))
    print(f"Seed {args.seed}. Faults are listed in {folder}/faults.log.", flush=True)
    try:
        with (folder / "faults.log").open("w", buffering=1) as log:
            plan = Plan(args.minutes, args.seed, args.jobs, args.faults)
            findings = soak(plan, folder, lambda news: print(f"{time.time():.3f} {news}", file=log))
    except pytest.skip.Exception as lack:
        shutil.rmtree(folder)
        sys.exit(f"Cannot soak here: {lack.msg}.")
    except KeyboardInterrupt:
        sys.exit("Stopped, with no audit.")
    print("\n".join(_report(findings)))
    if any(findings.breaches.values()):
        sys.exit(f"The daemons' logs and the users' files are kept in {folder}.")
    shutil.rmtree(folder)


def _report(findings):
    evidence = findings.evidence
    jobs = [job for each in evidence for job in each.history]
    asked, answered = (sum(len(each.noted(what)) for each in evidence) for what in ("submit", "submitted"))
    actions = sum(len(each.noted(verb)) for each in evidence for verb in ("hold", "release", "rm", "vacate"))
    completed, runs = (
        sum(len(each.completed()) for each in evidence),
        [j.get("NumShadowStarts") for j in jobs],
    )
    late = [each.since_thaw(signature) for each in evidence for signature in each.superseded()]
    late = [seconds for seconds in late if seconds is not None]
    yield f"{findings.faults.total()} faults in {findings.storm_seconds / 60:.1f} minutes:"
    yield from (f"  {count:>5}  {kind}" for kind, count in sorted(findings.faults.items()))
    yield f"{len(jobs):,} jobs, of which {completed:,} completed, in {sum(filter(None, runs)):,} runs."
    yield f"{answered:,} of {asked:,} submits were answered. Users acted on jobs {actions:,} times."
    yield f"Superseded runs were seen {len(late)} times, at most {max(late, default=0):.2f} s after a thaw."
    yield f"The pool was empty and whole {findings.healing_seconds:.0f} s after the last fault."
    yield f"Early and late in the lives of over {growth.LEAST_SECONDS:.0f} s:"
    lives = growth.long_lives(findings.lives)
    for daemon in WATCHED:
        own = [life for life in lives if life.daemon == daemon]
        for life in own:
            memory = "{:,.0f} to {:,.0f} KiB".format(*life.early_and_late("kib"))
            files = "{:g} to {:g} files".format(*life.early_and_late("files"))
            yield f"  {daemon:<10} {life.host} {life.seconds:>6.0f} s  {memory}  {files}"
        if not own:
            yield f"  {daemon:<10} not judged: none lived that long. Soak for 15 minutes or more."
    for promise, breaches in findings.breaches.items():
        yield f"{f'BROKEN {len(breaches)} times' if breaches else 'held'}: {promise}"
        yield from (f"    {breach}" for breach in breaches[:BREACHES_SHOWN])


if __name__ == "__main__":
    main()
