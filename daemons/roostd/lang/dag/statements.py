"""Cuts a DAG file into statements, and a statement into words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.dag.graph import Inline
from roostd.lang.macros.lines import Statements, trailing_comment
from roostd.lang.macros.table import Line, shorten
from roostd.lang.submit.slips import closest

# How each statement is written, for its error messages.
FORMS = {
    "JOB": "JOB NAME FILE [DIR FOLDER] [NOOP] [DONE]",
    "FINAL": "FINAL NAME FILE [DIR FOLDER] [NOOP]",
    "SUBDAG": "SUBDAG EXTERNAL NAME FILE [DIR FOLDER] [NOOP] [DONE]",
    "DATA": "DATA NAME SOURCE DESTINATION [CHECKSUM sha256:HEX] [RETRIES N] [DIR FOLDER] [NOOP] [DONE]",
    "SPLICE": "SPLICE NAME FILE [DIR FOLDER]",
    "INCLUDE": "INCLUDE FILE",
    "SUBMIT-DESCRIPTION": "SUBMIT-DESCRIPTION NAME {",
    "PARENT": "PARENT NODE… CHILD NODE…",
    "VARS": 'VARS NODE [PREPEND|APPEND] name="value"…',
    "SCRIPT": "SCRIPT [DEFER CODE SECONDS] [DEBUG FILE STDOUT|STDERR|ALL] PRE|POST NODE PROGRAM [ARGUMENT…]",
    "PRE_SKIP": "PRE_SKIP NODE CODE",
    "RETRY": "RETRY NODE N [UNLESS-EXIT CODE]",
    "ABORT-DAG-ON": "ABORT-DAG-ON NODE CODE [RETURN CODE]",
    "PRIORITY": "PRIORITY NODE N",
    "CATEGORY": "CATEGORY NODE NAME",
    "MAXJOBS": "MAXJOBS CATEGORY N",
    "DONE": "DONE NODE",
    "SERVICE": "SERVICE NAME FILE [DIR FOLDER] [NOOP]",
    "PROVISIONER": "PROVISIONER NAME FILE [DIR FOLDER]",
    "REJECT": "REJECT",
}
# DAGMan's other statements, and what is lost without each. None: the workflow would not be the same.
FOREIGN = {
    "CONFIG": "DAGMan's settings are not read. `roost dag submit --help` lists the limits that can be set",
    "DOT": "no file is drawn. The console's Workflows view draws the graph",
    "NODE_STATUS_FILE": "that file is not written. `roost dag status --json` gives each node's state",
    "JOBSTATE_LOG": "that file is not written. `roost dag status --json` gives each node's state",
    "SAVE_POINT_FILE": "no save point is written",
    "SET_JOB_ATTR": "the attribute is not set",
    "ENV": "scripts and `getenv` have the environment of `roost dag submit`, and nothing else",
    "CONNECT": None,
    "PIN_IN": None,
    "PIN_OUT": None,
}
_SPELLINGS = {
    **{keyword.replace("-", "_"): keyword for keyword in FORMS},
    **{keyword: keyword for keyword in (*FORMS, *FOREIGN)},
    "NODE": "JOB",
}
_DESCRIBING = ("JOB", "FINAL", "SERVICE", "PROVISIONER", "SUBMIT-DESCRIPTION")
_OPENING = re.compile(r"(\S+\s+\S+)\s+(?:\{|@=(\S+))(\s.*)?")
_ONE_LINE = re.compile(r"\S+\s+\S+\s+\{\s*(?:[\w.+]+\s*=|\}$)")
_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')
_NUMBER = re.compile(r"[-+]?[0-9]{1,10}")
LARGEST = 2**31 - 1


class Statement(NamedTuple):
    keyword: str
    line: Line
    body: Inline | None = None

    def error(self, problem: str) -> SourceError:
        return self.line.error(trailing_comment(self.line.text) or problem)


def statements(text: str, source: str) -> Iterator[Statement]:
    lines = Statements(text, source)
    for line in lines:
        word = next(iter(line.text.split(None, 1)), "")
        keyword = _SPELLINGS.get(word.upper())
        if keyword is None:
            raise line.error(_not_a_statement(word, line.text))
        if keyword in _DESCRIBING and _ONE_LINE.match(line.text):
            raise line.error(
                "a description cannot begin on this line. End the line at `{`, put each command on a line "
                "of its own, and close with a line `}`."
            )
        if keyword in _DESCRIBING and (opening := _OPENING.fullmatch(line.text)):
            head, tag, before = opening.groups("")
            body, after = _body(line, f"@{tag}" if tag else "}", lines)
            yield Statement(keyword, line._replace(text=f"{head}{before} {after}"), body)
        else:
            yield Statement(keyword, line)


def _body(opening: Line, closing: str, lines: Statements) -> tuple[Inline, str]:
    """The description, with each line where it was, and what follows its closing mark."""
    pieces, number = list[str](), opening.line or 0
    for line in lines:
        if line.text.split()[:1] == [closing]:
            return Inline("".join(pieces), opening.source, opening.line or 0), line.text[len(closing) :]
        pieces += ["\n" * ((line.line or 0) - number - 1), line.text, "\n"]
        number = line.line or 0
    raise opening.error(f"this description has no end. Close it with a line `{shorten(closing)}`.")


def _not_a_statement(word: str, text: str) -> str:
    if re.match(r"[\w.+]+\s*=|(?i:queue)\b", text):
        return (
            f"`{shorten(text)}` belongs in a submit description. Put it in a node's file, or between "
            "`JOB NAME {` and `}`. For a whole submit file, use `roost submit`."
        )
    similar = closest(word, [*FORMS, *FOREIGN], cutoff=0.65)
    fix = f"Did you mean {similar}?" if similar else "Begin with JOB, PARENT, VARS or the like, or with #."
    return f"`{shorten(word, 40)}` is not a statement of a DAG file. {fix}"


class Words:
    """Those after a statement's keyword, taken from the left."""

    def __init__(self, statement: Statement, *, quotes: bool = False) -> None:
        self._statement = statement
        text = statement.line.text
        words = map("".join, _WORD.findall(text)) if quotes and '"' in text else text.split()
        self._left = list(words)[:0:-1]

    def __bool__(self) -> bool:
        return bool(self._left)

    def take(self, what: str) -> str:
        if not self._left:
            raise self.error(f"{what} is missing")
        return self._left.pop()

    def among(self, keywords: Collection[str]) -> str:
        """Takes the next word only if it is one of these."""
        return self._left.pop().upper() if self._left and self._left[-1].upper() in keywords else ""

    def number(self, what: str, least: int = -LARGEST, most: int = LARGEST) -> int:
        word = self.take(what)
        if not (_NUMBER.fullmatch(word) and least <= int(word) <= most):
            span = f" from {least} to {most}" if most < LARGEST else f", {least} or more" * (least > -LARGEST)
            raise self.error(f"{what} is a whole number{span}, and `{shorten(word, 40)}` is not")
        return int(word)

    def rest(self) -> list[str]:
        words, self._left = self._left[::-1], []
        return words

    def finish(self) -> None:
        if self._left:
            raise self.error(f"`{shorten(self._left[-1], 40)}` is out of place")

    def error(self, problem: str) -> SourceError:
        return self._statement.error(f"{problem}. Write `{FORMS[self._statement.keyword]}`.")
