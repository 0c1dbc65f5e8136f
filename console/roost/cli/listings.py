"""`q`, `history` and `status`."""

from __future__ import annotations

import time
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from roost.cli import columns
from roost.cli.entrance import connect_by_any_host
from roost.cli.hints import point_out_unknown_name
from roost.cli.output import (
    Column,
    TablePrinter,
    attribute_columns,
    print_ads_as_json,
    print_ads_in_full,
    tell,
)
from roost.cli.parser import FAILED, Parser, at_least, connect, job_or_owner
from roost.display import counted, number, status_label, text_of
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

    Batches = AsyncIterable[list[Ad]]


def declare_q(parser: Parser) -> None:
    _declare_job_listing(parser)
    parser.add_argument("-b", "--batch", action="store_true", help="one row of totals for each cluster")
    parser.runs(
        _q,
        {
            "roost q": "every job, with the reason why it waits",
            "roost q --batch alice": "how far each of alice's clusters has come",
            "roost q --constraint 'JobStatus == 5' --attrs ClusterId,ProcId,HoldReason": "the held jobs",
            "roost q --global": "the queues of all submit hosts",
            "roost q 12.3 --long": "every attribute of one job",
        },
    )


def declare_history(parser: Parser) -> None:
    _declare_job_listing(parser)
    parser.runs(
        _history,
        {
            "roost history --limit 10": "the last ten jobs to end",
            "roost history 12 --constraint 'ExitCode != 0'": "the jobs of cluster 12 that failed",
            "roost history --json --attrs ClusterId,ProcId,MemoryUsage": "peak memory, for a script",
        },
    )


def declare_status(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="a machine or a slot; default: all")
    parser.set_defaults(every_queue=False)
    _declare_listing(parser)
    parser.runs(
        _status,
        {
            "roost status": "what is free on each machine, and what runs there",
            "roost status --constraint 'TotalMemory >= 16384'": "machines with 16 GB or more",
            "roost status node1 --long": "every attribute of one machine's slots",
        },
        "A machine's first slot holds what is free; each running job has a slot carved out of it.",
    )


def declare_formats(parser: Parser) -> None:
    parser.add_argument(
        "-a",
        "--attrs",
        metavar="A,B",
        type=lambda text: text.replace(",", " ").split(),
        action="extend",
        default=[],
        help="show only these attributes",
    )
    parser.add_argument("-l", "--long", action="store_true", help="show each attribute on a line")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _declare_job_listing(parser: Parser) -> None:
    meaning = "12 (a cluster), 12.3 (a job) or an owner; default: all"
    parser.add_argument("names", nargs="*", metavar="ID|OWNER", type=job_or_owner, help=meaning)
    parser.add_argument("-g", "--global", dest="every_queue", action="store_true", help="every submit host's")
    _declare_listing(parser)


def _declare_listing(parser: Parser) -> None:
    parser.add_argument("-c", "--constraint", metavar="EXPR", help="only rows for which this is true")
    parser.add_argument("-n", "--limit", metavar="N", type=at_least(0), help="only the first N rows")
    declare_formats(parser)


def chose_format(args: Namespace) -> bool:
    return bool(args.json or args.long or args.attrs)


async def print_in_chosen_format(batches: Batches, args: Namespace) -> None:
    if args.json:
        await print_ads_as_json(batches)
    elif args.long:
        await print_ads_in_full(batches)
    else:
        table = TablePrinter(attribute_columns(args.attrs))
        async for ads in batches:
            table.print(ads)


async def _q(args: Namespace) -> int:
    table, show = (Table.BATCHES, _show_batches) if args.batch else (Table.JOBS, _show_queue)
    empty = (
        "The queue is empty. `roost run` and `roost submit` add jobs; `roost history` lists finished ones."
    )
    return await _list(
        args, table, show, empty, "No job in the queue matches. `roost history` lists finished ones."
    )


async def _history(args: Namespace) -> int:
    return await _list(
        args, Table.HISTORY, _show_history, "No job has finished yet.", "No finished job matches."
    )


async def _status(args: Namespace) -> int:
    return await _list(
        args, Table.SLOTS, _show_slots, "No machine has reported to this pool.", "No slot matches."
    )


async def _list(
    args: Namespace, table: Table, show: Callable[[Pool, Batches], Awaitable[str]], empty: str, unmatched: str
) -> int:
    """`show` prints the table for people, and returns its totals, or nothing if it had no rows."""
    query = Query(tuple(args.names), args.constraint or "", attrs=tuple(args.attrs), limit=args.limit)
    opened = connect_by_any_host(args) if table is Table.SLOTS else connect(args)
    async with opened as pool, aclosing(pool.scan(table, query)) as batches:
        pool.every_queue = args.every_queue
        if chose_format(args):
            await print_in_chosen_format(batches, args)
        elif totals := await show(pool, batches):
            print(f"\n{totals}")
        else:
            print(empty if query == Query() else unmatched, flush=True)
            point_out_unknown_name(args.constraint)
    for host, cause in pool.queues_down.items():
        tell(f"The queue on {host} is left out: {cause.rstrip('.')}.")
    return FAILED if pool.queues_down else 0


async def _show_queue(pool: Pool, batches: Batches) -> str:
    return await _show_jobs(pool, batches, columns.queue(time.time()))


async def _show_history(pool: Pool, batches: Batches) -> str:
    return await _show_jobs(pool, batches, columns.history())


async def _show_jobs(pool: Pool, batches: Batches, layout: Sequence[Column]) -> str:
    from roost.why import Reasons

    table, reasons, statuses = TablePrinter(layout), Reasons(pool), Counter[str]()
    async for jobs in batches:
        for job, reason in zip(jobs, await reasons.of(jobs), strict=True):
            job[columns.REASON] = reason
        table.print(jobs)
        statuses.update(map(status_label, jobs))
    totals = ", ".join(f"{count:,} {label.lower()}" for label, count in statuses.most_common())
    return totals and f"{counted(table.rows, 'job')}: {totals}"


async def _show_batches(_: Pool, batches: Batches) -> str:
    table, jobs = TablePrinter(columns.batches()), 0
    async for rows in batches:
        table.print(rows)
        jobs += _total(rows, "TotalSubmitProcs")
    return f"{counted(jobs, 'job')} in {counted(table.rows, 'cluster')}" if table.rows else ""


async def _show_slots(_: Pool, batches: Batches) -> str:
    slots = [slot async for rows in batches for slot in rows]
    slots.sort(key=lambda slot: (text_of(slot, "Machine"), len(text_of(slot, "Name")), text_of(slot, "Name")))
    TablePrinter(columns.slots(time.time())).print(slots)
    machines = len({text_of(slot, "Machine") for slot in slots})
    cores = Counter[str]()
    for slot in slots:
        is_set_aside = slot.get("State") == "Unclaimed" and "SetAside" in slot
        cores["Set aside" if is_set_aside else text_of(slot, "State")] += _total([slot], "Cpus")
    meanings = {"Unclaimed": "free", "Claimed": "in use", "Owner": "kept by owners"}
    uses = ", ".join(f"{count:,} {meanings.get(state, state.lower())}" for state, count in (+cores).items())
    reasons = {text_of(slot, "Machine"): text_of(slot, "SetAside") for slot in slots if "SetAside" in slot}
    totals = f"{counted(machines, 'machine')}, {counted(cores.total(), 'core')}: {uses}" if slots else ""
    return "\n".join([totals, *(f"{name}: {reason}" for name, reason in reasons.items())])


def _total(ads: Sequence[Ad], name: str) -> int:
    return int(sum(number(ad, name) or 0 for ad in ads))
