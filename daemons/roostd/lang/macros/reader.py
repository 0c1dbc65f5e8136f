"""Reads the statements that both languages have: definitions, `if`, `include`, `error` and `warning`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

from roostd.errors import RoostError, SourceError
from roostd.lang.macros.conditions import Conditionals
from roostd.lang.macros.expander import Expander, Scope
from roostd.lang.macros.lines import BLANKS, Statements, without_comment
from roostd.lang.macros.programs import ProgramNeeded, output_of
from roostd.lang.macros.syntax import Call, Reference, escape, parse, unparse
from roostd.lang.macros.table import Line, Macro, Macros, Notice, shorten
from roostd.lang.macros.varying import MAX_VALUE_LENGTH, too_long
from roostd.lang.text import read_text
from roostd.lang.units import MB, format_size

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 1000
MAX_COPIED_LENGTH = 256 * MB  # by all the includes and the macros that add to themselves

_DEFINITION = re.compile(r"([^\s\u200b=:@]+?)[\s\u200b]*(=|@=|:|\+=)(.*)", re.S)
_NAME = re.compile(r"[A-Za-z0-9_./]+")
_DIRECTIVE = re.compile(r"@?(include|use|error|warning)(?:\s([^:=]*))?:(.*)", re.I)
_INCLUDE_OPTIONS = r"(?i)(ifexists?)?\s*(?:(command|output)(?:\s+into\s+(\S+))?)?"


class Reader:
    """Fills `macros` from files. A language adds its own statements by overriding `statement`."""

    def __init__(self, macros: Macros, scope: Scope, folder: str = "", *, run_programs: bool = True) -> None:
        self.macros = macros
        self.scope = scope
        self.folder = folder
        self.notices: list[Notice] = []
        self._run_programs = run_programs
        self._including: list[str] = []
        self._includes = 0
        self._copied = 0

    def statements(self, text: str, source: str) -> Statements:
        return Statements(text, source)

    def read(self, text: str, source: str) -> None:
        lines = self.statements(text, source)
        conditionals = Conditionals(self.expand_now, self.expander, self.notices)
        for line in lines:
            if conditionals.follow(line):
                continue
            definition = _DEFINITION.match(line.text)
            body = None
            if definition and definition[2] == "@=":
                body = _heredoc(line, definition[3].strip(), lines)
            if not conditionals.active:
                continue
            if directive := _DIRECTIVE.fullmatch(line.text):
                keyword, options, rest = directive.groups("")
                self._direct(keyword.lower(), options.strip(), line._replace(text=rest.strip(BLANKS)))
            elif not self.statement(line, lines):
                if definition is None:
                    raise line.error(self.explain(line.text))
                name, operator, text = definition.groups()
                self._assign(line, name, operator, text.lstrip(BLANKS) if body is None else body)
        conditionals.finish()

    def statement(self, line: Line, following: Statements) -> bool:
        """Takes a statement of the language's own, and says whether it did."""
        return False

    def explain(self, text: str) -> str:
        """What is wrong with a line that is no statement."""
        first, _, rest = text.partition(" ")
        if first.lower() == "include":
            return f"a colon is missing. Write `include : {shorten(rest.strip())}`."
        if _NAME.fullmatch(first.lstrip("+")) and rest and not set(rest) & set("=<>&|"):
            fix = f"Write `{first} = {shorten(rest.strip())}`, or start a comment with #."
        else:
            fix = "If it goes on from the line before, end that line with \\. A comment starts with #."
        return f"`{shorten(text)}` is not of the form `name = value`. {fix}"

    def expander(self, on_undefined: Callable[[str, Line], None] | None = None) -> Expander:
        return Expander(self.scope._replace(on_undefined=on_undefined))

    def expand_now(self, line: Line) -> str:
        """Expands an `if` or an `include`, which cannot wait until the file has been read."""
        return self.expander().expand(line).strip()

    def define(self, name: str, value: Line) -> None:
        if "$" in name:
            name = self.expander().expand(value._replace(text=name))
        if not _NAME.fullmatch(name):
            raise value.error(f"`{shorten(name)}` cannot be a name. Use letters, digits, `_` and `.`.")
        text = value.text
        if len(text) > MAX_VALUE_LENGTH:
            raise value.error(str(too_long()))
        if "$" in text and name.lower() in text.lower():
            text = self._with_earlier_value(name, value)
        self.macros.define(Macro(name, text, value.source, value.line))

    def include(self, target: Line, *, is_command: bool = False) -> None:
        """Reads the file, or the output of the command, that `target` holds."""
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise target.error(f"more than {MAX_INCLUDES:,} files are included.")
        name = target.text
        # Once is allowed, since an `if` may keep a file from including itself again.
        if self._including.count(name) > 1:
            raise target.error(f"{name} includes itself, in a loop.")
        if len(self._including) >= MAX_INCLUDE_DEPTH:
            raise target.error(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep.")
        text = self.run(target) if is_command else self.read_file(target)
        self._count_copy(len(text), target)
        self._including.append(name)
        self.read(text, name)
        self._including.pop()

    def run(self, command: Line) -> str:
        self.require_programs(command)
        return output_of(command, self.folder, self.scope.environ)

    def require_programs(self, command: Line) -> None:
        if not self._run_programs:
            raise ProgramNeeded(
                f"`{shorten(command.text)}` is run only at submit.", command.source, command.line
            )

    def read_file(self, target: Line) -> str:
        """The text of a file that a statement names. A fault is laid at that statement."""
        try:
            return read_text(os.path.join(self.folder, target.text))
        except SourceError as error:
            raise target.error(f"{shorten(target.text, 300)}: {error.message}") from None

    def _assign(self, line: Line, name: str, operator: str, text: str) -> None:
        if operator == "+=":
            raise line.error(f"there is no `+=`. Write `{name} = $({name}) {shorten(text)}`.")
        self.define(name, line._replace(text=text))

    def _direct(self, keyword: str, options: str, rest: Line) -> None:
        if keyword == "use":
            raise rest.error(
                f"`use {options} : {shorten(rest.text)}` names one of HTCondor's templates, which Roost does "
                "not have. Write out the settings that it stands for."
            )
        if keyword == "include":
            self._include(options, rest._replace(text=without_comment(rest.text)))
            return
        message = self.expander().expand(rest)
        if keyword == "error":
            raise rest.error(f"error : {message}")
        self.notices.append(rest.notice(message))

    def _include(self, options: str, target: Line) -> None:
        found = re.fullmatch(_INCLUDE_OPTIONS, options)
        if found is None:
            raise target.error("write `include : FILE`, `include ifexist : FILE` or `include command : CMD`.")
        optional, command, cache = found.groups("")
        name = self.expand_now(target)
        is_command = bool(command) or name.endswith("|")
        if cache and self._exists(cache := self.expand_now(target._replace(text=cache))):
            name, is_command = cache, False
        if not is_command and not (name and self._exists(name)):
            if optional:
                return
            beside = os.path.join(os.path.dirname(target.source), name)
            name = beside if self._exists(beside) else name
        if not name:
            raise target.error("the file to include is missing.")
        self.include(target._replace(text=name.removesuffix("|").strip()), is_command=is_command)

    def _exists(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    def _with_earlier_value(self, name: str, value: Line) -> str:
        """`X = $(X) more` means the value that X has so far, though all other macros are expanded late."""
        key = name.lower()
        earlier = self.scope.find(key)
        length = 0

        def replace(node: Reference | Call) -> str | None:
            nonlocal length
            subject = node.name if isinstance(node, Reference) else node.arguments[0]
            if len(subject) != 1 or not isinstance(subject[0], str) or subject[0].lower() != key:
                return None
            if isinstance(node, Call):
                if node.function == "ENV":
                    return None
                text = escape(self.expander().expand(value._replace(text=unparse((node,), lambda _: None))))
            else:
                text = (earlier and earlier.text) or unparse(node.default or (), replace)
            length += len(text)
            if length > MAX_VALUE_LENGTH:
                raise too_long()
            return text

        try:
            text = unparse(parse(value.text), replace)
        except SourceError:
            raise
        except RoostError as error:
            raise value.error(str(error)) from None
        self._count_copy(length, value)
        return text

    def _count_copy(self, length: int, line: Line) -> None:
        self._copied += length
        if self._copied > MAX_COPIED_LENGTH:
            raise line.error(f"includes and macros come to more than {format_size(MAX_COPIED_LENGTH)}.")


def _heredoc(start: Line, tag: str, lines: Iterator[Line]) -> str:
    body: list[str] = []
    length = 0
    for line in lines:
        if without_comment(line.text) == f"@{tag}":
            return "\n".join(body)
        body.append(line.text)
        length += len(line.text) + 1
        if length > MAX_VALUE_LENGTH:
            raise start.error(f"{too_long()} Is its last line, `@{tag}`, missing?")
    raise start.error(f"this value never ends. Add a line `@{tag}` after it.")
