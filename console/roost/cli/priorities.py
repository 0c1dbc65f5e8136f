"""`roost userprio`: users' priorities in fair share."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from functools import partial

from roost.cli.entrance import connect_by_any_host
from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import FAILED, Parser, connect, did_you_mean
from roost.display import safe, text_of
from roost.operations.priorities import FIGURES, factor_text, figure, last_used, read_factor, standings
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad
from roostd.shares import NICE_PREFIX


def declare_list(parser: Parser) -> None:
    parser.add_argument("users", nargs="*", metavar="USER", help="only these users")
    parser.add_argument("--json", action="store_true", help="print an array with an object for each user")
    parser.runs(
        _list,
        {
            "roost userprio": "everyone who has used the pool or waits for it, best first",
            "roost userprio setfactor mia 2": "make mia's priority twice as bad",
            "roost userprio reset mia": "forget what mia has used",
        },
        "Lower is better: cores are shared in the inverse ratio of priorities. A priority is the real one, "
        "which follows the cores that the user has had of late, times the user's factor.",
    )


def declare_set_factor(parser: Parser) -> None:
    parser.add_argument("user", metavar="USER", help="as `roost userprio` names them")
    parser.add_argument("factor", metavar="FACTOR", type=_factor, help="lower is better; usually 1")
    parser.runs(
        _set_factor,
        {
            "roost userprio setfactor mia 0.25": "in the long run, twice the cores that others get",
            "roost userprio setfactor mia 1": "back to the usual factor",
        },
    )


def declare_reset(parser: Parser) -> None:
    parser.add_argument("users", nargs="+", metavar="USER", help="as `roost userprio` names them")
    parser.runs(
        _reset, {"roost userprio reset mia": "give mia a newcomer's real priority"}, "Their factors stay."
    )


def _factor(text: str) -> float:
    try:
        return read_factor(text)
    except RoostError as error:
        raise ArgumentTypeError(str(error)) from None


def _is_of(row: Ad, user: str) -> bool:
    name = text_of(row, "Name")
    return user in (name, name.removeprefix(NICE_PREFIX).partition("@")[0])


async def _list(args: Namespace) -> int:
    async with connect_by_any_host(args) as pool:
        everyone = await standings(pool)
    rows = [row for row in everyone if not args.users or any(_is_of(row, user) for user in args.users)]
    if args.json:
        print_json(rows)
    elif rows:
        shown = [name for name in FIGURES if any(name in row for row in rows)]
        figures = [Column(FIGURES[name][0].upper(), partial(figure, name=name), right=True) for name in shown]
        columns = [Column("USER", partial(text_of, name="Name")), *figures, Column("LAST USED", last_used)]
        TablePrinter(columns).print(rows)
    elif not args.users:
        print("Nobody has used the pool yet.")
    unknown = [user for user in args.users if not any(_is_of(row, user) for row in rows)]
    for user in unknown:
        meant = ["setfactor", "reset", *(text_of(row, "Name") for row in everyone)]
        tell(
            f"The pool has no usage of {user!r}.{did_you_mean('setfactor' if user == 'set' else user, meant)}"
        )
    return FAILED if unknown else 0


async def _set_factor(args: Namespace) -> None:
    async with connect(args) as pool:
        known = await pool.priorities()
        await pool.set_priority_factor(args.user, args.factor)
    print(f"The priority factor of {safe(args.user)} is {factor_text(args.factor)}.")
    if not any(_is_of(row, args.user) for row in known):
        hint = did_you_mean(args.user, (text_of(row, "Name") for row in known))
        tell(f"Nobody of that name has used the pool yet.{hint}")


async def _reset(args: Namespace) -> int:
    status = 0
    async with connect(args) as pool:
        for user in args.users:
            try:
                await pool.reset_usage(user)
            except PoolUnavailable:
                raise
            except RoostError as error:
                tell(str(error))
                status = FAILED
            else:
                print(f"Reset the usage of {safe(user)}.")
    return status
