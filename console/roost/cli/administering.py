"""What the verbs that run a pool have in common."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from roost.admin.host_names import in_ranges
from roost.cli.output import print_json, tell
from roost.cli.parser import FAILED, Parser
from roost.display import safe
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.admin.nodes import Result
    from roost.cli.operator import TerminalOperator
    from roost.install.fleet import Fleet


class Access(NamedTuple):
    fleet: Fleet
    operator: TerminalOperator


@asynccontextmanager
async def as_root(args: Namespace) -> AsyncIterator[Access]:
    """Over SSH, as the installer logs in."""
    from roost.cli.operator import TerminalOperator
    from roost.install.fleet import Fleet

    with TerminalOperator(unattended=getattr(args, "yes", True)) as operator:
        async with Fleet(operator, args.ssh_config) as fleet:
            yield Access(fleet, operator)


def host_range(text: str) -> list[str]:
    """An operand's `type`."""
    from roost.install.plan import expand_names

    try:
        return expand_names(text)
    except RoostError as error:
        raise ArgumentTypeError(str(error)) from None


def flattened(ranges: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in ranges for name in names))


def declare_report(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help='print {"done", "problems"}')


def report(args: Namespace, result: Result, sentence: str) -> int:
    """The `sentence` has {} for what it was done to."""
    for problem in result.problems:
        tell(problem)
    if args.json:
        print_json(result._asdict())
    elif result.done:
        print(safe(sentence.replace("{}", in_ranges(result.done))))
    return FAILED if result.problems else 0
