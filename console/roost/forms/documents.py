"""Opening a submit file in the form, and saving the form as one.

A line moves into a field only if the jobs come out the same. All else stays under "Other lines".
"""

from __future__ import annotations

import itertools
import os
import re
import time
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from roost.files import replacing
from roost.forms.escapes import HELPERS, as_received
from roost.forms.fields import FIELDS, Kind, Typed
from roost.forms.form import Form, expanded
from roost.forms.placeholders import PLACEHOLDER, QUOTED, RENAMED, macros_defined
from roost.forms.shell import join_words
from roost.forms.values import list_values
from roost.forms.writer import QUEUE, SWEEP_COMMENT
from roostd.errors import RoostError, SourceError
from roostd.lang import submit
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad
from roostd.lang.text import MAX_FILE_BYTES, read_text
from roostd.lang.units import KB, format_size

_COMPARED_JOBS = 2000
_MOST_OTHER_TEXT = 256 * KB
_SIMPLE_QUEUE = re.compile(
    r"\s*queue\s*([0-9]*)\s*(?:([A-Za-z]\w*)\s+(in|matching)\s+\(?([^()]*)\)?\s*)?", re.I
)
_COPIES = re.compile(r"\s*queue\s*([0-9]*)", re.I)
_UNIQUE = re.compile(r"[\w-]+-\$\(Cluster\)-\$\(SUBMIT_TIME\)")
_BUILT_IN = {"process": "{job}", "procid": "{job}", "cluster": "{cluster}", "clusterid": "{cluster}"}
_CHARACTERS = {"": "", "dollar": "$"} | {name: character for name, (character, _) in HELPERS.items()}


class _Move(NamedTuple):
    """Lines of the file, and what the fields would hold in their place."""

    lines: Set[int]
    typed: Typed


class _Jobs(NamedTuple):
    total: int
    first: list[Ad]


def open_file(path: Path) -> tuple[Form, dict[str, str]]:
    """The form starts from the file's folder, as if the file were submitted from there."""
    text, form = read_text(path), Form(path.parent)
    body = text
    for _, definition in HELPERS.values():
        body = f"\n{body}".replace(f"\n{definition}\n", "\n", 1)[1:]
    typed = _choose_moves(form, text, body.split("\n"))
    if len(typed["other"]) > _MOST_OTHER_TEXT:
        limit = format_size(_MOST_OTHER_TEXT)
        raise SourceError(f"the form holds {limit} of lines at most. Use `roost submit`.", str(path))
    return form, typed


def save_file(form: Form, typed: Typed, path: Path) -> None:
    """The file makes the same jobs when submitted from its own folder."""
    text = form.submit_file(typed).text
    if path.parent.resolve() != form.base.resolve():
        now = time.time()
        folder = os.path.join(form.base, os.path.expanduser(typed.get("folder", "").strip()))
        moved = Form(path.parent).submit_file({**typed, "folder": os.path.normpath(folder)}).text
        if _jobs(moved, path.parent, now) != _jobs(text, form.base, now):
            raise RoostError(f"Other lines names files from {form.base}. Save it in that folder.")
        text = moved
    data = text.encode(errors="surrogateescape")
    if len(data) > MAX_FILE_BYTES:
        raise RoostError(f"A submit file can hold {format_size(MAX_FILE_BYTES)}. Make the sweep smaller.")
    try:
        with replacing(path, path.stat().st_mode & 0o777 if path.exists() else 0o644) as file:
            file.write(data)
    except OSError as error:
        raise RoostError(f"Cannot write {path}: {error.strerror}.") from None


def _choose_moves(form: Form, text: str, lines: list[str]) -> dict[str, str]:
    now = time.time()
    original = _jobs(text, form.base, now)

    def keeps_the_jobs(moves: list[_Move]) -> bool:
        try:
            written = form.submit_file(_fill(lines, moves)).text
        except RoostError:
            return False
        if written == text:
            return True
        # Jobs past those compared are safe only if no move touches what varies between them.
        if original is None or (original.total > _COMPARED_JOBS and any(map(_depends_on_items, moves))):
            return False
        return _jobs(written, form.base, now) == original

    moves = list(_moves(lines, form.base))
    if keeps_the_jobs(moves):
        return _fill(lines, moves)
    kept: list[_Move] = []
    for move in moves:
        if keeps_the_jobs([*kept, move]):
            kept.append(move)
    return _fill(lines, kept)


def _depends_on_items(move: _Move) -> bool:
    names = {name for text in move.typed.values() for _, name in PLACEHOLDER.findall(text)}
    return bool(move.typed.get("sweep") or names - {"job", "cluster", "unique"})


def _fill(lines: list[str], moves: list[_Move]) -> dict[str, str]:
    typed = dict.fromkeys(FIELDS, "")
    moved: set[int] = set()
    for move in moves:
        typed |= move.typed
        moved |= move.lines
    typed["other"] = "\n".join(line for index, line in enumerate(lines) if index not in moved).strip()
    return typed


