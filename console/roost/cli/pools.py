"""`roost pools`: names for the pools that the user works with."""

from __future__ import annotations

from argparse import Namespace

from roost.cli.output import print_json
from roost.cli.parser import Parser
from roost.display import safe
from roost.pools import catalog


def declare_list(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array of objects with Name and Address")
    parser.runs(_list, {f"roost {parser.verb}": "show the names that --pool accepts"})


def declare_add(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="a saved name gets the new address")
    parser.add_argument("address", metavar="ADDRESS", help="ssh://[user@]host[:port]")
    parser.runs(
        _add, {"roost pools add lab ssh://ana@node1": "make `roost --pool lab` mean that host's pool"}
    )


def declare_remove(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="a saved name")
    parser.runs(_remove, {"roost pools remove lab": "forget the name; the pool and its jobs go on"})


def _list(args: Namespace) -> None:
    pools = catalog.saved_pools()
    if args.json:
        print_json([{"Name": pool.name, "Address": pool.address} for pool in pools])
        return
    width = max(len(pool.name) for pool in pools)
    for name, address in [("NAME", "ADDRESS"), *pools]:
        print(f"{name:{width}}  {safe(address)}")


def _add(args: Namespace) -> None:
    catalog.save_pool(args.name, args.address)
    print(f"Saved {args.name}. `roost --pool {args.name}` opens it.")


def _remove(args: Namespace) -> None:
    catalog.forget_pool(args.name)
    print(f"Forgot {args.name}.")
