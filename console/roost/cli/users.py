"""`roost user …`."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from roost.cli.administering import as_root, declare_report, report
from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import FAILED, Parser, at_least
from roost.display import text_of
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.cli.operator import TerminalOperator
    from roost.install.plan import Plan


def declare_list(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(_list, {"roost --pool lab user list": "everyone, and the hosts where an account differs"})


def declare_add(parser: Parser) -> None:
    parser.add_argument("name", metavar="USER")
    parser.add_argument("--full-name", metavar="TEXT", default="", help="the person's name")
    parser.add_argument(
        "--uid", metavar="N", type=at_least(0), help="default: one that is free on every host"
    )
    parser.add_argument("--shell", metavar="PATH", default="/bin/bash", help="default: /bin/bash")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--password-stdin", action="store_true", help="read it from standard input")
    either.add_argument("--no-password", action="store_true", help="for someone who logs in by SSH key")
    declare_report(parser)
    parser.runs(
        _add,
        {"roost --pool lab user add ana --full-name 'Ana Lima'": "ask for a password, and make her account"},
        "The user gets a group of the same name, and a home that is theirs alone.",
    )


def declare_remove(parser: Parser) -> None:
    parser.add_argument("name", metavar="USER")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    declare_report(parser)
    parser.runs(
        _remove, {"roost --pool lab user remove ana": "ask, and remove her account"}, "The files stay."
    )


def declare_passwd(parser: Parser) -> None:
    parser.add_argument("name", metavar="USER")
    parser.add_argument("--password-stdin", action="store_true", help="read it from standard input")
    declare_report(parser)
    parser.runs(_passwd, {"roost --pool lab user passwd ana": "ask for her new password"})


async def _list(args: Namespace) -> int:
    from roost.admin.plans import chosen_plan
    from roost.admin.users import Users, oddities

    plan = chosen_plan(args.pool)
    async with as_root(args) as (fleet, _):
        users = await Users.read(plan, fleet)
    for host, why in users.unreached.items():
        tell(f"{host} is left out: {why}")
    if args.json:
        print_json(users.rows())
    elif rows := users.rows():
        columns = [
            Column("USER", lambda user: text_of(user, "Name")),
            Column("UID", lambda user: text_of(user, "Uid"), right=True),
            Column("NAME", lambda user: text_of(user, "FullName"), share=1),
            Column("HOME", lambda user: text_of(user, "Home"), share=1),
            Column("NOTE", oddities, share=2),
        ]
        TablePrinter(columns).print(rows)
    else:
        print("The pool has no users. `roost user add` adds one.")
    return FAILED if users.unreached else 0


async def _add(args: Namespace) -> int:
    from roost.admin.users import Users, check_name

    check_name(args.name)
    plan = _managed_plan(args)
    async with as_root(args) as (fleet, operator):
        users = await Users.read(plan, fleet)
        password = None if args.no_password else await _password(args, operator)
        result = await users.add(
            args.name, password, uid=args.uid, full_name=args.full_name, shell=args.shell
        )
    return report(args, result, f"Added {args.name} {_where(plan)}.")


async def _remove(args: Namespace) -> int:
    from roost.admin.users import Users

    plan = _managed_plan(args)
    async with as_root(args) as (fleet, operator):
        users = await Users.read(plan, fleet)
        if not args.yes:
            await operator.confirm(
                f"Remove the account {args.name} from {plan.pool.name}, and keep its files"
            )
        result = await users.remove(args.name)
    return report(args, result, f"Removed {args.name} {_where(plan)}. The files stay.")


async def _passwd(args: Namespace) -> int:
    from roost.admin.users import Users

    plan = _managed_plan(args)
    async with as_root(args) as (fleet, operator):
        users = await Users.read(plan, fleet)
        result = await users.set_password(args.name, await _password(args, operator))
    return report(args, result, f"Changed the password of {args.name} {_where(plan)}.")


def _managed_plan(args: Namespace) -> Plan:
    from roost.admin.plans import chosen_plan
    from roost.admin.users import check_managed

    plan = chosen_plan(args.pool)
    check_managed(plan)
    return plan


def _where(plan: Plan) -> str:
    return "on {}, and in its NIS maps" if plan.accounts.kind == "nis" else "on {}"


async def _password(args: Namespace, operator: TerminalOperator) -> str:
    from roost.install.operator import Asking, Question

    if args.password_stdin:
        return sys.stdin.buffer.readline().decode(errors="surrogateescape").rstrip("\r\n")
    if not operator.can_ask:
        raise RoostError("There is no terminal to ask for a password on. Use --password-stdin.")
    first, second = [
        await operator.ask(Question("", Asking.OTHER, text, secret=True))
        for text in (f"New password of {args.name}: ", "The same again: ")
    ]
    if first != second:
        raise RoostError("The two differ. Nothing was changed.")
    return first or ""
