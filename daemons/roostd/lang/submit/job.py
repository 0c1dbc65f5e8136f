"""What a rule sees of the job that it is helping to make."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeVar

from roostd.errors import SourceError
from roostd.lang import classad
from roostd.lang.classad import Ad, Value
from roostd.lang.macros.evaluation import integer_of, truth_of
from roostd.lang.macros.lines import trailing_comment
from roostd.lang.macros.table import Line, Macro, Notice, shorten
from roostd.lang.macros.varying import Text, Varying
from roostd.lang.nodes import NODE_PLACEHOLDER
from roostd.lang.submit.commands import CUSTOM_PREFIX
from roostd.lang.submit.reader import SubmitReader
from roostd.lang.submit.slips import closest

PROCESS = 0  # where a job's number stands in its row

_QUOTES_MATTER = ("arguments", "environment", CUSTOM_PREFIX)
_PASSWORD = r"(://[^/:@\s]*:)(?!\d+/)[^\s,]{0,500}@"
_Choice = TypeVar("_Choice")


class Submission:
    """What all the jobs of one expansion have in common."""

    def __init__(self, reader: SubmitReader, *, check_files: bool) -> None:
        self.cwd = reader.folder
        self.environ = reader.scope.environ
        self.warnings = reader.warnings
        self.macros = reader.macros
        self.imported: dict[tuple[str, ...], str] = {}  # the latest result of `getenv`
        self.check_files = check_files
        self.written: set[int] = set()  # hashes of the paths that jobs write
        self._checked: set[tuple[str, str]] = set()

    def is_unchecked(self, kind: str, path: str) -> bool:
        """True the first time it is asked, so that jobs which share a file or folder look at it once."""
        if (kind, path) in self._checked:
            return False
        if len(self._checked) > 10_000:
            self._checked.clear()
        self._checked.add((kind, path))
        return True


class Job:
    """Stands for each job of one `queue` statement in turn.

    A rule reads commands with `get` and writes to `ad`. If it read none that varies, it is not run again.
    """

    def __init__(
        self,
        submission: Submission,
        queue: Line,
        count: int,
        macros: Mapping[str, Macro],
        texts: Mapping[str, Text],
    ) -> None:
        self.submission = submission
        self.queue = queue
        self.count = count
        self.macros = macros
        self.varying = {command: text for command, text in texts.items() if isinstance(text, Varying)}
        self.values = {command: text for command, text in texts.items() if isinstance(text, str)}
        self.numbered = {command for command, text in self.varying.items() if PROCESS in text.parts}
        self.number = 0
        self.ad: Ad = {}
        self.varied = False

    def get(self, command: str) -> str:
        """The expanded value, which is empty if the command is not set."""
        if command in self.varying:
            self.varied = True
        return self.values.get(command, "")

    def word(self, command: str) -> str:
        return self.get(command).strip()

    def unquoted(self, command: str) -> str:
        text = self.word(command)
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text

    @property
    def folder(self) -> str:
        """Where the job's relative paths start from."""
        return _absolute(self.submission.cwd, self.get("initialdir"))

    def boolean(self, command: str) -> bool | None:
        text = self.word(command)
        truth = truth_of(text) if text else None
        if text and truth is None:
            raise self.error(command, "is neither true nor false.")
        return truth

    def integer(self, command: str) -> int | None:
        text = self.word(command)
        number = integer_of(text) if text else None
        if text and number is None:
            raise self.error(command, "is not a whole number.")
        return number

    def choice(self, command: str, choices: Mapping[str, _Choice]) -> _Choice:
        """What `choices` has for the command's word, in any letter case."""
        word = self.word(command).lower()
        for name, value in choices.items():
            if name.lower() == word:
                return value
        similar = closest(word, choices)
        fix = f"Did you mean {similar}?" if similar else f"Write one of: {', '.join(choices)}."
        raise self.error(command, f"is not one of the choices. {fix}")

    def expression(self, command: str, fix: str = "") -> Value:
        text = self.word(command)
        if text[:1] == '"' == text[-1] and text.count('"') == 2 and "\\" not in text:
            return text[1:-1]
        try:
            return classad.parse(text)
        except classad.ExprError as error:
            raise self.error(command, fix or f"is not an expression. {error}") from None

    def error(self, command: str, problem: str) -> SourceError:
        """Reads `name = "value" problem`, unless a comment in the value is the likelier cause."""
        if comment := trailing_comment(self._shown(command)):
            problem = f"cannot be used: {comment}"
        return SourceError(*self._notice(command, problem))

    def warn(self, command: str, cause: str, problem: str | Callable[[], str]) -> None:
        warnings = self.submission.warnings
        if warnings.is_new(cause, command):
            warnings.add(cause, command, self._notice(command, problem() if callable(problem) else problem))

    def _shown(self, command: str) -> str:
        return re.sub(_PASSWORD, r"\1***@", self.get(command).replace(NODE_PLACEHOLDER, "$(Node)"))

    def _notice(self, command: str, problem: str) -> Notice:
        macro = self.macros[command]
        name = "+" + macro.name[len(CUSTOM_PREFIX) :] if command.startswith(CUSTOM_PREFIX) else macro.name
        value = shorten(self._shown(command).strip())
        if command.startswith(_QUOTES_MATTER) or set(value) & set("\"'\u201c"):
            shown = f"`{name} = {value}`"
        else:
            shown = f"{name} = {value}" if value.replace(".", "").isalnum() else f'{name} = "{value}"'
        which = f"job {self.number}: " if self.varied and self.count > 1 else ""
        return macro.value.notice(f"{which}{shown} {problem}")


Rule = Callable[[Job], None]


@lru_cache(maxsize=64)
def _absolute(cwd: str, folder: str) -> str:
    return absolute(cwd, folder)


def absolute(folder: str, path: str) -> str:
    """Tidies the path, except where a `..` follows a link and so leads elsewhere than it seems to."""
    joined = os.path.join(folder, path)
    tidied = os.path.normpath(joined)
    if ".." in path and os.path.realpath(joined) != os.path.realpath(tidied):
        return os.path.realpath(joined)
    return tidied
