"""Refusing quickly an evaluation that is like others that ran out of steps.

One expression may be evaluated for 100,000 ads, and a full budget for each would stall a daemon. But the
same text is often honest with other ads, as a machine's `Start` is with other users' jobs. So a suspect is
the text together with its bulky inputs, it may still do a little, and now and then it is tried in full.
"""

from __future__ import annotations

from roostd.lang.classad.inputs import ANY_NAME
from roostd.lang.classad.runtime import PROGRAMS, Program
from roostd.lang.classad.values import Ad, Expr, Value

_LONG_TEXT = 64
_MANY_ATTRIBUTES = 1000
_FREE_STRIKES = 3
_KEPT = 8


class Suspect:
    def __init__(self, program: Program, my: Ad, target: Ad) -> None:
        names = _names_read(program, my, target)
        self._inputs = [
            {
                key: value
                for key, value in ad.items()
                if _is_bulky(value) and (ANY_NAME in names or key.lower() in names)
            }
            for ad in (my, target)
        ]
        self._crowded = max(len(my), len(target)) > _MANY_ATTRIBUTES
        self._strikes = 0
        self._probation = 0

    def resembles(self, my: Ad, target: Ad) -> bool:
        if self._crowded and max(len(my), len(target)) <= _MANY_ATTRIBUTES:
            return False
        return self._inputs[0].items() <= my.items() and self._inputs[1].items() <= target.items()

    def strike(self) -> None:
        self._strikes += 1
        self._probation = 2**self._strikes // 2 ** (_FREE_STRIKES + 1)

    def is_on_probation(self) -> bool:
        """Each asking uses up a turn of it."""
        self._probation -= 1
        return self._probation >= 0

    def acquit(self) -> None:
        self._strikes = 0


def suspect_for(program: Program, my: Ad, target: Ad) -> Suspect | None:
    for suspect in program.suspects:
        if suspect.resembles(my, target):
            return suspect
    return None


def accuse(program: Program, my: Ad, target: Ad) -> None:
    suspect = suspect_for(program, my, target)
    if suspect is None:
        suspect = Suspect(program, my, target)
        program.suspects = (suspect, *program.suspects[: _KEPT - 1])
    suspect.strike()


def _names_read(program: Program, my: Ad, target: Ad) -> set[str]:
    """Through both ads, but only by way of expressions that are compiled: the rest were not evaluated."""
    unvisited: dict[str, list[Program]] = {}
    for key, value in (*my.items(), *target.items()):
        if isinstance(value, Expr) and (compiled := PROGRAMS.get(value.text)):
            unvisited.setdefault(key.lower(), []).append(compiled)
    names: set[str] = set()
    pending = [program]
    while pending:
        for name in pending.pop().names:
            names.add(name)
            pending += unvisited.pop(name, ())
    return names


def _is_bulky(value: Value) -> bool:
    return isinstance(value, (Expr, list, dict)) or (isinstance(value, str) and len(value) > _LONG_TEXT)
