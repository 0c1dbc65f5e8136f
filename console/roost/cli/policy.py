"""`policy`, with `try`, `set` and `reset`."""

from __future__ import annotations

import sys
import textwrap
from argparse import ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from roost.cli.output import Column, TablePrinter, print_json, tell, terminal_width
from roost.cli.parser import FAILED, Parser, UsageError, assignment, connect, did_you_mean
from roost.display import safe
from roost.install.policies import CHOICES, FIELDS, RULES, contradictions
from roost.policy import applying
from roost.policy.clauses import clauses, value_text
from roost.policy.explaining import explain
from roost.policy.replay import PERIODS, History, Yield, figure, total
from roost.policy.rules import Policy
from roost.policy.scopes import Scope, Scopes
from roost.policy.situation import read_situation
from roostd.errors import RoostError
from roostd.lang.classad import Expr, unparse

if TYPE_CHECKING:
    from roost.pools.base import Pool


def declare_show(parser: Parser) -> None:
    parser.add_argument("machine", nargs="?", metavar="MACHINE", type=_machine, help="default: the pool's")
    parser.add_argument("--json", action="store_true", help="print preset, settings and rules")
    parser.runs(
        _show,
        {"roost policy": "the pool's", "roost policy node2": "one machine's, with each clause's value now"},
    )


def declare_try(parser: Parser) -> None:
    _declare_changes(parser)
    parser.add_argument("--period", choices=PERIODS, default="week", help="how far back; default: week")
    parser.add_argument("--json", action="store_true", help="print start, end, machines, present and new")
    parser.runs(
        _try,
        {
            "roost policy try nights": "what that preset would have yielded, beside the present policy",
            "roost policy try START_IDLE_TIME=300 --machine node2": "the present policy, with one change",
        },
        "It is replayed over the owners' recorded keys and load. Nothing is changed.",
    )


