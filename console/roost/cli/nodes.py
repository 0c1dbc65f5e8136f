"""`roost node …`, and the owner's `roost reclaim` and `roost lend`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from roost.admin.managers import part_in_managing
from roost.admin.nodes import Order, give_order, list_nodes, machines_here, problems_of
from roost.cli.administering import as_root, declare_report, flattened, host_range, report
from roost.cli.entrance import connect_by_any_host
from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import Parser, UsageError, connect, refuse_if_readonly
from roost.display import machine_state, safe, text_of
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

_ORDERS = {
    Order.APPROVE: ("Approved {}.", "A host that has a certificate and is not in the plan waits for this."),
    Order.DRAIN: ("Draining {}.", "It stays drained, through restarts too, until `roost node resume`."),
    Order.PAUSE: ("Paused {}.", "The jobs keep their memory, and go on after `roost node resume`."),
    Order.RESUME: ("Resumed {}.", "It ends a drain or a pause, and brings back one that was set aside."),
    Order.RECLAIM: (
        "Reclaimed {}. Its jobs are leaving, and none will start until `roost lend`.",
        "Its jobs leave at once, with a checkpoint if they can. It takes no more, whatever its policy says "
        "and through restarts too, until `roost lend`.",
    ),
    Order.LEND: ("Lent {}. Its policy says when jobs may run.", "It ends a `roost reclaim`."),
}


def declare_list(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(_list, {"roost node list": "each host's roles, state and problems"})


def declare_order(parser: Parser) -> None:
    order = Order(parser.verb.split()[1])
    _declare_nodes(parser)
    declare_report(parser)
    parser.set_defaults(order=order)
    examples = {f"roost {parser.verb} node2": "one", f"roost {parser.verb} 'lab[01-30]'": "thirty"}
    parser.runs(_order, examples, _ORDERS[order][1])


def declare_owners_order(parser: Parser) -> None:
    order = Order(parser.verb)
    parser.add_argument("nodes", nargs="*", metavar="MACHINE", type=host_range, help="default: this one")
    declare_report(parser)
    parser.set_defaults(order=order)
    examples = {
        f"roost {parser.verb}": "the machine that you are on",
        f"roost {parser.verb} node2": "another",
    }
    parser.runs(_order, examples, _ORDERS[order][1])


def declare_add(parser: Parser) -> None:
    _declare_nodes(parser)
    roles = ("submit", "execute", "checkpoint", "standby")
    parser.add_argument("--role", action="append", choices=roles, help="repeatable; default: execute")
    parser.add_argument(
        "--ssh", metavar="[USER@]HOST[:PORT]", default="", help="if its name does not reach it"
    )
    parser.add_argument("--address", metavar="IP", default="", help="how the other hosts reach it")
    parser.add_argument(
        "--owner", metavar="USER", action="append", default=[], help="who may reclaim, drain or pause it"
    )
    _declare_changes(parser)
    parser.runs(
        _add,
        {
            "roost --pool lab node add node4": "install it, and run a job there",
            "roost --pool lab node add 'lab[31-40]' --role submit --role execute": "ten, each with a queue",
            "roost --pool lab node add node2 --role standby": "a standby manager, new to the pool or not",
        },
        "It is added to the pool's saved plan, which is then installed.",
    )


def declare_remove(parser: Parser) -> None:
    _declare_nodes(parser)
    _declare_changes(parser)
    parser.runs(
        _remove,
        {"roost --pool lab node remove node4": "list what would change, ask, and do it"},
        "Its certificate is revoked even if it is down. To let its jobs end first, drain it.",
    )


def _declare_nodes(parser: Parser) -> None:
    parser.add_argument("nodes", nargs="+", metavar="NODE", type=host_range, help="a name, or lab[01-30]")


def _declare_changes(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="list the changes, and make none")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask; skip a host that fails")
    parser.add_argument("--json", action="store_true", help="print the result as `roost install` does")


async def _list(args: Namespace) -> None:
    def roles(node: Ad) -> str:
        listed = node.get("Roles", ["execute"] if "TotalCpus" in node else [])
        return safe(",".join(map(str, listed))) if isinstance(listed, list) else ""

    async with connect_by_any_host(args) as pool:
        nodes = await list_nodes(pool)
    if args.json:
        print_json(nodes)
    elif not nodes:
        print("No machine has reported to this pool.")
    else:
        columns = [
            Column("NODE", lambda node: text_of(node, "Name")),
            Column("STATE", machine_state),
            Column("ROLES", roles),
            Column("JOBS", lambda node: text_of(node, "RunningJobs"), right=True),
            Column("CORES", lambda node: text_of(node, "TotalCpus"), right=True),
            Column("ADDRESS", lambda node: text_of(node, "Address")),
            Column("PROBLEMS", lambda node: safe(" ".join(problems_of(node))), share=1),
        ]
        if any(map(part_in_managing, nodes)):
            columns.insert(3, Column("MANAGER", part_in_managing))
        TablePrinter(columns).print(nodes)


async def _order(args: Namespace) -> int:
    async with connect(args) as pool:
        if args.order.needs in pool.missing:
            raise pool.unable(args.order.needs)
        if not (names := flattened(args.nodes) or await machines_here(pool)):
            raise RoostError(f"This host runs no jobs. Name the machine: roost {args.order.value} MACHINE")
        result = await give_order(pool, args.order, names)
    if result.done and args.order is Order.DRAIN and (caveat := pool.caveats.get(args.order.needs)):
        tell(caveat)
    return report(args, result, _ORDERS[args.order][0])


async def _add(args: Namespace) -> int:
    from roost.admin.membership import with_hosts
    from roost.admin.plans import chosen_plan
    from roost.cli.install import carry_out
    from roost.install.plan import EXECUTE, Host

    names, roles = flattened(args.nodes), tuple(dict.fromkeys(args.role or [EXECUTE]))
    if names[1:] and (args.ssh or args.address):
        raise UsageError("--ssh and --address are for one node at a time.")
    if not args.dry_run:
        refuse_if_readonly(args, args.verb)
    hosts = [Host(name, roles, args.ssh, args.address, tuple(args.owner)) for name in names]
    plan = with_hosts(chosen_plan(args.pool), hosts)
    async with as_root(args) as (fleet, operator):
        return await carry_out(plan, fleet, operator, args, needed=names)


async def _remove(args: Namespace) -> int:
    from roost.admin.membership import expel, what_is_lost, without_hosts
    from roost.admin.plans import chosen_plan
    from roost.cli.install import carry_out

    if not args.dry_run:
        refuse_if_readonly(args, args.verb)
    names, plan = flattened(args.nodes), chosen_plan(args.pool)
    smaller = without_hosts(plan, names)
    tell(f"{', '.join(names)}: Uninstall Roost, and revoke the certificate. {what_is_lost(plan, names)}")
    async with as_root(args) as (fleet, operator):

        async def first() -> None:
            for remark in await expel(plan, fleet, names):
                tell(remark)

        return await carry_out(smaller, fleet, operator, args, first=first)
