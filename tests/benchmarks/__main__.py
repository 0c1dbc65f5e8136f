"""Measures Roost beside HTCondor. Exits 1 if a target is missed or a benchmark breaks."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import psutil

from roostd import __version__
from tests.benchmarks.measure import Bench

# Each is a module of this folder, whose `run(bench)` yields results.
BENCHMARKS = [
    "cold_start",
    "short_jobs",
    "one_job",
    "big_queue",
    "restart",
    "million",
    "idle_host",
    "command_start",
    "matching",
    "negotiation",
    "pool_size",
    "broken_machine",
    "console",
    "on_htcondor",
    "install",
    "migration",
    "failover",
    "backfill",
    "dag_chain",
    "dag_scale",
]
ROW = "{:<46} {:>16}  {:<26} {:>7}  {}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default all"
    )
    parser.add_argument("--short", action="store_true", help="small sizes, only to show that they work")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")

    print(
        f"Roost {__version__}, Python {platform.python_version()}, {platform.machine()}, "
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"load {os.getloadavg()[0]:.2f}" + (". Short runs: these figures mean little." if args.short else "")
    )
    print(ROW.format("measure (median)", "Roost", "beside", "ratio", "target"), flush=True)
    all_met = [_report(name, args.short) for name in args.names or BENCHMARKS]
    return 0 if all(all_met) else 1


def _report(name, short):
    met = True
    # /tmp may be in memory, where a durable commit would cost nothing.
    with tempfile.TemporaryDirectory(
        prefix="roost-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")
    ) as scratch:
        os.chmod(scratch, 0o755)  # HTCondor may run as another user
        try:
            for result in import_module(f"tests.benchmarks.{name}").run(Bench(Path(scratch), short)):
                print(_row(result), flush=True)
                met &= not result.missed
        except (RuntimeError, ImportError) as error:
            print(f"{name}: BROKEN: {error}", flush=True)
            return False
    return met


def _row(result):
    beside = ratio = verdict = ""
    if result.ratio is not None:
        beside, ratio = f"{result.rival} {_figure(result.rival_figure)}", f"{_figure(result.ratio)}x"
    if target := result.target:
        bound = f"{target.bound:g}{'x' if ratio else ' ' + result.unit}"
        verdict = f"{target.words} {bound}: {'MISS' if result.missed else 'met'}"
    return ROW.format(
        result.measure, f"{_figure(result.figure)} {result.unit}", beside, ratio, verdict
    ).rstrip()


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    sys.exit(main())
