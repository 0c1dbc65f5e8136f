"""`roost doctor`."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence

from roost.admin.doctor import LAYERS, Finding, Level, examine
from roost.cli.administering import as_root
from roost.cli.entrance import connect_by_any_host
from roost.cli.output import print_json, terminal_width
from roost.cli.parser import FAILED, Parser
from roost.display import counted, safe

_MARGIN = 4 + max(map(len, LAYERS))


def declare_doctor(parser: Parser) -> None:
    parser.add_argument("--no-ssh", action="store_true", help="ask only the daemons, and log in to no host")
    parser.add_argument("--json", action="store_true", help="print the array of findings")
    parser.runs(
        _doctor,
        {"roost doctor": "check this computer's pool", "roost --pool lab doctor": "also log in to its hosts"},
        "It changes nothing. Exits 1 if a check failed; warnings alone do not count.",
    )


async def _doctor(args: Namespace) -> int:
    from roost.admin.plans import plan_file

    async with connect_by_any_host(args) as pool:
        if not args.no_ssh and (path := plan_file(pool.name)):
            async with as_root(args) as (fleet, _):
                findings = await examine(pool, (path, fleet))
        else:
            findings = await examine(pool)
    if args.json:
        print_json([finding.ad() for finding in findings])
    else:
        _print(pool.name, findings)
    return FAILED if any(finding.level is Level.FAILED for finding in findings) else 0


def _print(pool: str, findings: Sequence[Finding]) -> None:
    width = terminal_width(sys.stdout)
    for finding in findings:
        head = f"{finding.level.sign} {finding.layer}".ljust(_MARGIN)
        for paragraph in filter(None, (finding.sentence, finding.fix)):
            text = safe(" ".join(paragraph.split("\n")))
            room = max(width - _MARGIN, 20) if width else len(text)
            for line in textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False):
                print(head + line)
                head = " " * _MARGIN
    levels = Counter(finding.level for finding in findings)
    totals = f"{counted(levels[Level.FAILED], 'failure')} and {counted(levels[Level.WARNING], 'warning')}"
    is_well = not (levels[Level.FAILED] or levels[Level.WARNING])
    print(safe(f"{pool}: {'nothing wrong was found' if is_well else totals}."))
