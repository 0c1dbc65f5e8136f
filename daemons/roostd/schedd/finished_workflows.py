"""An index of the workflows in the history, each of which may have left a hundred thousand clusters there."""

from __future__ import annotations

from collections.abc import Generator

from roostd.query import Query
from roostd.schedd.store import Store

RUNNERS = Query(constraint="DAG_File =!= undefined")
_ROWS_AT_ONCE = 2000
_FIND = """
    SELECT seq FROM history JOIN clusters ON id = cluster
    WHERE seq > ? AND seq <= ? AND proc = 0 AND instr(shared, '"DAG_File":') ORDER BY seq
"""


class FinishedWorkflows:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._found: list[int] = []
        self._read_to = 0

    def answers(self, query: Query) -> bool:
        return query.constraint == RUNNERS.constraint and not (query.names or query.text or query.sort)

    def select(self) -> Generator[None, None, list[int]]:
        """As `History.select` would, but with no ad decoded."""
        span = (
            "SELECT coalesce((SELECT min(seq) FROM history), 1), coalesce((SELECT max(seq) FROM history), 0)"
        )
        first, last = self._database.execute(span).fetchone()
        while (start := max(self._read_to, first - 1)) < last:
            self._read_to = min(start + _ROWS_AT_ONCE, last)
            self._found += (seq for (seq,) in self._database.execute(_FIND, (start, self._read_to)))
            yield
        self._found = [seq for seq in self._found if seq >= first]
        return self._found[::-1]
