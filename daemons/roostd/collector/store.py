"""The pool's past: samples, thinned as they age, and what each machine and its owner did."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from roostd.collector.core import Transition
from roostd.collector.recorder import thinned
from roostd.collector.samples import Stretch, merged
from roostd.presence import Spell
from roostd.shell.database import close_untouched, explained, open_database, transaction

SCHEMA = """
CREATE TABLE samples (
    step INTEGER, bucket INTEGER, start REAL, end REAL, observed REAL, totals TEXT, PRIMARY KEY (step, bucket)
) WITHOUT ROWID;
CREATE TABLE transitions (machine TEXT, time REAL, state TEXT, activity TEXT);
CREATE INDEX transitions_by_machine ON transitions (machine, time)
"""
MIGRATIONS = (
    """
    CREATE TABLE spells (
        machine TEXT, start INTEGER, end INTEGER, last_key INTEGER, last_console_key INTEGER, load REAL,
        clock INTEGER, PRIMARY KEY (machine, start)
    ) WITHOUT ROWID
    """,
)
DAY = 86400
TRANSITIONS_KEPT = 2000  # for each machine
SPELLS_KEPT = 4000  # likewise
SPELL_LIFETIME = 35 * DAY
THINNING_SECONDS = 3600  # in which a machine adds some 120 spells at the most


class Tier(NamedTuple):
    step: int
    kept: int


# Every sample is added to all three, so at most 2,880 + 3,360 + 2,920 rows are ever stored.
TIERS = (Tier(60, 2 * DAY), Tier(900, 35 * DAY), Tier(21600, 730 * DAY))


class UsageStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = open_database(path, SCHEMA, MIGRATIONS, durable=False)
        try:
            recorded = self._database.execute("SELECT DISTINCT machine FROM spells").fetchall()
        except sqlite3.Error as error:
            self.abandon()
            raise explained(error, path, "read") from None
        self._thinned_at: dict[str, float] = {machine: 0 for (machine,) in recorded}

    def close(self) -> None:
        self._database.close()

    def abandon(self) -> None:
        """Closes a damaged file, and writes nothing more to it."""
        close_untouched(self._database, self._path)

    def add(self, stretch: Stretch) -> None:
        with transaction(self._database):
            for step, kept in TIERS:
                bucket = int(stretch.start // step)
                start, end, observed, totals = merged([stretch, *self._read(step, bucket, bucket)])
                self._database.execute(
                    "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)",
                    (step, bucket, start, end, observed, json.dumps(totals)),
                )
                # Counted from the bucket before, so that a moment with a date far ahead wipes nothing out.
                self._database.execute(
                    """DELETE FROM samples WHERE step = ?1 AND bucket <=
                       (SELECT max(bucket) FROM samples WHERE step = ?1 AND bucket < ?2) + 1 - ?3""",
                    (step, bucket, kept // step),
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

    def add_spells(self, spells: Sequence[tuple[str, Spell]], now: float) -> None:
        with transaction(self._database):
            self._put_spells(spells)
            for machine in {machine for machine, _ in spells} - self._thinned_at.keys():
                self._thinned_at[machine] = 0
            # A few at a time, so that a large pool's collector does not stall.
            due = [name for name, when in self._thinned_at.items() if now - when >= THINNING_SECONDS]
            for machine in due[: len(self._thinned_at) // 30 + 10]:
                self._thin(machine, now)

    def spells(self, machine: str, start: float) -> list[Spell]:
        rows = self._database.execute(
            "SELECT * FROM spells WHERE machine = ? AND end > ? ORDER BY start", (machine, start)
        )
        return [Spell(*row[1:]) for row in rows]

    def _put_spells(self, spells: Iterable[tuple[str, Spell]]) -> None:
        self._database.executemany(
            "INSERT OR REPLACE INTO spells VALUES (?, ?, ?, ?, ?, round(?, 2), ?)",
            ((machine, *spell) for machine, spell in spells),
        )

    def _thin(self, machine: str, now: float) -> None:
        execute = self._database.execute
        execute("DELETE FROM spells WHERE machine = ? AND end < ?", (machine, now - SPELL_LIFETIME))
        (count,) = execute("SELECT count(*) FROM spells WHERE machine = ?", (machine,)).fetchone()
        if count > SPELLS_KEPT:
            kept = thinned(self.spells(machine, 0), SPELLS_KEPT * 3 // 4)
            execute("DELETE FROM spells WHERE machine = ?", (machine,))
            self._put_spells((machine, spell) for spell in kept)
        del self._thinned_at[machine]
        if count:
            self._thinned_at[machine] = now
