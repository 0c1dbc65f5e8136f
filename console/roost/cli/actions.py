"""Verbs that act on jobs in the queue."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, NamedTuple

from roost.cli.hints import point_out_unknown_name
from roost.cli.output import print_json, tell
from roost.cli.parser import FAILED, Parser, UsageError, connect, job_or_owner
from roost.display import counted, safe
from roost.operations.selection import select
from roostd.errors import RoostError
from roostd.jobs import Action

if TYPE_CHECKING:
    from roost.pools.base import Outcome
    from roostd.query import Query


class Wording(NamedTuple):
    action: Action
    past: str
    unfit: str  # the state of a job that the action passes over
    details: str = ""


_ACTIONS = {
    "hold": Wording(
        Action.HOLD,
        "Held",
        "held already",
        "A running job is stopped, and later goes on from its checkpoint or starts over.",
    ),
    "release": Wording(Action.RELEASE, "Released", "not held"),
    "rm": Wording(Action.REMOVE, "Removed", "ending already", "A running job is stopped."),
    "suspend": Wording(Action.SUSPEND, "Suspended", "not running", "They keep their slots and memory."),
    "continue": Wording(Action.CONTINUE, "Continued", "not suspended"),
    "vacate": Wording(
        Action.VACATE,
        "Vacated",
        "not running",
        "Each is checkpointed if it can be; else it gets its kill_sig, and starts over.",
    ),
}


def declare_action(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument("--reason", metavar="TEXT", default="", help="kept in the job's ad and event log")
    command = f"roost {parser.verb}"
    parser.runs(
        _act,
        {
            f"{command} 12.3 14": "one job of cluster 12, and all of cluster 14",
            f"{command} alice": "alice's jobs",
            f"{command} --batch sweep": "the jobs of every batch named sweep",
            f"{command} 12 --constraint 'ProcId >= 100'": "part of a cluster",
        },
        _ACTIONS[parser.verb].details,
    )


def declare_prio(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument("priority", metavar="N", type=priority, help="higher runs first; the default is 0")
    parser.runs(
        _prio,
        {"roost prio 12.3 10": "run this job before your others", "roost prio 12 -5": "run cluster 12 last"},
        "It orders one owner's jobs, and takes nothing from other people's.",
    )


def declare_edit(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument("name", metavar="NAME", help="an attribute, as `roost q --long` shows them")
    parser.add_argument("value", metavar="VALUE", help="a ClassAd expression; a string needs double quotes")
    parser.runs(
        _edit,
        {
            "roost edit 12 RequestMemory 4096": "ask for 4096 MB; 4GB means the same",
            "roost edit 12 JobBatchName '\"night run\"'": "set a string",
            "roost edit --batch sweep Requirements true": "let a batch run anywhere",
        },
    )


def priority(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", text):
        raise ArgumentTypeError(f"{text!r} is not a priority. Write a whole number, such as 10 or -5.")
    return int(text)


def declare_selection(parser: Parser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="ID|OWNER",
        type=job_or_owner,
        help="12 (a cluster), 12.3 (a job) or an owner",
    )
    parser.add_argument("-b", "--batch", metavar="NAME", help="only jobs of batches with this name")
    parser.add_argument("-c", "--constraint", metavar="EXPR", help="only jobs for which this is true")
    parser.add_argument("--all", action="store_true", help="every job that you may act on")
    parser.add_argument("--json", action="store_true", help='print {"done", "skipped", "problems"}')


def chosen_jobs(args: Namespace) -> Query:
    try:
        return select(args.names, args.batch, args.constraint, args.all)
    except RoostError as error:
        raise UsageError(str(error)) from None


async def _act(args: Namespace) -> int:
    jobs, wording = chosen_jobs(args), _ACTIONS[args.verb]
    async with connect(args) as pool:
        outcome = await pool.act(wording.action, jobs, args.reason)
    return report(args, outcome, wording.past, wording.unfit)


async def _prio(args: Namespace) -> int:
    return await _set(args, "JobPrio", str(args.priority))


async def _edit(args: Namespace) -> int:
    return await _set(args, args.name, args.value)


async def _set(args: Namespace, name: str, value: str) -> int:
    from roost.operations.expressions import edited_attribute

    jobs = chosen_jobs(args)
    name, value = edited_attribute(name, value)
    async with connect(args) as pool:
        outcome = await pool.edit(jobs, {name: value})
    # A submit filter may have put another value in its place.
    past = f"Set {name} for" if outcome.problems else f"Set {name} = {value} for"
    return report(args, outcome, past, "ending")


def report(args: Namespace, outcome: Outcome, past: str, unfit: str) -> int:
    """Acting on nothing is a failure, except that `--all` may find nothing to do."""
    for problem in outcome.problems:
        tell(problem)
    skipped = f"{counted(outcome.skipped, 'job')} {'is' if outcome.skipped == 1 else 'are'} {unfit}."
    if args.json:
        print_json({"done": outcome.done, "skipped": outcome.skipped, "problems": outcome.problems})
    elif outcome.done:
        print(safe(f"{past} {counted(outcome.done, 'job')}."), *[skipped] * bool(outcome.skipped))
    if not outcome.done and (outcome.skipped or not outcome.problems):
        tell(f"Nothing was changed: {skipped if outcome.skipped else 'no job in the queue matches.'}")
        if not outcome.skipped:
            point_out_unknown_name(args.constraint)
    return FAILED if outcome.problems or not (outcome.done or args.all) else 0
