"""`wait`, and the waiting that `submit --wait` and `run --wait` share with it."""

from __future__ import annotations

import math
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from roost.cli.output import print_json, tell, terminal_width
from roost.cli.parser import FAILED, TIMED_OUT, Parser, connect, job_operand
from roost.display import counted, exit_text, job_id, number, status_label
from roost.operations.waiting import settle, try_fetch
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool, Tally
    from roostd.jobs import JobId

_BAR_CELLS = 24
_TROUBLES_NAMED = 3
_TROUBLED = {
    Table.JOBS: "JobStatus == 5",
    Table.HISTORY: "JobStatus =!= 4 || ExitBySignal =?= true || ExitCode =!= 0",
}


def declare_wait(parser: Parser) -> None:
    parser.add_argument(
        "jobs", nargs="+", metavar="ID", type=job_operand, help="12 (a cluster) or 12.3 (a job)"
    )
    parser.add_argument("-t", "--timeout", metavar="S", type=_seconds, help="give up after S seconds")
    parser.add_argument("--json", action="store_true", help="print the count of jobs in each state")
    parser.runs(
        _wait,
        {
            "roost wait 12 13": "wait for two clusters",
            "roost wait 12.3 --timeout 600": "wait ten minutes at most",
        },
        "Exits 0 if all ended with exit code 0; 1 if one failed, was removed or is held; 124 on a timeout.",
    )


def _seconds(text: str) -> float:
    try:
        if math.isfinite(seconds := float(text)) and seconds >= 0:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of seconds.")


async def _wait(args: Namespace) -> int:
    async with connect(args) as pool:
        tally = await wait_with_bar(pool, args.jobs, args.timeout)
        if tally.settled:
            await try_fetch(pool, args.jobs, tell)
        status = await conclude(pool, args.jobs, tally)
    if args.json:
        print_json(tally._asdict())
    elif status == 0:
        print(f"{counted(tally.total, 'job')} succeeded.")
    return status


async def wait_with_bar(pool: Pool, jobs: Sequence[JobId], timeout: float | None = None) -> Tally:
    if not sys.stderr.isatty():
        return await settle(pool, jobs, timeout)
    try:
        return await settle(pool, jobs, timeout, _draw_tally)
    finally:
        erase_bar()


def _draw_tally(tally: Tally) -> None:
    draw_bar(tally.succeeded + tally.failed + tally.removed, tally.total, _in_words(tally))


def erase_bar() -> None:
    print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def draw_bar(ended: int, total: int, words: str) -> None:
    filled = _BAR_CELLS * ended // max(1, total)
    line = f"{'█' * filled}{'░' * (_BAR_CELLS - filled)} {ended:,}/{total:,}  {words}"
    width = terminal_width(sys.stderr) or 80
    print(f"\r{line[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True)


def _in_words(tally: Tally) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in tally._asdict().items() if count)


async def conclude(pool: Pool, jobs: Sequence[JobId], tally: Tally) -> int:
    """Say what went wrong, and give the exit status."""
    if not tally.settled:
        tell(f"Timed out, with {_in_words(tally)}. The jobs go on.")
        return TIMED_OUT
    if tally.succeeded == tally.total:
        return 0
    await _name_troubles(pool, jobs, tally)
    return FAILED


async def _name_troubles(pool: Pool, jobs: Sequence[JobId], tally: Tally) -> None:
    from roost.why import Reasons

    troubled = []
    for table, constraint in _TROUBLED.items():
        query = Query(tuple(map(str, jobs)), constraint, limit=_TROUBLES_NAMED)
        troubled += (await pool.query(table, query)).rows
    troubled.sort(key=lambda job: (number(job, "ClusterId"), number(job, "ProcId")))
    if tally.total > 1 or not troubled:
        tell(f"Of {counted(tally.total, 'job')}: {_in_words(tally)}.")
    for job, reason in zip(troubled, await Reasons(pool).of(troubled), strict=True):
        state, why = status_label(job).lower(), reason or exit_text(job)
        tell(f"{job_id(job)} {why if why.startswith(state) else f'{state}: {why}'}")
    if troubled:
        tell(f"`roost why {job_id(troubled[0])}` says more.")
