"""`backup` and `restore`."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import FAILED, Parser, UsageError, connect
from roost.display import counted, safe
from roostd.backup.parts import PARTS, PRIORITIES, QUEUE, SETTINGS, SUFFIX, USAGE
from roostd.errors import RoostError
from roostd.lang.units import format_size

if TYPE_CHECKING:
    from roostd.backup.archive import Backup
    from roostd.backup.restoring import Restored

_LOST = {
    PRIORITIES: "Users' usage since then, and factors that were set since, are lost.",
    USAGE: "The graphs lack the time since then.",
    SETTINGS: "Changes since then are undone.",
}


def declare_backup(parser: Parser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="or a folder; default: this one")
    parser.add_argument("--list", action="store_true", help="list the automatic backups instead")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(
        _backup,
        {"roost backup /mnt/safe/": "write a dated file there", "roost backup --list": "see what is kept"},
        "It holds this host's queue, history, priorities, usage and settings. The pool need not stop.",
    )


def declare_restore(parser: Parser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", type=Path, help="default: the last automatic one")
    parser.add_argument(
        "--only", metavar="PART", choices=PARTS, action="append", default=[], help=", ".join(PARTS)
    )
    parser.add_argument("--hold", action="store_true", help="bring the queue's jobs back held")
    parser.add_argument("--empty", action="store_true", help="with --only: use no backup, and start afresh")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.runs(
        _restore,
        {
            "roost restore --only queue": "replace a damaged queue with the last automatic backup's",
            "roost restore lab.roost-backup --hold": "restore it all; users release what is still due",
        },
        "What it replaces is kept. Jobs that were submitted after the backup are lost, and those that "
        "finished after it run again.",
    )


async def _backup(args: Namespace) -> int:
    from roost.admin.backups import automatic_folder, layout_of
    from roostd.backup.archive import readable_backups
    from roostd.backup.making import make_backup
    from roostd.settings import Settings

    async with connect(args) as pool:
        layout = layout_of(pool, "backup")
    if args.list:
        if args.file:
            raise UsageError("--list takes no FILE.")
        folder = automatic_folder(layout)
        _list(list(readable_backups(folder)), folder, args.json)
        return 0
    host, target = Settings.load(layout).host, Path(args.file or "").absolute()
    if target.is_dir():
        target /= f"{host}-{time.strftime('%Y%m%d-%H%M%S')}{SUFFIX}"
    elif args.file.endswith("/"):  # as when its disk is not mounted
        raise RoostError(f"There is no folder {target}.")
    if target.exists():
        raise RoostError(f"{target} is there already. Give another name.")
    backup, left_out = make_backup(layout, host, target)
    for part, why in left_out.items():
        tell(f"The {part} is left out: {why}")
    if args.json:
        print_json(_as_json(backup) | {"left_out": left_out})
    else:
        print(safe(f"Wrote {target} ({format_size(target.stat().st_size)}): {', '.join(backup.parts)}."))
    return FAILED if left_out else 0


def _list(backups: list[Backup], folder: Path, as_json: bool) -> None:
    if as_json:
        print_json([_as_json(backup) for backup in backups])
    elif not backups:
        print(safe(f"There is no automatic backup in {folder}. BACKUP_INTERVAL says how often one is made."))
    else:
        columns = [
            Column("MADE", lambda backup: backup.when),
            Column("HOLDS", lambda backup: ", ".join(backup.parts)),
            Column("FILE", lambda backup: safe(str(backup.path))),
        ]
        TablePrinter(columns).print(backups)


def _as_json(backup: Backup) -> dict[str, Any]:
    return {"file": str(backup.path), "host": backup.host, "made": backup.made, "parts": backup.parts}


async def _restore(args: Namespace) -> None:
    from roost.admin.backups import layout_of, restore, sources_for

    if args.empty and (args.file or not args.only):
        raise UsageError("--empty takes no FILE, and needs --only to say what to empty.")
    async with connect(args) as pool:
        layout = layout_of(pool, "restore")
    sources = dict.fromkeys(args.only) if args.empty else sources_for(layout, args.file, args.only)
    restored = await restore(layout, sources, args.hold)
    if args.json:
        parts = {part: backup and _as_json(backup) for part, backup in sources.items()}
        print_json(restored._asdict() | {"parts": parts, "kept": [*map(str, restored.kept)]})
    else:
        for line in _account(sources, restored, args.hold):
            print(safe(line))


def _account(sources: Mapping[str, Backup | None], restored: Restored, hold: bool) -> Iterator[str]:
    for part, backup in sources.items():
        if backup:
            yield f"Restored the {part} of {backup.host} from {backup.when}. {_LOST.get(part, '')}".rstrip()
        else:
            yield f"Emptied the {part}."
        if part == QUEUE:
            yield from (f"  {line}" for line in _of_the_queue(restored, hold))
    yield from (f"What was replaced is kept as {path}" for path in restored.kept)


def _of_the_queue(restored: Restored, hold: bool) -> Iterator[str]:
    first, last, jobs = restored.last_in_backup + 1, restored.last_handed_out, counted(restored.queued, "job")
    if restored.queued and hold:
        yield f"It has {jobs}, now held. Some may have finished since: release only those that have not."
    elif restored.queued:
        yield f"It has {jobs}. Any that finished or was removed since then runs again, over its results."
    if first <= last:
        lost = f"Cluster {first} is" if first == last else f"Clusters {first} to {last} are"
        yield f"{lost} lost from the queue and the history, and any of those jobs that still runs is stopped."
    yield f"The next cluster is {last + 1}."
