"""`roost flock`: friendly pools."""

from __future__ import annotations

import asyncio
from argparse import Namespace
from functools import partial

from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import FAILED, Parser, connect
from roost.display import safe, text_of
from roost.operations.flocking import befriend, direction, friends, link_text, part_from
from roost.pools.base import Pool
from roost.pools.catalog import open_pool

LINK_PATIENCE = 8.0


def declare_list(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array with an object for each pool")
    parser.runs(
        _list,
        {
            "roost flock": "the friendly pools, and the jobs that run in each other's",
            "roost flock add ssh://root@physics1": "let our waiting jobs run in that pool",
        },
    )


def declare_add(parser: Parser) -> None:
    parser.add_argument("other", metavar="POOL", help="the other pool: a saved name, or ssh://[USER@]HOST")
    parser.add_argument("--both", action="store_true", help="also let its jobs run here")
    parser.add_argument("--name", default="", help="what we call it (default: its own name)")
    parser.add_argument("--as", dest="known_as", metavar="NAME", default="", help="what it calls us")
    parser.runs(
        _add,
        {
            "roost flock add ssh://root@physics1": "let our waiting jobs run in that pool",
            "roost --pool lab flock add physics --both": "between two saved pools, both ways",
        },
        "Each pool learns the other's authority. You need CONFIG access to both.",
    )


def declare_remove(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="as `roost flock` names it")
    parser.runs(
        _remove,
        {"roost flock remove physics": "trust that pool no longer"},
        "Jobs that are running in each other's pool start again at home.",
    )


async def _list(args: Namespace) -> None:
    async with connect(args) as pool:
        rows = await friends(pool)
    if args.json:
        print_json(rows)
    elif rows:
        columns = [
            Column("POOL", partial(text_of, name="Name")),
            Column("JOBS", direction),
            Column("RUNNING THERE", partial(text_of, name="JobsRunningThere"), right=True),
            Column("GUESTS' CORES", partial(text_of, name="GuestCpus"), right=True),
            Column("LINK", lambda row: safe(link_text(row)), share=1),
        ]
        TablePrinter(columns).print(rows)
    else:
        print("This pool has no friends yet. `roost flock add POOL` lets its jobs run in another.")


async def _add(args: Namespace) -> int:
    async with connect(args) as home, open_pool(args.other, args.ssh_config) as other:
        made = await befriend(home, other, args.both, args.name, args.known_as)
        print(f"Jobs that find no slot here may now run in {made.theirs}, as {made.ours}/USER.")
        if args.both:
            print(f"Those of {made.theirs} may run here.")
        links = [(home, made.theirs), (other, made.ours)][: 1 + args.both]
        faults = [fault for pool, name in links if (fault := await _fault(pool, name))]
    for problem in made.problems:
        tell(problem)
    for fault in faults:
        tell(f"The pools are not in touch yet, and keep trying. {fault}")
    return FAILED if faults else 0


async def _fault(pool: Pool, name: str) -> str:
    clock = asyncio.get_running_loop().time
    deadline = clock() + LINK_PATIENCE
    while True:
        link = next((row for row in await pool.flocks() if row["Name"] == name), {})
        if link.get("Connected"):
            return ""
        if clock() > deadline:
            return link_text(link) or f"The queue of {pool.name} has not taken the new settings."
        await asyncio.sleep(0.1)


async def _remove(args: Namespace) -> None:
    async with connect(args) as pool:
        problems = await part_from(pool, args.name)
    print(f"This pool no longer flocks with {safe(args.name)}.")
    for problem in problems:
        tell(problem)
