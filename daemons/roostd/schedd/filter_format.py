"""What the submit filter reads, and what its exit status and output mean. See docs/submit-filter.md."""

from __future__ import annotations

import json
from collections.abc import Generator, Sequence
from typing import Any, BinaryIO, NamedTuple

from roostd.errors import RoostError
from roostd.lang.classad import Ad, Value, parse, spelling, to_json
from roostd.lang.classad.names import key_in
from roostd.lang.macros.table import shorten
from roostd.schedd.admission import checked_name, checked_value

VERSION = 1
ACCEPTED, CHANGED = 0, 1
_JOBS_AT_ONCE = 1000
_LONGEST_MESSAGE = 2000
TRACEBACK = "Traceback (most recent call last):"

_encode = json.JSONEncoder(
    separators=(",", ":"), default=to_json, allow_nan=False, check_circular=False
).encode


class Rejected(RoostError):
    """The filter said no."""


class Broken(RoostError):
    """The filter gave no decision. The message goes on from "The submit filter …"."""


class Question(NamedTuple):
    action: str  # submit, resubmit or edit
    user: str
    shared: Ad
    jobs: Sequence[Ad]  # what each has beyond `shared`
    edited: Sequence[str] = ()  # the names that an edit sets


class Answer(NamedTuple):
    """In the changes, None takes an attribute away."""

    message: str
    for_all: Ad
    for_each: dict[int, Ad]  # by place in `Question.jobs`

    def changes_of(self, place: int) -> Ad:
        return self.for_all | self.for_each.get(place, {})

    def apply(self, shared: Ad, jobs: Sequence[Ad]) -> Generator[None]:
        """What is set for all is still stored once."""
        touched = {name.lower() for name in self.for_all}
        _change(shared, self.for_all)
        for place, job in enumerate(jobs if touched or self.for_each else ()):
            for name in [name for name in job if name.lower() in touched]:
                del job[name]
            for name, value in self.for_each.get(place, {}).items():
                known = key_in(shared, name)
                if value is None and known in shared:
                    job[known] = None  # hides the shared value
                else:
                    _change(job, {known: value})
            yield


def write_question(question: Question, file: BinaryIO) -> Generator[None]:
    head = {
        "version": VERSION,
        "action": question.action,
        "user": question.user,
        "edited": list(question.edited),
        "shared": question.shared,
    }
    file.write(f'{_json(head)[:-1]},"jobs":['.encode())
    for start in range(0, len(question.jobs), _JOBS_AT_ONCE):
        listed = _json(list(question.jobs[start : start + _JOBS_AT_ONCE]))[1:-1]
        file.write(f"{',' * bool(start)}{listed}".encode())
        yield
    file.write(b"]}\n")
    file.seek(0)


def read_answer(status: int, stdout: bytes, stderr: bytes, jobs: int) -> Generator[None, None, Answer]:
    said = stderr.decode(errors="replace").strip()
    last_words = f" Its last words: {shorten(said.splitlines()[-1], 300)}" if said else ""
    if status < 0:
        raise Broken(f"was killed by signal {-status}.{last_words}")
    if status not in (ACCEPTED, CHANGED):
        raise Rejected(_tidy(said or stdout.decode(errors="replace")) or f"it exited with status {status}.")
    if status == CHANGED and TRACEBACK in said:  # Python ends with status 1, whatever it has printed
        raise Broken(f"crashed.{last_words}")
    if status == ACCEPTED:
        if stdout.strip():
            raise Broken("exited 0 but wrote to stdout. Changes need status 1, and messages go to stderr.")
        return Answer(_tidy(said), {}, {})
    if not stdout.strip():
        raise Broken(f"exited 1, which accepts with changes, but printed none.{last_words}")
    try:
        return (yield from _changes(json.loads(stdout), jobs))._replace(message=_tidy(said))
    except (ValueError, RecursionError) as error:
        raise Broken(f"printed something that is not JSON ({error}).{last_words}") from None
    except RoostError as error:
        raise Broken(f"asked for a change that cannot be made: {error}") from None


def _changes(printed: Any, jobs: int) -> Generator[None, None, Answer]:
    if not isinstance(printed, dict) or not printed.keys() <= {"set", "jobs"}:
        raise RoostError('its output must be an object with only "set" and "jobs".')
    for_each = {}
    for place, changes in _object(printed.get("jobs", {}), "jobs").items():
        if not (place.isdecimal() and int(place) < jobs):
            raise RoostError(f'"{shorten(place)}" in "jobs" is not a number from 0 to {jobs - 1}.')
        for_each[int(place)] = _attributes(_object(changes, place))
        yield
    return Answer("", _attributes(_object(printed.get("set", {}), "set")), for_each)


def _object(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RoostError(f'"{name}" must be an object.')
    return value


def _attributes(printed: dict[str, Any]) -> Ad:
    changes: Ad = {}
    for given, value in printed.items():
        name = checked_name(given)
        changes[name] = None if value is None else checked_value(name, _value(value))
    return changes


def _value(printed: Any) -> Value:
    if isinstance(printed, str) and printed.startswith("/Expr(") and printed.endswith(")/"):
        return parse(printed[6:-2])
    if isinstance(printed, list):
        return list(map(_value, printed))
    if isinstance(printed, dict):
        return {spelling(name): _value(item) for name, item in printed.items()}
    value: Value = printed
    return value


def _change(ad: Ad, changes: Ad) -> None:
    for name, value in changes.items():
        ad.pop(key_in(ad, name), None)
        if value is not None:
            ad[name] = value


def _json(value: Value) -> str:
    try:
        return _encode(value)
    except ValueError:  # JSON has no infinity
        return _encode(to_json(value))


def _tidy(message: str) -> str:
    lines = (shorten(line.expandtabs(), _LONGEST_MESSAGE) for line in message.strip().splitlines())
    text = "\n".join(lines)
    return text if len(text) <= _LONGEST_MESSAGE else text[: _LONGEST_MESSAGE - 1] + "…"
