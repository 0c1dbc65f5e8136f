"""`roost install PLAN` and `roost uninstall`: the installer's pipeline, on a terminal or in a script."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roost.admin.host_names import in_ranges
from roost.cli.output import print_json, tell
from roost.cli.parser import FAILED, Parser, UsageError, refuse_if_readonly
from roost.display import counted, safe
from roost.install.facts import Problem
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.cli.operator import TerminalOperator
    from roost.install.fleet import Fleet
    from roost.install.plan import Plan
    from roost.install.results import Check, Outcome, Pending, Review


def declare_install(parser: Parser) -> None:
    parser.add_argument("plan", metavar="PLAN", nargs="?", type=Path, help="a plan file, in TOML")
    _declare_options(parser)
    parser.runs(
        _install,
        {
            "roost install": "write a plan and install it, step by step, in the wizard",
            "roost install lab.toml --dry-run": "show every change, with its diff, and make none",
            "roost install lab.toml": "show the changes, ask, make them, and run a job on every host",
        },
        "Run it again to finish an interrupted install, to apply an edited plan, or to upgrade.",
    )


def declare_uninstall(parser: Parser) -> None:
    parser.add_argument("plan", metavar="PLAN", nargs="?", type=Path, help="default: the pool's saved plan")
    _declare_options(parser)
    parser.runs(
        _uninstall,
        {"roost --pool lab uninstall": "list what would be taken back, ask, and do it"},
        "The queue and the history go too. Users' files and system packages stay.",
    )


def _declare_options(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask; skip a host that fails")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


async def _install(args: Namespace) -> int:
    from roost.cli.operator import TerminalOperator
    from roost.install import saved
    from roost.install.fleet import Fleet
    from roost.install.plan_file import read_plan

    if args.plan is None:
        return await _wizard(args)
    if not args.dry_run:
        refuse_if_readonly(args, "install")
    plan = read_plan(args.plan)
    with TerminalOperator(unattended=args.yes) as operator:
        async with Fleet(operator, args.ssh_config) as fleet:
            return await carry_out(plan, fleet, operator, args, notes=list(saved.dropped_by(plan)))


async def _wizard(args: Namespace) -> int:
    from roost.pools.catalog import PERSONAL, open_pool
    from roost.tui import run_console

    if args.dry_run or args.yes or args.json:
        raise UsageError("missing PLAN. With no PLAN and no option, it opens the wizard.")
    refuse_if_readonly(args, "install")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise RoostError("The wizard needs a terminal. Without one, run `roost install PLAN`.")
    async with open_pool(PERSONAL) as pool:
        await run_console(pool, ssh_config=args.ssh_config, alone="install")
    return 0


async def carry_out(
    plan: Plan,
    fleet: Fleet,
    operator: TerminalOperator,
    args: Namespace,
    *,
    needed: Iterable[str] = (),
    notes: Sequence[Problem] = (),
    first: Callable[[], Awaitable[None]] | None = None,
) -> int:
    """Nothing is changed if a `needed` host is unfit. `first` is done once the admin has agreed."""
    from roost.install.pipeline import Installation

    installation = Installation(plan, fleet)
    review = await installation.review()
    unfit = [name for name in needed if name in review.blocked]
    asks = bool(review.pending or first) and not (args.yes or unfit)
    if args.dry_run and not review.stopped:
        _print_review(review, args.json)
        sys.stdout.flush()
    elif asks and not review.stopped:
        tell(_describe(review.pending))
    _tell_problems([*review.problems, *notes])  # after the diffs, which fill many screens
    if review.stopped:
        raise RoostError(review.stopped)
    if args.dry_run:
        return FAILED if review.blocked else 0
    if unfit:
        raise RoostError(f"Nothing was changed: {_names(unfit)} cannot be installed.")
    if asks:
        await operator.confirm("Go ahead" if first else f"Make {_amount(review.pending)}")
    if first:
        await first()
    outcome = await installation.apply(review)
    return _report(outcome, await installation.verify(outcome), args.json)


async def _uninstall(args: Namespace) -> int:
    from roost.cli.operator import TerminalOperator
    from roost.install import removal, saved
    from roost.install.fleet import Fleet
    from roost.install.plan_file import read_plan

    if not args.dry_run:
        refuse_if_readonly(args, "uninstall")
    plan = read_plan(args.plan) if args.plan else saved.find(args.pool)
    with TerminalOperator(unattended=args.yes) as operator:
        async with Fleet(operator, args.ssh_config) as fleet:
            records = await removal.recorded(plan, fleet)
            failed = {host: str(each) for host, each in records.items() if isinstance(each, RoostError)}
            rows = [(h, *row) for h, each in records.items() if isinstance(each, list) for row in each]
            listing = _grouped((host, f"Take back: {summary}") for host, _, summary in rows)
            if not args.dry_run:
                if rows and not args.yes:
                    tell("\n".join([listing, *(f"{host}: {why}" for host, why in failed.items())]))
                    await operator.confirm(f"Uninstall {plan.pool.name}, with its queue and history")
                undone = await removal.uninstall(plan, fleet)
                failed = dict(undone.failed)
                for remark in undone.remarks:
                    tell(remark)
    for host, why in failed.items():
        tell(f"{host}: {why}")
    if args.json:
        done = [row for row in rows if row[0] not in failed]
        print_json([{"Host": host, "Step": step, "Summary": summary} for host, step, summary in done])
    elif args.dry_run:
        _print(listing or "There is nothing to take back.")
    elif not failed:
        print(f"{plan.pool.name} is uninstalled from {counted(len(plan.hosts), 'host')}.")
    if failed and not args.dry_run:
        tell(f"Run it again to finish on {_names(list(failed))}.")
    return FAILED if failed else 0


def _tell_problems(problems: Sequence[Problem]) -> None:
    hosts: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for problem in problems:
        hosts[problem.blocks, problem.message].append(problem.host)
    for (blocks, message), names in sorted(hosts.items(), key=lambda item: item[0][0]):
        tell(f"{_names(names)}: {'' if blocks else 'note: '}{message}")


def _print_review(review: Review, as_json: bool) -> None:
    if as_json:
        print_json(list(map(_change_json, review.pending)))
    elif review.pending:
        _print(f"{_describe(review.pending)}\nThis dry run found {_amount(review.pending)}.")
    else:
        print(f"There is nothing to change on {counted(len(review.hosts), 'host')}.")


def _report(outcome: Outcome, checks: Sequence[Check], as_json: bool) -> int:
    review, name = outcome.review, outcome.review.plan.pool.name
    unproven = [check for check in checks if not check.passed]
    for line in (*outcome.remarks, *(f"{check.host}: {check.text}" for check in unproven)):
        tell(line)
    _tell_problems([Problem(check.host, "", note) for check in checks for note in check.notes])
    if as_json:
        print_json(
            {
                "Pool": name,
                "Changes": list(map(_change_json, outcome.made)),
                "RolledBack": outcome.rolled_back,
                "Failed": [{"Host": host, "Reason": why} for host, why in outcome.failed.items()],
                "Checks": list(map(_check_json, checks)),
            }
        )
    if outcome.rolled_back:
        tell("This run's changes were rolled back.")
    elif lacking := [*outcome.failed, *(check.host for check in unproven)]:
        for host in outcome.failed.keys() - review.blocked:
            tell(f"{host}: {outcome.failed[host].splitlines()[0]}")
        tell(f"{name} lacks {_names(lacking)}. Put right what is said above, and run this again.")
    elif not as_json:
        made = f"Made {_amount(outcome.made)}" if outcome.made else "There was nothing to change"
        ran = [check for check in checks if check.host in review.plan.having("execute")]
        proof = f", and verified {counted(len(ran), 'execute host')}" if ran else ""
        if able := [check.host for check in checks if check.can_checkpoint]:
            print(f"Jobs can be checkpointed on {in_ranges(able)}.")
        print(f"{made}{proof}. `roost --pool {name}` opens the pool.")
    return FAILED if outcome.rolled_back or outcome.failed or unproven or review.blocked else 0


def _change_json(pending: Pending) -> dict[str, str]:
    host, step, change = pending
    return {"Host": host, "Step": step, "Summary": change.summary, "Diff": change.diff}


def _check_json(check: Check) -> dict[str, object]:
    host, passed, text, can_checkpoint, notes = check
    return {
        "Host": host,
        "Passed": passed,
        "Text": text,
        "CanCheckpoint": can_checkpoint,
        "Notes": list(notes),
    }


def _describe(pending: Sequence[Pending]) -> str:
    return _grouped((host, f"{change.summary}\n{change.diff}".rstrip()) for host, _, change in pending)


def _grouped(lines: Iterable[tuple[str, str]]) -> str:
    """What is the same on several hosts is said once."""
    hosts: dict[str, list[str]] = defaultdict(list)
    for host, text in lines:
        hosts[text].append(host)
    return "\n".join(f"{_names(names)}: " + text.replace("\n", "\n    ") for text, names in hosts.items())


def _names(names: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _amount(changes: Sequence[Pending]) -> str:
    return f"{counted(len(changes), 'change')} on {counted(len({each.host for each in changes}), 'host')}"


def _print(text: str) -> None:
    sys.stdout.write("".join(f"{safe(line)}\n" for line in text.expandtabs().split("\n")))
