"""Reads a DAG file, with all that it includes and splices, into one workflow."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from roostd.errors import SourceError
from roostd.lang.dag import declarations, settings
from roostd.lang.dag.graph import Foreign, Inline, Kind, Link, Workflow
from roostd.lang.dag.statements import FOREIGN, Statement, Words, statements
from roostd.lang.macros.table import Line, shorten
from roostd.lang.submit.slips import closest
from roostd.lang.text import read_text, tidy

MAX_NESTING = 32  # of INCLUDE and SPLICE together
MAX_FILES = 100_000  # a file counts each time that it is included or spliced
MAX_NODES = 1_000_000
MAX_SIZE = 20_000_000  # statements, ends of links, and what ALL_NODES gives each node

# From a path, which starts from the workflow's folder, to the file's text. Raises `SourceError`.
Loader = Callable[[str], str]


def files_in(folder: str) -> Loader:
    return lambda path: read_text(os.path.join(folder, path))


def read(file: str, load: Loader) -> Workflow:
    reader = _Reader(load)
    reader.read(_Scope("", ""), file, None)
    workflow = reader.workflow
    if not workflow.nodes:
        raise SourceError("there is no node in this file. Add a line `JOB NAME FILE`.", file)
    workflow.in_order()
    used = {node.category for node in workflow.nodes}
    for category, line in reader.limited.items():
        if category not in used:
            workflow.warnings.append(line.notice(f"no node is in the category {shorten(category)}."))
    return workflow


@dataclass
class _Scope:
    """The names that one file, with those that it includes, can use."""

    prefix: str
    folder: str
    nodes: dict[str, int] = field(default_factory=dict)
    files: list[int] = field(default_factory=list)  # the number of each of those nodes' file
    opened: int = 0  # the last file that had been opened at the statement at hand
    splices: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)  # first and last nodes
    descriptions: dict[str, Inline] = field(default_factory=dict)
    lines: dict[str, Line] = field(default_factory=dict)  # that gave each name of a node or splice


class _Reader:
    def __init__(self, load: Loader) -> None:
        self.workflow = Workflow()
        self.limited: dict[str, Line] = {}
        self._load = load
        self._parsed: dict[str, list[Statement]] = {}
        self._open: list[str] = []
        self._files = self._size = 0
        self._told: set[str] = set()

    def read(self, scope: _Scope, file: str, cause: Line | None) -> None:
        """As in DAGMan, a node may be used above the line that makes it."""
        later = []
        for statement, number in self._statements(scope, file, cause):
            if not self._declare(scope, statement, number):
                later.append((statement, self._files))
        for place in scope.nodes.values():
            node = self.workflow.nodes[place]
            if isinstance(node.work, str) and node.kind is not Kind.SUBDAG:
                node.work = scope.descriptions.get(node.work, node.work)
        for statement, opened in later:
            scope.opened = opened
            self._apply(scope, statement)

    def _statements(self, scope: _Scope, file: str, cause: Line | None) -> Iterator[tuple[Statement, int]]:
        """Each with the number of its file, in the order of opening."""
        path = os.path.join(scope.folder, file)
        if cause:
            self._check_nesting(path, cause)
        if path not in self._parsed:
            self._parsed[path] = list(statements(self._text(path, cause), path))
        self._open.append(os.path.normpath(path))
        number = self._files
        for statement in self._parsed[path]:
            self._grow(1, statement)
            if statement.keyword == "INCLUDE":
                yield from self._statements(scope, declarations.included(statement), statement.line)
            else:
                yield statement, number
        self._open.pop()

    def _check_nesting(self, path: str, cause: Line) -> None:
        self._files += 1
        if os.path.normpath(path) in self._open:
            raise cause.error(f"{shorten(path)} is being read already, so this would never end.")
        if len(self._open) > MAX_NESTING:
            raise cause.error(f"files are included or spliced more than {MAX_NESTING} deep.")
        if self._files > MAX_FILES:
            raise cause.error(f"more than {MAX_FILES:,} files are included or spliced.")

    def _text(self, path: str, cause: Line | None) -> str:
        try:
            return tidy(self._load(path), path)
        except SourceError as error:
            if cause is None or error.line:
                raise SourceError(error.message, path, error.line) from None
            raise cause.error(f"{shorten(path)}: {error.message}") from None

    def _grow(self, amount: int, statement: Statement) -> None:
        self._size += amount
        if self._size > MAX_SIZE:
            raise statement.line.error(
                f"the workflow is over the limit of {MAX_SIZE:,} lines, dependencies and settings. "
                "Split it up with SUBDAG EXTERNAL."
            )

    # What gives a name

    def _declare(self, scope: _Scope, statement: Statement, file: int) -> bool:
        if statement.keyword in declarations.KINDS:
            scope.files.append(file)
            self._add_node(scope, statement)
        elif statement.keyword == "SPLICE":
            self._splice(scope, statement)
        elif statement.keyword == "SUBMIT-DESCRIPTION":
            words = Words(statement)
            name = words.take("the name")
            if statement.body is None:
                raise words.error("the description is missing")
            words.finish()
            if name in scope.descriptions:
                raise statement.error(f"there is a description called {shorten(name)} already.")
            scope.descriptions[name] = statement.body
        else:
            return False
        return True

    def _add_node(self, scope: _Scope, statement: Statement) -> None:
        workflow = self.workflow
        node = declarations.node_of(
            statement, lambda path, line: self._text(os.path.join(scope.folder, path), line)
        )
        self._claim(scope, node.name, statement)
        if (place := len(workflow.nodes)) >= MAX_NODES:
            raise statement.line.error(
                f"the workflow is over the limit of {MAX_NODES:,} nodes. Split it up with SUBDAG EXTERNAL."
            )
        if node.kind is Kind.FINAL:
            if scope.prefix or workflow.final is not None or node.done:
                raise statement.error("a workflow has one FINAL node, which is not in a splice, nor DONE.")
            workflow.final = place
        elif node.kind is Kind.SERVICE:
            self._foreign(statement.keyword, statement, None)
        if isinstance(node.work, Inline):
            scope.descriptions.setdefault(node.name, node.work)
        scope.nodes[node.name] = place
        if scope.prefix:
            node.name = scope.prefix + node.name
            node.folder = os.path.join(scope.folder, node.folder) if node.folder else scope.folder
        workflow.places[node.name] = place
        workflow.nodes.append(node)

    def _splice(self, scope: _Scope, statement: Statement) -> None:
        name, file, folder = declarations.splice_of(statement)
        self._claim(scope, name, statement)
        nodes = self.workflow.nodes
        start, folder = len(nodes), os.path.join(scope.folder, folder) if folder else scope.folder
        self.read(_Scope(f"{scope.prefix}{name}+", folder), file, statement.line)
        if not (spliced := range(start, len(nodes))):
            raise statement.error(f"there is no node in {shorten(file)}.")
        scope.splices[name] = (
            [place for place in spliced if not nodes[place].inputs],
            [place for place in spliced if not nodes[place].outputs],
        )

    def _claim(self, scope: _Scope, name: str, statement: Statement) -> None:
        if earlier := scope.lines.get(name):
            place = f"{earlier.source}:{earlier.line}"
            raise statement.error(f"the name {shorten(name)} was given already, at {place}. Choose another.")
        scope.lines[name] = statement.line

    # What uses one

    def _apply(self, scope: _Scope, statement: Statement) -> None:
        keyword, words = statement.keyword, Words(statement)
        if keyword == "PARENT":
            self._link(scope, statement, words)
        elif keyword == "MAXJOBS":
            category = settings.category(words, scope.prefix)
            self.workflow.limits[category] = words.number("the limit", 1)
            self.limited[category] = statement.line
            words.finish()
        elif keyword == "REJECT":
            raise statement.line.error("REJECT marks this file as one that must not run.")
        elif keyword in FOREIGN:
            self._foreign(keyword, statement, FOREIGN[keyword])
        else:
            self._set(scope, statement, settings.READERS[keyword](statement, words, scope.prefix))
            if keyword == "SCRIPT" and settings.is_hold_script(statement):
                self._foreign("SCRIPT HOLD", statement, "nothing is run when a job is held")

    def _set(self, scope: _Scope, statement: Statement, setting: settings.Setting) -> None:
        nodes = self.workflow.nodes
        if setting.target.upper() == declarations.ALL_NODES:
            self._grow(len(scope.nodes) * setting.size, statement)
            for place, file in zip(scope.nodes.values(), scope.files, strict=True):
                # To DAGMan, the nodes of a file that is included further down are not there yet.
                if file <= scope.opened and nodes[place].kind not in (Kind.FINAL, Kind.SERVICE):
                    setting.apply(nodes[place])
            return
        if setting.target in scope.splices:
            raise statement.error(
                f"{shorten(setting.target)} is a splice, and only PARENT and CHILD can name one. "
                "Move this line into its file, or make it a SUBDAG EXTERNAL."
            )
        node = nodes[self._place(scope, setting.target, statement)]
        if node.kind is Kind.FINAL and statement.keyword not in ("VARS", "SCRIPT", "PRE_SKIP"):
            raise statement.error(f"the FINAL node cannot have {statement.keyword}.")
        self._grow(setting.size, statement)
        setting.apply(node)

    def _link(self, scope: _Scope, statement: Statement, words: Words) -> None:
        names = words.rest()
        cut = next((place for place, name in enumerate(names) if name.upper() == "CHILD"), 0)
        if not 0 < cut < len(names) - 1:
            raise words.error("a parent, the word CHILD or a child is missing")
        parents = self._ends(scope, names[:cut], statement, last=True)
        children = self._ends(scope, names[cut + 1 :], statement, last=False)
        nodes, links = self.workflow.nodes, self.workflow.links
        for parent in parents:
            nodes[parent].outputs.append(len(links))
        for child in children:
            nodes[child].inputs.append(len(links))
        links.append(Link(parents, children, statement.line))

    def _ends(self, scope: _Scope, names: list[str], statement: Statement, last: bool) -> tuple[int, ...]:
        """A splice stands for its last nodes as a parent, and for its first as a child."""
        places: list[int] = []
        for name in dict.fromkeys(names):
            if name in scope.splices:
                places += scope.splices[name][last]
            else:
                places.append(self._place(scope, name, statement))
                if places[-1] == self.workflow.final:
                    raise statement.error("the FINAL node runs last of all, so it has no parent or child.")
        self._grow(len(places), statement)
        return tuple(places)

    def _place(self, scope: _Scope, name: str, statement: Statement) -> int:
        if (place := scope.nodes.get(name)) is not None:
            return place
        similar = closest(name, scope.lines)
        fix = f"Did you mean {similar}?" if similar else f"Add a line `JOB {shorten(name, 40)} FILE`."
        if "," in name:
            fix = "Only spaces separate names."
        raise statement.error(f"there is no node {shorten(name, 40)}. {fix}")

    def _foreign(self, what: str, statement: Statement, loss: str | None) -> None:
        if what not in self._told:
            self._told.add(what)
            message = f"is not honoured: {loss}." if loss else "needs DAGMan. Use an HTCondor pool."
            self.workflow.foreign.append(Foreign(statement.line.notice(f"{what} {message}"), loss is None))
