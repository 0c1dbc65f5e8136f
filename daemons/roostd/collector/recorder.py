"""Folds machines' reports into spells, so that a quiet night is one row and an hour of typing another."""

from __future__ import annotations

from collections.abc import Sequence

from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.presence import Spell, clock_of

TYPING_PAUSE = 60  # keys that are closer than this count as unbroken typing
STEADY_SECONDS = 60  # the load is a minute's average, so it ends no shorter spell
LOAD_STEP, LOAD_SHARE = 0.1, 0.25  # a change of load below either starts no new spell
_JITTER = 2  # idle times are whole seconds, and reports take a moment to come


class Recorder:
    def __init__(self) -> None:
        self._open: dict[str, Spell] = {}
        self._unsaved: dict[tuple[str, int], Spell] = {}

    def observe(self, machine: str, ad: Ad, now: float) -> None:
        """Time in which no policy could have run a job is left out."""
        if ad.get("Reclaimed") or ad.get("Paused") or ad.get("State") == "Drained":
            self.interrupt(machine)
            return
        seen, spell = _moment(ad, int(now)), self._open.get(machine)
        if spell and seen.end >= spell.end:
            seen = seen._replace(
                last_key=_latest(spell.last_key, seen.last_key, spell.end),
                last_console_key=_latest(spell.last_console_key, seen.last_console_key, spell.end),
            )
            seen = _extended(spell, seen) if _continues(spell, seen) else seen._replace(start=spell.end)
        self._open[machine] = self._unsaved[machine, seen.start] = seen

    def interrupt(self, machine: str) -> None:
        self._open.pop(machine, None)

    def take_unsaved(self) -> list[tuple[str, Spell]]:
        """A spell that goes on comes again, with the same start."""
        unsaved, self._unsaved = self._unsaved, {}
        return [(machine, spell) for (machine, _), spell in unsaved.items() if spell.end > spell.start]


def thinned(spells: Sequence[Spell], most: int) -> list[Spell]:
    """At most `most`. Old changes of load are averaged away first, and only then is the oldest forgotten."""
    kept: list[Spell] = []
    excess, older = len(spells) - most, len(spells) // 2
    for index, spell in enumerate(spells):
        if excess > 0 and index < older and kept and _differ_only_in_load(kept[-1], spell):
            kept[-1] = _extended(kept[-1], spell)
            excess -= 1
        else:
            kept.append(spell)
    return kept[-most:]


def _moment(ad: Ad, now: int) -> Spell:
    senses = ad.get("KeyboardSource") != ""
    key, console = (
        now - integer_of(ad, name) if senses else None for name in ("KeyboardIdle", "ConsoleIdle")
    )
    load = max(number_of(ad, "LoadAvg") - number_of(ad, "CondorLoadAvg"), 0)
    clock = clock_of(integer_of(ad, "ClockDay"), integer_of(ad, "ClockMin"), now)
    return Spell(now, now, key, console, load, clock)


def _latest(known: int | None, reported: int | None, last_report: int) -> int | None:
    """A key from before the last report is the one that is known already."""
    if known is None or reported is None:
        return reported
    return reported if reported >= max(last_report - _JITTER, known) else known


def _continues(spell: Spell, seen: Spell) -> bool:
    keys = ((spell.last_key, seen.last_key), (spell.last_console_key, seen.last_console_key))
    unbroken = all(
        old == new if old is None or new is None else new - old < TYPING_PAUSE for old, new in keys
    )
    steady = abs(seen.load - spell.load) < max(LOAD_STEP, LOAD_SHARE * spell.load)
    return unbroken and seen.clock == spell.clock and (steady or spell.end - spell.start < STEADY_SECONDS)


def _differ_only_in_load(spell: Spell, following: Spell) -> bool:
    same = following._replace(start=spell.start, end=spell.end, load=spell.load) == spell
    return same and following.start == spell.end


def _extended(spell: Spell, later: Spell) -> Spell:
    share = (later.end - spell.end) / max(later.end - spell.start, 1)
    return later._replace(start=spell.start, load=spell.load + (later.load - spell.load) * share)
