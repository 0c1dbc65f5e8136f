"""`if`, `elif`, `else` and `endif`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from enum import Enum, auto

from roostd.lang.macros.evaluation import truth_of
from roostd.lang.macros.expander import Expander
from roostd.lang.macros.lines import without_comment
from roostd.lang.macros.syntax import NAME
from roostd.lang.macros.table import Line, Notice, shorten

LANGUAGE_VERSION = (25, 7, 2)  # the HTCondor release whose languages Roost reads, for `if version`
MAX_IF_DEPTH = 64

_KEYWORD = re.compile(r"(if|elif|else|endif)(?![\w.])(?!\s*[=:])\s*(.*)", re.I)
_DEFINED = r"(?is)defined(?:\s+(.*))?"
_VERSION = r"(?i)version\s*([<>=!]=|[<>=]|)\s*([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})"
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}
_LETTERS = {"t": True, "f": False, "": False}


class _Branch(Enum):
    WAITING = auto()  # no condition has held so far
    TAKEN = auto()
    PASSED = auto()  # an earlier branch was taken, or the whole block is being skipped


class Conditionals:
    """Follows the `if` blocks of one file."""

    def __init__(
        self, expand: Callable[[Line], str], expander: Callable[[], Expander], notices: list[Notice]
    ) -> None:
        self._notices = notices
        self._expand = expand
        self._expander = expander
        self._open: list[tuple[Line, _Branch, bool]] = []  # the `if`, its state, and whether `else` was seen

    @property
    def active(self) -> bool:
        return not self._open or self._open[-1][1] is _Branch.TAKEN

    def follow(self, line: Line) -> bool:
        """Takes the line if it belongs to an `if` block's frame, and says whether it did."""
        found = _KEYWORD.fullmatch(line.text)
        if found is None:
            return False
        keyword = found[1].lower()
        condition = line._replace(text=without_comment(found[2]))
        if keyword == "if":
            if len(self._open) >= MAX_IF_DEPTH:
                raise line.error(f"`if` blocks are nested more than {MAX_IF_DEPTH} deep.")
            self._open.append((line, self._test(condition) if self.active else _Branch.PASSED, False))
            return True
        if not self._open:
            raise line.error(f"`{keyword}` has no `if` before it.")
        if keyword in ("else", "endif") and condition.text:
            fix = (
                "Write `elif`." if condition.text.lower().startswith("if ") else "Give it a line of its own."
            )
            self._notices.append(line.notice(f"what follows `{keyword}` is ignored. {fix}"))
        start, branch, has_else = self._open.pop()
        if keyword == "endif":
            return True
        if has_else:
            problem = f"`{keyword}` comes after the `else` of the `if` on line {start.line}."
            raise line.error(f"{problem} For `else if`, write `elif`.")
        if branch is not _Branch.WAITING:
            branch = _Branch.PASSED
        else:
            branch = _Branch.TAKEN if keyword == "else" else self._test(condition)
        self._open.append((start, branch, keyword == "else"))
        return True

    def finish(self) -> None:
        if self._open:
            raise self._open[-1][0].error("this `if` has no `endif`. Add one where the block ends.")

    def _test(self, condition: Line) -> _Branch:
        if not condition.text:
            raise condition.error("a condition is missing, as in `if defined NAME`.")
        text = self._expand(condition)
        truth = _holds(text.removeprefix("!").strip(), self._expander())
        if truth is None:
            raise condition.error(
                f"`{shorten(text)}` is neither true nor false. "
                'Write `if defined NAME`, `if $(N) > 3` or, for text, `if "$(NAME)" == "word"`.'
            )
        if text.startswith("!"):
            # In an expression, `!` binds to the first term alone.
            whole = truth_of(text) if "&&" in text or "||" in text else None
            truth = not truth if whole is None else whole
        return _Branch.TAKEN if truth else _Branch.WAITING


def _holds(text: str, expander: Expander) -> bool | None:
    if defined := re.fullmatch(_DEFINED, text):
        return _is_defined(defined[1] or "", expander)
    if version := re.fullmatch(_VERSION, text):
        wanted = tuple(map(int, version[2].split(".")))
        return bool(_COMPARISONS.get(version[1], operator.eq)(LANGUAGE_VERSION[: len(wanted)], wanted))
    letter = _LETTERS.get(text.lower())
    return truth_of(text) if letter is None else letter


def _is_defined(name: str, expander: Expander) -> bool | None:
    if name.lower().startswith("use "):
        return False
    if "&&" in name or "||" in name:
        return None
    if not NAME.fullmatch(name) or name[:1].isdigit() or name.lower() in ("true", "false", "yes", "no"):
        return True  # `defined $(NAME)`, and the macro holds something that is not itself a name
    macro = expander.resolve(name)
    return bool(macro.text if macro else expander.value(name))
