"""The pool's past: samples, thinned as they age, and each machine's changes of state."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from roostd.collector.core import Transition
from roostd.collector.samples import Stretch, merged
from roostd.shell.database import open_database, transaction

SCHEMA = """
CREATE TABLE samples (
    step INTEGER, bucket INTEGER, start REAL, end REAL, observed REAL, totals TEXT, PRIMARY KEY (step, bucket)
) WITHOUT ROWID;
CREATE TABLE transitions (machine TEXT, time REAL, state TEXT, activity TEXT);
CREATE INDEX transitions_by_machine ON transitions (machine, time)
"""
DAY = 86400
TRANSITIONS_KEPT = 2000  # for each machine


class Tier(NamedTuple):
    step: int
    kept: int


# Every sample is added to all three, so at most 2,880 + 3,360 + 2,920 rows are ever stored.
TIERS = (Tier(60, 2 * DAY), Tier(900, 35 * DAY), Tier(21600, 730 * DAY))


class UsageStore:
    def __init__(self, path: Path) -> None:
        self._database = open_database(path, SCHEMA, durable=False)

    def close(self) -> None:
        self._database.close()

    def add(self, stretch: Stretch) -> None:
        with transaction(self._database):
            for step, kept in TIERS:
                bucket = int(stretch.start // step)
                start, end, observed, totals = merged([stretch, *self._read(step, bucket, bucket)])
                self._database.execute(
                    "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)",
                    (step, bucket, start, end, observed, json.dumps(totals)),
                )
                self._database.execute(
                    "DELETE FROM samples WHERE step = ? AND bucket <= ?", (step, bucket - kept // step)
                )

    def stretches(self, start: float, end: float, now: float) -> list[Stretch]:
        """From the finest tier that reaches back to `start`."""
        step = next((tier.step for tier in TIERS if now - start <= tier.kept), TIERS[-1].step)
        return self._read(step, int(start // step) - 1, int(end // step))

    def _read(self, step: int, first: int, last: int) -> list[Stretch]:
        rows = self._database.execute(
            "SELECT start, end, observed, totals FROM samples WHERE step = ? AND bucket BETWEEN ? AND ?",
            (step, first, last),
        )
        return [Stretch(start, end, observed, json.loads(totals)) for start, end, observed, totals in rows]

    def add_transitions(self, transitions: Sequence[Transition]) -> None:
        with transaction(self._database):
            self._database.executemany("INSERT INTO transitions VALUES (?, ?, ?, ?)", transitions)
            self._database.executemany(
                """DELETE FROM transitions WHERE machine = ?1 AND time <
                   (SELECT time FROM transitions WHERE machine = ?1 ORDER BY time DESC LIMIT 1 OFFSET ?2)""",
                [(machine, TRANSITIONS_KEPT - 1) for machine in {change.machine for change in transitions}],
            )

    def timeline(self, machine: str, start: float) -> list[tuple[float, str, str]]:
        return self._database.execute(
            """SELECT time, state, activity FROM transitions WHERE machine = ?1 AND time >=
               (SELECT coalesce(max(time), 0) FROM transitions WHERE machine = ?1 AND time <= ?2)
               ORDER BY time, rowid""",
            (machine, start),
        ).fetchall()
