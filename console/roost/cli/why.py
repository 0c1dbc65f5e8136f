"""`why`."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace

from roost.cli.output import Column, TablePrinter, print_json, tell, terminal_width
from roost.cli.parser import FAILED, Parser, UsageError, connect, job_operand, refuse_if_readonly
from roost.display import counted
from roost.why import Explanation, apply_remedy, explain
from roostd.errors import RoostError
from roostd.jobs import JobId

_CLAUSE_COLUMNS = [
    Column("A MACHINE THAT", lambda clause: clause.text, share=1),
    Column("MACHINES", lambda clause: f"{clause.passing:,}", right=True),
    Column("WITH ALL ABOVE", lambda clause: f"{clause.remaining:,}", right=True),
]


def declare_why(parser: Parser) -> None:
    parser.add_argument(
        "job", metavar="ID", type=_job_or_machine, help="12.3, 12 for its most troubled job, or a machine"
    )
    parser.add_argument("--fix", action="store_true", help="apply the remedy that it offers")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(
        _why,
        {
            "roost why 12.3": "explain one job",
            "roost why 12 --fix": "give more memory to the cluster's jobs that ran out, and release them",
            "roost why node2": "why that machine is in its state, and what happens next",
        },
    )


def _job_or_machine(text: str) -> JobId | str:
    return text if text[:1].isalpha() else job_operand(text)


async def _why(args: Namespace) -> int:
    if isinstance(args.job, str):
        if args.fix:
            raise UsageError("--fix is for jobs, and not for machines.")
        from roost.cli.policy import why_machine

        await why_machine(args, args.job)
        return 0
    if args.fix:
        refuse_if_readonly(args, "why --fix")
    async with connect(args) as pool:
        found = await explain(pool, args.job)
        if not args.fix:
            if args.json:
                print_json(_as_json(found))
            else:
                _print(found, f"roost why {args.job} --fix")
            return 0
        if found.remedy is None:
            raise RoostError(f"{found.headline}\nRoost has no remedy to apply. See `roost why {args.job}`.")
        outcome = await apply_remedy(pool, args.job, found.remedy)
    for problem in outcome.problems:
        tell(problem)
    if args.json:
        print_json({**_as_json(found), "fixed": outcome.done})
    else:
        print(f"Done for {counted(outcome.done, 'job')}: {found.remedy.label}.")
    return FAILED if outcome.problems or not outcome.done else 0


def _as_json(found: Explanation) -> dict[str, object]:
    return {
        "job": str(found.job),
        "headline": found.headline,
        "details": found.details,
        "clauses": [clause._asdict() for clause in found.clauses],
        "remedy": found.remedy and found.remedy.label,
    }


def _print(found: Explanation, fix_command: str) -> None:
    width = terminal_width(sys.stdout)
    for line in (found.headline, *found.details):
        is_quoted = line.startswith(" ")
        print(
            textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
            if width and not is_quoted
            else line
        )
    if found.clauses:
        print()
        TablePrinter(_CLAUSE_COLUMNS).print(found.clauses)
    if found.remedy:
        print(f"\nTo {found.remedy.label}: {fix_command}")
