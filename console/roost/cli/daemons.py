"""`roost daemon …`."""

from __future__ import annotations

import asyncio
import sys
import time
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from roost.admin.daemons import give_order, list_daemons, reconfigure
from roost.admin.managers import part_in_managing
from roost.cli.administering import declare_report, flattened, host_range, report
from roost.cli.entrance import connect_by_any_host
from roost.cli.files import output_writer
from roost.cli.output import Column, TablePrinter, print_json
from roost.cli.parser import Parser, at_least, connect
from roost.display import duration, number, text_of
from roost.pools.base import CHUNK_BYTES
from roostd.errors import PoolUnavailable

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

_FOLLOW_SECONDS = 0.5
_ORDERS = {
    "start": ("Starting {}.", ""),
    "stop": ("Stopping {}.", "It stays off until it is started, or its host's roost service starts anew."),
    "restart": ("Restarting {}.", "The queue is kept, but jobs that are running may have to start again."),
}


def declare_list(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="DAEMON", help="a name, a kind or a host; default: all")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(_list, {"roost daemon list": "every host's", "roost daemon list startd": "one kind"})


def declare_order(parser: Parser) -> None:
    parser.add_argument("names", nargs="+", metavar="DAEMON", help="such as startd@node2; * is a wildcard")
    declare_report(parser)
    order = parser.verb.split()[1]
    parser.set_defaults(order=order)
    examples = {
        f"roost daemon {order} schedd": "that of the connected host",
        f"roost daemon {order} 'startd@*'": "that of every host",
    }
    parser.runs(_order, examples, _ORDERS[order][1])


def declare_reconfigure(parser: Parser) -> None:
    parser.add_argument("nodes", nargs="*", metavar="NODE", type=host_range, help="default: every host")
    declare_report(parser)
    parser.runs(
        _reconfigure,
        {"roost daemon reconfigure node2": "after an edit of its files"},
        "`roost config set` does this by itself.",
    )


def declare_log(parser: Parser) -> None:
    parser.add_argument("name", metavar="DAEMON", help="such as schedd, or startd@node2")
    parser.add_argument("-n", "--tail", metavar="N", type=at_least(0), default=50, help="lines; default: 50")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until Ctrl-C")
    parser.runs(_log, {"roost daemon log startd@node2 -f": "the last lines, and then each new one"})


async def _list(args: Namespace) -> None:
    def uptime(daemon: Ad) -> str:
        started = number(daemon, "DaemonStartTime")
        return duration(time.time() - started) if started and daemon["State"] == "Running" else ""

    async with connect_by_any_host(args) as pool:
        daemons = await list_daemons(pool, args.names)
    if args.json:
        print_json(daemons)
    elif not daemons:
        print("No daemon matches.")
    else:
        columns = [
            Column("DAEMON", lambda daemon: text_of(daemon, "Name")),
            Column("STATE", lambda daemon: text_of(daemon, "State")),
            Column("UP", uptime, right=True),
            Column("RESTARTS", lambda daemon: text_of(daemon, "Restarts"), right=True),
            Column("LAST EXIT", lambda daemon: text_of(daemon, "LastExit"), share=1),
        ]
        if any(map(part_in_managing, daemons)):
            columns.insert(2, Column("MANAGER", part_in_managing))
        TablePrinter(columns).print(daemons)


async def _order(args: Namespace) -> int:
    async with connect(args) as pool:
        result = await give_order(pool, args.order, args.names)
    return report(args, result, _ORDERS[args.order][0])


async def _reconfigure(args: Namespace) -> int:
    async with connect(args) as pool:
        result = await reconfigure(pool, flattened(args.nodes))
    return report(args, result, "Reconfigured {}.")


async def _log(args: Namespace) -> None:
    write = output_writer(sys.stdout)
    async with connect(args) as pool:
        chunk = await pool.daemon_log(args.name, -CHUNK_BYTES)
        lines = chunk.data.splitlines(keepends=True)[bool(chunk.offset) :]  # the first may be cut
        write(b"".join(lines[max(len(lines) - args.tail, 0) :]))
        offset = chunk.offset + len(chunk.data)
        while args.follow:
            await asyncio.sleep(_FOLLOW_SECONDS)
            with suppress(PoolUnavailable):
                chunk = await pool.daemon_log(args.name, offset)
                write(chunk.data)
                offset = 0 if chunk.size < offset else offset + len(chunk.data)  # shorter once it is rotated
