"""The items of a `queue` statement: where they come from, and how a row is cut into values."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence

from roostd.lang.macros.syntax import escape
from roostd.lang.macros.table import Line, Notice, shorten
from roostd.lang.submit.slips import Warnings

_UNIT_SEPARATOR = "\x1f"  # lets a program write values that hold commas and spaces
_FIELD = r"([^, \t]*)[, \t]?[ \t]*"
_CLASSES = {
    "digit": "0-9",
    "xdigit": "0-9A-Fa-f",
    "lower": "a-z",
    "upper": "A-Z",
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "space": " \t",
}

Splitter = Callable[[str], Sequence[str]]


def splitter(width: int, *, table: bool) -> Splitter:
    """Cuts a row into `width` values, of which the last takes the rest. A table is cut only at commas."""
    if width == 1:
        return lambda row: (row,)
    match = re.compile(_FIELD * (width - 1) + "(.*)", re.S).match
    missing = [""] * width

    def split(row: str) -> Sequence[str]:
        if _UNIT_SEPARATOR in row:
            fields = row.split(_UNIT_SEPARATOR)
        elif table:
            fields = row.split(",", width - 1)
        else:
            found = match(row)
            assert found
            return found.groups()
        return [field.strip(" \t") for field in (fields + missing)[:width]]

    return split


def words(text: str, most: int = -1) -> list[str]:
    return text.replace(",", " ").split(maxsplit=most)


def matching(patterns: Iterable[str], kind: str, folder: str, line: Line, warnings: Warnings) -> list[str]:
    """The `files`, `dirs` or `any` that match, each once. A folder's name ends in a slash."""
    import glob

    found: dict[str, None] = {}
    for pattern in patterns:
        names = []
        for name in glob.iglob(_for_python(pattern), root_dir=folder):
            is_folder = os.path.isdir(os.path.join(folder, name))
            if kind != ("files" if is_folder else "dirs"):
                names.append(escape(name.rstrip("/") + "/" if is_folder else name))
        if not names:
            what = {"files": "file", "dirs": "folder"}.get(kind, "file or folder")
            warnings.add("no match", pattern, line.notice(f"no {what} matches {shorten(pattern)}."))
        found.update(dict.fromkeys(sorted(names)))
    return list(found)


def _for_python(pattern: str) -> str:
    """A pattern of the C library's, which HTCondor uses, in the spelling of Python's `glob`."""

    def respell(found: re.Match[str]) -> str:
        escaped, negated, members = found.groups("")
        if escaped:
            return f"[{escaped}]" if escaped in "*?[" else escaped
        members = re.sub(r"\[:(\w+):]", lambda named: _CLASSES.get(named[1], named[0]), members)
        return f"[{negated and '!'}{members}]"

    return re.sub(r"\\(.)|\[([!^]?)(]?(?:\[:\w+:]|[^][])*)]", respell, pattern)


def check_rows(
    rows: Iterable[str],
    names: Sequence[str],
    split: Splitter,
    locate: Callable[[str], Line],
    warnings: Warnings,
) -> None:
    """Warns of rows that are cut otherwise than their writer will have meant."""
    header = [name.lower() for name in names]
    subject = ",".join(header)
    for number, row in enumerate(rows):
        fields = split(row)
        if number == 0 and _is_header(row, header):
            cause = "looks like a header, and makes a job. Write `from [1:]` to skip it."
        elif row[0] == "#":
            cause = "makes a job: a list in a file of its own has no comments."
        else:
            cause = _miscut(row, fields) if len(fields) > 1 and _UNIT_SEPARATOR not in row else ""
        if cause and warnings.is_new(cause, subject):
            values = ", ".join(
                f"{name} = `{shorten(field, 30)}`" for name, field in zip(names, fields, strict=True)
            )
            gives = f" It gives {values}." if len(fields) > 1 else ""
            place = locate(row)
            warnings.add(
                cause, subject, Notice(f"`{shorten(row, 60)}` {cause}{gives}", place.source, place.line)
            )


def _is_header(row: str, names: list[str]) -> bool:
    """Excel's `sep=,` line is one too."""
    return words(row.lower().replace(";", ",").replace('"', "")) == names or row[:-1] == "sep="


def _miscut(row: str, fields: Sequence[str]) -> str:
    last = fields[-1]
    if ";" in fields[0] and row.count(";") == len(fields) - 1:
        return "is cut at commas and spaces, not at `;`. Save the list with commas."
    if not last:
        if not any(fields):
            return "has no values, and makes a job. Delete the row."
        if not row.endswith(","):
            return "has too few values."
    if '"' in fields[0] or ('"' in row and '"' in "".join(fields[1:-1])):
        return "has quotes, which stay in the values and do not group words. Remove them."
    if last.endswith(",") and row.count(",") == len(fields):
        return "ends in a comma, which stays in the last value. Remove it."
    if "," in last and row.count(",") == len(fields) - 1:
        return "is cut at a space as well as at commas. Write `from table(csv)` to cut only at commas."
    return ""