def declare_set(parser: Parser) -> None:
    _declare_changes(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.runs(
        _set,
        {
            "roost policy set desktop START_IDLE_TIME=600": "a preset, tuned",
            "roost policy set always --machine node1": "give one machine a policy of its own",
        },
        "It says what that touches, and asks. A machine takes all of the settings at one moment.",
    )


def declare_reset(parser: Parser) -> None:
    _declare_scope(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.runs(_reset, {"roost policy reset --machine node1": "let it follow the pool's policy again"})


def _declare_changes(parser: Parser) -> None:
    parser.add_argument(
        "changes",
        nargs="+",
        metavar="CHANGE",
        help=f"a preset ({', '.join(CHOICES)}), then any NAME=VALUE for its fields and rules",
    )
    _declare_scope(parser)


def _declare_scope(parser: Parser) -> None:
    parser.add_argument("--machine", metavar="MACHINE", type=_machine, help="default: the whole pool")


def _machine(text: str) -> str:
    """A blank from an unset variable must not pass for the whole pool."""
    if not text.strip():
        raise ArgumentTypeError("the machine's name is empty.")
    return text


async def why_machine(args: Namespace, machine: str) -> None:
    async with connect(args) as pool:
        now = await read_situation(pool, machine)
    account = explain(now)
    if args.json:
        state = {name.lower(): now.machine[name] for name in ("State", "Activity")}
        print_json({"machine": now.name, **state, **account._asdict()})
    else:
        _say(*account)


async def _show(args: Namespace) -> None:
    async with connect(args) as pool:
        now = await read_situation(pool, args.machine) if args.machine else None
        scope = await Scopes(pool).of(now.name if now else "")
    policy = scope.policy
    if args.json:
        rules = {name: unparse(rule) for name, rule in policy.rules.items()}
        print_json(
            {"preset": policy.preset and policy.preset.name, "settings": policy.settings, "rules": rules}
        )
        return
    print(safe(f"The policy of {scope.title}: {policy.label}"))
    for field in policy.fields:
        stored = policy.value_of(field)
        print(safe(f"  {f'{field.label} {field.shown(stored)} {field.unit}':<50}{field.setting}={stored}"))
    print()
    for name, rule in policy.rules.items():
        print(safe(f"{name} = {unparse(rule)}"))
        if now and isinstance(rule, Expr):
            for clause in clauses(rule, now.under(policy.rules)):
                reading = f"  ({clause.reading})" * bool(clause.reading)
                print(f"  {value_text(clause.value):<10}{'  ' * clause.depth}{clause.text}{reading}")


async def _try(args: Namespace) -> None:
    async with connect(args) as pool:
        scope = await _scope(pool, args)
        policy = _changed(scope.policy, args.changes)
        history = await History.read(pool, scope.machine, PERIODS[args.period])
    if not history.records:
        raise RoostError("Nothing is recorded yet. The record begins with a machine's second report.")
    results = dict(zip(("present", "new"), total(await history.compare(scope, policy)), strict=True))
    if args.json:
        span = {"start": history.start, "end": history.end, "machines": len(history.records)}
        print_json(span | {name: _figures(result) for name, result in results.items()})
        return
    print(f"Replayed over {history.extent}.")
    columns = [
        Column("POLICY", lambda name: name),
        Column("CORE-HOURS OFFERED", lambda name: figure(results[name].core_hours), right=True),
        Column("SUSPENSIONS", lambda name: f"{results[name].suspensions:,}", right=True),
        Column("EVICTIONS", lambda name: f"{results[name].evictions:,}", right=True),
        Column("HOURS IN THE WAY", lambda name: figure(results[name].hours_in_the_way), right=True),
    ]
    TablePrinter(columns).print(list(results))


def _figures(result: Yield) -> dict[str, float]:
    return {name: round(value, 3) for name, value in vars(result).items() if name != "by_time"}


async def _set(args: Namespace) -> int:
    async with connect(args) as pool:
        scope = await _scope(pool, args)
        policy = _changed(scope.policy, args.changes)
        _say(*await applying.consequences(pool, scope, policy))
        await _confirm(args, f"Apply this policy ({policy.label}) to {scope.title}")
        return _report(f"The policy is in force on {scope.title}.", await applying.apply(pool, scope, policy))


async def _reset(args: Namespace) -> int:
    async with connect(args) as pool:
        scope = await _scope(pool, args)
        _say(applying.after_taking_back(scope))
        await _confirm(args, f"Take back the policy that was applied to {scope.title}")
        return _report("It is taken back.", await applying.take_back(pool, scope))


async def _scope(pool: Pool, args: Namespace) -> Scope:
    return await Scopes(pool).of((await read_situation(pool, args.machine)).name if args.machine else "")


def _changed(policy: Policy, words: list[str]) -> Policy:
    if "=" not in words[0]:
        if words[0] not in CHOICES:
            raise UsageError(f"there is no preset {words[0]!r}. There are: {', '.join(CHOICES)}.")
        policy, words = policy.with_preset(CHOICES[words[0]]), words[1:]
    try:
        changes = {name.upper(): value for name, value in map(assignment, words)}
    except ArgumentTypeError as error:
        raise UsageError(str(error)) from None
    for name, value in changes.items():
        if name in RULES:
            policy = policy.with_rule(name, value)
        elif name in FIELDS:
            policy = policy.changed({name: FIELDS[name].checked(value)})
        else:
            raise UsageError(
                f"{name} is no field or rule of a policy.{did_you_mean(name, [*RULES, *FIELDS])}"
            )
    if unused := [name for name in changes if name not in policy.settings]:
        raise RoostError(
            f"No rule of this policy ({policy.label}) reads {unused[0]}. Name a preset that does."
        )
    for message in contradictions({each.setting: policy.value_of(each) for each in policy.fields}).values():
        raise RoostError(message)
    return policy


async def _confirm(args: Namespace, question: str) -> None:
    if not args.yes:
        from roost.cli.operator import TerminalOperator

        with TerminalOperator() as operator:
            await operator.confirm(safe(question))


def _report(done: str, missed: list[str]) -> int:
    print(safe(done))
    for problem in missed:
        tell(f"Not taken yet: {problem}")
    return FAILED if missed else 0


def _say(*sentences: str) -> None:
    width = terminal_width(sys.stdout)
    for sentence in map(safe, sentences):
        print(textwrap.fill(sentence, width, break_long_words=False) if width else sentence, flush=True)
