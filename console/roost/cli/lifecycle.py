"""Opening the console, and starting and stopping pools: bare `roost`, `demo`, `up` and `down`."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from roost.cli.entrance import connect_by_any_host
from roost.cli.output import tell
from roost.cli.parser import Parser, UsageError, at_least
from roost.display import counted, safe
from roost.pools.catalog import PERSONAL
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.pools.personal import PersonalPool


def declare_demo(parser: Parser) -> None:
    parser.runs(
        _demo,
        {"roost demo": "open the console on it, with sample jobs under way"},
        "They all run on this computer, apart from your personal pool, and stop when you quit. "
        "With no terminal, it runs the sample jobs, prints their results and exits.",
    )


def declare_up(parser: Parser) -> None:
    parser.add_argument("--cpus", metavar="N", type=at_least(1), help="cores to offer (default: all)")
    parser.runs(
        _up,
        {"roost up": "start it", "roost up --cpus 2": "keep the other cores for yourself"},
        "Returns when a slot is usable. Any verb that needs the pool starts it too.",
    )


def declare_down(parser: Parser) -> None:
    parser.add_argument(
        "--fast", action="store_true", help="kill running jobs, giving them no time to clean up"
    )
    parser.runs(
        _down,
        {"roost down": "ask running jobs to stop, and wait for them", "roost down --fast": "stop at once"},
        "The queue is kept, and jobs that were running start over when the pool does.",
    )


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


async def open_console(args: Namespace) -> None:
    if not _has_terminal():
        raise RoostError(
            "The console needs a terminal. Without one, use a verb: `roost q`, or `roost --help`."
        )
    from roost.tui import run_console
    from roostd.query import Query, Table

    async with connect_by_any_host(args) as pool:
        if pool.name != PERSONAL:  # SSH may have questions, which it cannot ask under the console
            await pool.query(Table.DAEMONS, Query(limit=1))
        await run_console(pool, readonly=args.readonly, ssh_config=args.ssh_config)


async def _demo(args: Namespace) -> int:
    from roost import demo

    if args.pool:
        raise UsageError("the demo has a pool of its own, so leave out --pool.")
    if not _has_terminal():
        return await demo.run(demo.report)

    async def explore(sample: demo.SamplePool) -> int:
        from roost.tui import run_console

        await demo.keep_busy(sample)
        await run_console(
            sample.pool,
            readonly=args.readonly,
            ssh_config=args.ssh_config,
            folder=sample.folder,
            greeting="" if args.readonly else demo.INVITATION,
        )
        print(safe(f"The sample jobs and their results stay in {sample.folder} until the next demo."))
        return 0

    return await demo.run(explore)


def _personal(args: Namespace) -> PersonalPool:
    from roost.pools.personal import personal_pool

    if args.pool not in (None, PERSONAL):
        raise UsageError(f"this acts on your personal pool only, and --pool names {args.pool}.")
    return personal_pool()


async def _up(args: Namespace) -> None:
    pool = _personal(args)
    started = await pool.up(args.cpus)
    cores = f", {'with' if started else 'and now offers'} {counted(args.cpus, 'core')}" if args.cpus else ""
    print(f"The personal pool is up{'' if started else ' already'}{cores}.")
    for trouble in await pool.troubles():
        tell(f"{trouble.heading}. {trouble.text}")


async def _down(args: Namespace) -> None:
    stopped = await _personal(args).down(fast=args.fast)
    print("The personal pool is down." if stopped else "The personal pool is down already.")
