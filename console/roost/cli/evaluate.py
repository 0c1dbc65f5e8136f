"""`eval`."""

from __future__ import annotations

import sys
from argparse import Namespace

from roost.cli.output import print_json
from roost.cli.parser import Parser, assignment
from roost.display import safe
from roost.operations.expressions import evaluate_text, plain_value
from roostd.lang.classad import type_name, unparse


def declare_eval(parser: Parser) -> None:
    parser.add_argument("expression", nargs="+", metavar="EXPR", help="quote it, to keep the shell out")
    for scope in ("my", "target"):
        parser.add_argument(
            f"--{scope}",
            metavar="NAME=EXPR",
            type=assignment,
            action="append",
            default=[],
            help=f"an attribute of the {scope.upper()} ad",
        )
    parser.add_argument("--json", action="store_true", help="print JSON on a terminal too")
    parser.runs(
        _eval,
        {
            "roost eval -- '2 * (3 + 4)'": "print 14",
            "roost eval --my RequestMemory=2048 --target Memory=1024 -- 'TARGET.Memory >= RequestMemory'": (
                "try a job's requirement against a machine"
            ),
        },
        'Needs no pool. A script gets {"type": …, "value": …}, and a terminal the value as ClassAd text.',
    )


def _eval(args: Namespace) -> None:
    value = evaluate_text(" ".join(args.expression), args.my, args.target)
    if args.json or not sys.stdout.isatty():
        print_json({"type": type_name(value), "value": plain_value(value)})
    else:
        print(safe(unparse(value)))
