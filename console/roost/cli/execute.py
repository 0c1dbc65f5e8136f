"""`roost exec`."""

from __future__ import annotations

from argparse import Namespace

from roost.admin.commands import PATIENCE, choose_hosts, grouped, run_everywhere
from roost.admin.host_names import in_ranges
from roost.cli.administering import as_root, flattened, host_range
from roost.cli.output import print_json
from roost.cli.parser import FAILED, Parser, UsageError, at_least
from roost.display import safe
from roost.install.plan import ROLES


def declare_exec(parser: Parser) -> None:
    parser.takes_command("[OPTIONS] -- COMMAND …")
    parser.add_argument(
        "--host",
        metavar="NODE",
        type=host_range,
        action="append",
        default=[],
        help="repeatable; default: all",
    )
    parser.add_argument("--role", choices=ROLES, help="only the hosts that have this role")
    parser.add_argument("--user", metavar="USER", default="", help="run as this user; default: root")
    parser.add_argument(
        "-t", "--timeout", metavar="S", type=at_least(1), default=PATIENCE, help=f"default: {PATIENCE}"
    )
    parser.add_argument("--json", action="store_true", help="print each host's Status, Out and Err")
    parser.runs(
        _exec,
        {
            "roost --pool lab exec -- uname -r": "which hosts run which kernel",
            "roost --pool lab exec --host 'lab[01-09]' -- sh -c 'df -h /var'": "with a shell, on some",
        },
        "Hosts that answer alike are shown together. Exits 1 unless it exits 0 on every host.",
    )


async def _exec(args: Namespace) -> int:
    from roost.admin.plans import chosen_plan

    if not args.command:
        raise UsageError("missing COMMAND")
    plan = chosen_plan(args.pool)
    hosts = choose_hosts(plan, flattened(args.host), args.role)
    async with as_root(args) as (fleet, _):
        answers = await run_everywhere(plan, fleet, args.command, hosts, user=args.user, timeout=args.timeout)
    if args.json:
        print_json([{"Host": h, "Status": a.status, "Out": a.out, "Err": a.err} for h, a in answers.items()])
    else:
        for names, answer in grouped(answers):
            print(f"── {in_ranges(names)}" + (f": {answer.verdict}" if answer.status != 0 else ""))
            for line in answer.lines:
                print(safe(line))
    return FAILED if any(answer.status != 0 for answer in answers.values()) else 0
