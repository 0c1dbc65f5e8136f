"""`roost stats`, `report` and `sample`: the pool's use over time."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import aclosing
from pathlib import Path

from roost.cli.output import print_json, tell
from roost.cli.parser import Parser, at_least, connect
from roost.display import safe
from roost.usage.axes import amount
from roost.usage.export import as_rows, write_csv
from roost.usage.graphs import GRAPHS, PERIODS, layers
from roost.usage.period import Period, read_last
from roost.usage.report import write_report

_POINTS = 120


def declare_stats(parser: Parser) -> None:
    parser.add_argument("--period", choices=list(PERIODS), default="day", help="how far back (default: day)")
    parser.add_argument(
        "--points", type=at_least(1), default=_POINTS, metavar="N", help=f"most samples (default: {_POINTS})"
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print each sample as a JSON object")
    formats.add_argument("--csv", action="store_true", help="print each sample as a row of CSV")
    examples = {
        "roost stats": "averages and peaks of the last day",
        "roost stats --period month --points 30 --csv": "a month, day by day, for a spreadsheet",
    }
    parser.runs(_stats, examples)


def declare_report(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write index.html")
    parser.runs(_report, {"roost report ~/public_html/pool": "publish the graphs; run it again to refresh"})


def declare_sample(parser: Parser) -> None:
    parser.add_argument("--every", type=at_least(1), default=60, metavar="SECONDS", help="default: 60")
    parser.add_argument("--count", type=at_least(1), metavar="N", help="stop after this many samples")
    parser.runs(
        _sample,
        {"roost --pool htcondor sample": "record the machines' states until it is stopped"},
        "HTCondor keeps no past of its machines. Without this, their graphs cover only the time in which "
        "a console was open on this computer.",
    )


async def _sample(args: Namespace) -> None:
    async with connect(args) as pool, aclosing(pool.record(args.every)) as samples:
        taken = 0
        async for _ in samples:
            if (taken := taken + 1) == args.count:
                break


async def _stats(args: Namespace) -> None:
    async with connect(args) as pool:
        period = await read_last(pool, args.period, args.points)
    if args.json:
        print_json(as_rows(period.samples))
    elif args.csv:
        write_csv(period.samples, sys.stdout)
    elif period.samples:
        _print_summary(period)
    else:
        tell(f"The pool has no samples from the last {args.period}.")


def _print_summary(period: Period) -> None:
    print(period)
    print(", ".join(f"{figure} {what}" for what, figure in period.totals().items()))
    for graph in GRAPHS:
        if stack := layers(graph, period.samples):
            print(f"\n{graph.title:<24}", *(f"{heading:>8}" for heading in stack[0].figures()))
        for layer in stack:
            print(f"  {safe(layer.name):<22}", *(f"{amount(each):>8}" for each in layer.figures().values()))


async def _report(args: Namespace) -> None:
    async with connect(args) as pool:
        periods = {name: await read_last(pool, name, _POINTS) for name in PERIODS}
    print(safe(str(write_report(args.folder, pool.name, periods))))
