"""Text that differs from job to job. All that is the same for every job has been expanded already."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from roostd.errors import RoostError
from roostd.lang.units import MB, format_size

MAX_VALUE_LENGTH = MB
MAX_STEPS = 1000  # per-job references and function calls behind one value

Row: TypeAlias = Sequence[Any]  # one job's values of the variables, such as its number and its item
Part: TypeAlias = "str | int | Callable[[Row], str]"  # fixed text, a position in the row, or a computation


class Varying:
    __slots__ = ("_calls", "_format", "parts", "steps")

    def __init__(self, parts: Sequence[Part], steps: int = 1) -> None:
        if steps > MAX_STEPS:
            raise RoostError(f"this value uses per-job macros more than {MAX_STEPS:,} times.")
        self.parts = parts
        self.steps = steps
        self._calls = [part for part in parts if callable(part)]
        # The results of the calls come first among the format's arguments, and the row after them.
        numbers = iter(range(len(self._calls)))
        fields = []
        for part in parts:
            if isinstance(part, str):
                fields.append(part.replace("{", "{{").replace("}", "}}"))
            else:
                fields.append(f"{{{next(numbers) if callable(part) else len(self._calls) + part}}}")
        self._format = "".join(fields).format

    def render(self, row: Row) -> str:
        values = [*(call(row) for call in self._calls), *row] if self._calls else row
        text = self._format(*values)
        if len(text) > MAX_VALUE_LENGTH:
            raise too_long()
        return text


Text: TypeAlias = "str | Varying"


def render(text: Text, row: Row) -> str:
    return text if isinstance(text, str) else text.render(row)


def join(texts: Iterable[Text]) -> Text:
    parts: list[Part] = []
    steps = 0
    for text in texts:
        if isinstance(text, str):
            parts.append(text)
        else:
            parts += text.parts
            steps += text.steps
            if steps > MAX_STEPS:
                break
    fixed = [part for part in parts if isinstance(part, str)]
    if sum(map(len, fixed)) > MAX_VALUE_LENGTH:
        raise too_long()
    return Varying([part for part in parts if part != ""], steps) if steps else "".join(fixed)


def too_long() -> RoostError:
    return RoostError(f"this value grows past the limit of {format_size(MAX_VALUE_LENGTH)}.")
