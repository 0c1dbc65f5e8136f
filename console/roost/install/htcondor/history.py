"""A built-in queue's finished jobs, as a file that `condor_history` reads. It runs on the submit host."""

from __future__ import annotations

import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from roost.install.htcondor import host
from roostd.errors import RoostError
from roostd.lang.classad import Ad, Value, unparse
from roostd.schedd.history import History
from roostd.schedd.store import ROWS_AT_ONCE, Store

_BANNER = ("ClusterId", "ProcId", "Owner", "CompletionDate")


def carry_over(state: Path) -> None:
    """The queue's own file is only read, so that the move can be rolled back. Safe to repeat."""
    queue, spool = state / "spool" / "queue.db", state / host.STATE / "spool"
    if not queue.exists():
        return
    with tempfile.TemporaryDirectory(dir=state) as scratch:
        copy, draft = Path(scratch, "queue.db"), Path(scratch, "history")
        with closing(sqlite3.connect(queue)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        with closing(Store(copy)) as store, draft.open("wb") as file:
            store.recover()
            if queued := store.database.execute("SELECT count(*) FROM jobs").fetchone()[0]:
                raise RoostError(
                    f"Its queue is no longer empty ({queued}). Let those jobs end, or remove them."
                )
            for ad in _finished(store):
                file.write(record(ad, file.tell()).encode(errors="surrogateescape"))
            last = store.last_cluster()
            (ended,) = store.database.execute("SELECT max(ended) FROM history").fetchone()
        if ended:  # named as HTCondor names a history that it has put aside
            draft.replace(spool / time.strftime("history.%Y%m%dT%H%M%S", time.localtime(ended)))
    (state / host.MOVED_FILE).write_text(f"SCHEDD_CLUSTER_INITIAL_VALUE = {last + 1}\n")


def record(ad: Ad, offset: int) -> str:
    """The format has no way to write a line break, so one becomes a space."""
    lines = [f"{name} = {_one_line(value)}" for name, value in {"MyType": "Job", **ad}.items()]
    keys = (f"{name} = {_one_line(ad.get(name, 0))}" for name in _BANNER)
    banner = " ".join([f"*** Offset = {offset}", *keys])
    return "\n".join([*lines, banner, ""])


def _one_line(value: Value) -> str:
    return unparse(value).translate(dict.fromkeys(map(ord, "\n\r\0"), " "))


def _finished(store: Store) -> Iterator[Ad]:
    first, last = store.database.execute("SELECT min(seq), max(seq) FROM history").fetchone()
    every = range(first, last + 1) if first else range(0)
    for start in range(0, len(every), ROWS_AT_ONCE):
        yield from (job.ad() for job in History(store).jobs(every[start : start + ROWS_AT_ONCE]))


if __name__ == "__main__":
    try:
        carry_over(Path(sys.argv[1]))
    except (RoostError, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
