"""Drives the daemons' real cores through seeded schedules of faults. Exits 1 if a promise is broken."""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.support.simulation.mutations import MUTATIONS
from tests.support.simulation.schedule import Breach, Schedule

COMMAND = "python -m tests.support.simulation"
PROGRESS_EVERY = 250


def main():
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first schedule; default 0")
    parser.add_argument("--count", type=int, default=1, help="how many to run; default 1")
    parser.add_argument("--trace", action="store_true", help="print every message and fault")
    parser.add_argument(
        "--mutation", choices=MUTATIONS, help="break the product, and stop once that is caught"
    )
    args = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # the order of a set must not change a schedule
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    if args.mutation:
        MUTATIONS[args.mutation].apply()

    totals, faults = Counter(), Counter()
    for seed in range(args.seed, args.seed + args.count):
        how = ""
        with tempfile.TemporaryDirectory() as folder:
            schedule = Schedule(seed, Path(folder), print if args.trace else None)
            try:
                schedule.run()
            except Exception as error:
                totals["failed"] += 1
                how = error if isinstance(error, Breach) else traceback.format_exc()
                mutation = f" --mutation {args.mutation}" if args.mutation else ""
                print(f"Seed {seed} failed at {schedule.world.engine.time:.3f} s: {how}")
                print(f"  Replay it: .venv/bin/{COMMAND} --seed {seed} --trace{mutation}", flush=True)
        world = schedule.world
        for disk in world.disks.values():
            disk.store.close()
        totals.update(schedules=1, runs=len(world.programs), jobs=sum(each[2] for each in world.submits))
        faults += schedule.faults.struck
        if totals["schedules"] % PROGRESS_EVERY == 0:
            print(_summary(totals, faults), flush=True)
        # A slip may first show through another promise than its own, by the luck of the schedule.
        if args.mutation and any(promise in str(how) for promise in MUTATIONS[args.mutation].breaks):
            break
    print(", ".join(f"{count:,} {kind}" for kind, count in sorted(faults.items())))
    print(_summary(totals, faults))
    return 1 if totals["failed"] else 0


def _summary(totals, faults):
    return (
        f"{totals['schedules']:,} schedules, {totals['jobs']:,} jobs, {totals['runs']:,} runs, "
        f"{faults.total():,} faults: {totals['failed']:,} failed."
    )


if __name__ == "__main__":
    sys.exit(main())
