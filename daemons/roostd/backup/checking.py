"""Reading the whole of a database, which a daemon has no time for as it starts."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from roostd.backup.parts import PRIORITIES, QUEUE, USAGE
from roostd.shell.database import check_every_page, reading
from roostd.wire.codec import loads

_ADS = {
    QUEUE: ("SELECT shared FROM clusters", "SELECT own FROM jobs", "SELECT own FROM history"),
    USAGE: ("SELECT totals FROM samples",),
    PRIORITIES: (),
}


def check(copy: Path, part: str, called: Path) -> None:
    """Raises `DamagedFile`, about the file that this is a copy of."""
    with reading(called), closing(sqlite3.connect(copy)) as database:
        check_every_page(database, called)
        for query in _ADS[part]:
            for (text,) in database.execute(query):
                if not isinstance(loads(text), dict):
                    raise ValueError(text[:40])