def _jobs(text: str, folder: Path, now: float) -> _Jobs | None:
    try:
        description = submit.parse(
            text, definitions=[f"SUBMIT_TIME={now:.0f}"], cwd=folder, run_programs=False
        )
        first = list(itertools.islice(expanded(description, check_files=False), _COMPARED_JOBS))
    except RoostError:
        return None
    return _Jobs(description.count, list(map(_tidied, first)))


def _tidied(job: Ad) -> Ad:
    """A relative program is left as it is: in an image, `sim` is on the PATH and `./sim` is not."""
    paths = {name: str(job.get(name)) for name in ("Cmd", "Iwd", "UserLog")}
    return job | {name: os.path.normpath(path) for name, path in paths.items() if os.path.isabs(path)}


def _moves(lines: list[str], base: Path) -> Iterator[_Move]:
    queue = next((index for index, line in enumerate(lines) if QUEUE.match(line)), len(lines))
    settings = _settings(lines[:queue])
    names = macros_defined("\n".join(lines[: queue + 1]))
    for field in FIELDS.values():
        if field.sets in settings:
            index, value = settings[field.sets]
            text = _words(value, names) if field.kind is Kind.ENVIRONMENT else _as_typed(value, names)
            own = {index}
            universe_index, universe = settings.get("universe", (index, ""))
            if field.kind is Kind.NODES and universe.lower() == "parallel" and text != field.example:
                own.add(universe_index)  # the field writes that line too
            yield _Move(own, {field.key: text})
    for command in settings.keys() & {"docker_image", "container_image"}:
        index, image = settings[command]
        yield _Move({index}, {"image": _as_typed(image, names)})
    if "executable" in settings:
        index, program = settings["executable"]
        start = str(base) if "initialdir" in settings else "."
        command = join_words([os.path.join(start, _as_typed(program, names).removeprefix("./"))])
        arguments_index, arguments = settings.get("arguments", (index, ""))
        yield _Move({index, arguments_index}, {"command": f"{command} {_words(arguments, names)}".strip()})
    if queue < len(lines):
        yield from _queue_move(lines, queue, settings)


def _settings(lines: list[str]) -> dict[str, tuple[int, str]]:
    """What is set once, on one line, and outside any `if`."""
    found: dict[str, list[tuple[int, str] | None]] = {}
    depth, continued = 0, False
    for index, line in enumerate(map(str.strip, lines)):
        depth += bool(re.match(r"if\s", line, re.I)) - bool(re.match(r"endif\b", line, re.I))
        if setting := re.fullmatch(r"(\w+)\s*=\s*(.*)", line):
            movable = not (depth or continued or line.endswith("\\"))
            found.setdefault(setting[1].lower(), []).append((index, setting[2]) if movable else None)
        continued = line.endswith("\\")
    return {name: first for name, (first, *more) in found.items() if first and not more}


def _queue_move(lines: list[str], queue: int, settings: dict[str, tuple[int, str]]) -> Iterator[_Move]:
    statement, rest = "\n".join(lines[queue:]), set(range(queue, len(lines)))
    if queue and lines[queue - 1].startswith(SWEEP_COMMENT) and (copies := _COPIES.match(statement)):
        sweep = lines[queue - 1].removeprefix(SWEEP_COMMENT)
        swept = {name.lower() for name in re.findall(r"(\w+)\s*=", sweep)}
        constants = {index for name, (index, _) in settings.items() if _variable(name) in swept}
        constants -= {settings[field.sets][0] for field in FIELDS.values() if field.sets in settings}
        if statement.rstrip().endswith("\n)") or "\n" not in statement.strip():
            yield _Move(rest | constants | {queue - 1}, {"sweep": sweep, "copies": copies[1]})
    elif simple := _SIMPLE_QUEUE.fullmatch(statement):
        count, name, keyword, items = simple.groups("")
        values = re.findall(r"[^\s,]+", items)
        listed = list_values(values) if keyword.lower() == "in" else ", ".join(values)
        yield _Move(rest, {"sweep": name and f"{name} = {listed}", "copies": count})


def _words(value: str, names: Set[str]) -> str:
    if len(value) > 1 and value[0] == value[-1] == '"':
        try:
            words = split_arguments(value[1:-1].replace('""', '"'))
        except RoostError:
            words = [value]
    else:
        words = value.replace('\\"', '"').split()
    return join_words(_as_typed(word, names) for word in words)


def _as_typed(value: str, names: Set[str]) -> str:
    def field_spelling(found: re.Match[str]) -> str:
        name = found[1].lower()
        if name in names:
            return f"{{{_variable(found[1])}}}"
        return (_BUILT_IN | _CHARACTERS).get(name, found[0])

    text = re.sub(r"(?<!\$)\$\((\w*)\)", field_spelling, _UNIQUE.sub("{unique}", value))
    return as_received(text)


def _variable(macro: str) -> str:
    return macro.removeprefix(RENAMED).removesuffix(QUOTED)
