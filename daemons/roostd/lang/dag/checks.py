"""Looks at the files that a workflow names, so that a slip shows before anything runs."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Mapping
from itertools import islice

from roostd import mover
from roostd.errors import SourceError
from roostd.lang.dag import scripts
from roostd.lang.dag.descriptions import USUAL_MACROS, describe, transfer_arguments, transfer_description
from roostd.lang.dag.graph import Inline, Kind, Node, Script, Transfer, Workflow
from roostd.lang.dag.reader import MAX_NESTING, files_in, read
from roostd.lang.macros.table import Line, Notice, shorten
from roostd.lang.submit import ProgramNeeded
from roostd.lang.submit.slips import Warnings

# Reading a description takes about a millisecond, so of a huge workflow only some are read.
DESCRIPTIONS_READ, REPEATS_READ, JOBS_READ = 2000, 200, 100
_MADE_LATER = "If an earlier node makes it, submit with --allow-missing."


class Checker:
    """Raises `SourceError` for a fault, and gathers warnings. What an earlier step may make is only those."""

    def __init__(self, environ: Mapping[str, str], *, allow_missing: bool, for_dagman: bool) -> None:
        self._environ, self._allow_missing, self._for_dagman = environ, allow_missing, for_dagman
        self._warnings = Warnings()
        self._found: set[str] = set()
        self._scripts: set[str] = set()
        self._read: set[object] = set()
        self._repeats = 0
        self._open: list[tuple[str, str]] = []  # the sub-workflows being checked, each with its folder
        self._checked: set[tuple[str, str]] = set()

    @property
    def warnings(self) -> list[Notice]:
        return self._warnings.notices

    def check(self, workflow: Workflow, folder: str, *, begins: bool = True) -> None:
        """With `begins`, nothing runs before this workflow's first nodes."""
        for notice in workflow.warnings:
            self._warn(notice)
        for notice, is_essential in () if self._for_dagman else workflow.foreign:
            if is_essential:
                raise SourceError(*notice)
            self._warn(notice)
        for node in workflow.nodes:
            if not node.done:
                is_first = begins and not (node.inputs or node.pre or node.kind is Kind.FINAL)
                self._check_node(node, folder, is_first)

    def _check_node(self, node: Node, folder: str, is_first: bool) -> None:
        if node.folder and not os.path.isdir(os.path.join(folder, node.folder)):
            self._missing(node.line, f"there is no folder {shorten(node.folder)}.")
            return
        for script in filter(None, (node.pre, node.post)):
            self._check_script(script, node, folder)
        if node.noop:
            return
        if isinstance(work := node.work, Transfer):
            self._check_transfer(work, node, folder, is_first)
        elif isinstance(work, str) and not self._exists(folder, node, work):
            is_made = node.pre is not None or (node.kind is Kind.SUBDAG and not is_first)
            self._missing_file(node.line, node, folder, work, is_made=is_made)
        elif isinstance(work, str) and node.kind is Kind.SUBDAG:
            self._check_subworkflow(work, node, folder, is_first)
        elif self._is_worth_reading(node, folder):
            self._check_description(work, node, folder, is_first)

    def _exists(self, folder: str, node: Node, file: str) -> bool:
        path = os.path.join(folder, node.folder, file)
        if path not in self._found and os.path.isfile(path):
            self._found.add(path)
        return path in self._found

    def _check_script(self, script: Script, node: Node, folder: str) -> None:
        program = script.words[0]
        if (path := os.path.join(folder, node.folder, program)) in self._scripts:
            return
        shown = _shown(node, program)
        if not self._exists(folder, node, program):
            hint = " PATH is not searched." * ("/" not in program)
            self._missing_file(script.line, node, folder, program, hint)
            return
        self._scripts.add(path)
        if not os.access(path, os.X_OK):
            raise script.line.error(f"{shown} has no execute bit. Run `chmod +x {shown}`.")
        if problem := scripts.flaw(path, shown):
            raise script.line.error(problem)
        if problem := scripts.missing_interpreter(path, shown):  # a remote pool's host may have it
            self._warn(script.line.notice(problem))

    def _check_transfer(self, transfer: Transfer, node: Node, folder: str, is_first: bool) -> None:
        try:
            source, _ = (None if "$" in place else mover.locate(place) for place in transfer[:2])
            if transfer.checksum and "$" not in transfer.checksum:
                mover.Checksum.parse(transfer.checksum)
        except mover.MoveError as error:
            raise node.line.error(str(error)) from None
        if isinstance(source, mover.Local) and not self._exists(folder, node, source.path):
            if os.path.isdir(os.path.join(folder, node.folder, source.path)):
                problem = "is a folder, and a DATA node moves one file. Pack it with tar in an earlier step."
                raise node.line.error(f"{_shown(node, source.path)} {problem}")
            if is_first:
                self._missing_file(node.line, node, folder, source.path)
        if "$" in "".join(transfer[:3]) and self._is_worth_reading(node, folder):
            self._check_macros(transfer, node, folder)

    def _check_macros(self, transfer: Transfer, node: Node, folder: str) -> None:
        """The description is not the user's, so what is said of it is said of the DATA line."""
        work = Inline(transfer_description("/bin/sh", transfer_arguments(transfer, ())), node.line.source, 0)
        try:
            description = describe(node, work, folder, USUAL_MACROS, self._environ, run_programs=False)
            next(description.expand(1, check_files=False)[1], None)
        except SourceError as error:
            raise node.line.error(error.message) from None
        for notice in description.warnings:
            self._warn(node.line.notice(notice.message))

    def _check_subworkflow(self, file: str, node: Node, folder: str, is_first: bool) -> None:
        folder = os.path.realpath(os.path.join(folder, node.folder))
        key = (os.path.realpath(os.path.join(folder, file)), folder)
        if key in self._open or len(self._open) >= MAX_NESTING:
            raise node.line.error(f"{_shown(node, file)} runs itself, or is over {MAX_NESTING} deep.")
        if key in self._checked:
            self._warn(node.line.notice(f"another node runs {_shown(node, file)} too. Never both at once."))
            return
        self._checked.add(key)
        self._open.append(key)
        try:
            self.check(read(file, files_in(folder)), folder, begins=is_first)
        except SourceError as error:
            placed = SourceError(error.message, os.path.join(node.folder, error.source), error.line)
            if node.pre is None:
                raise placed from None
            self._warn(Notice(placed.message, placed.source, placed.line))
        finally:
            self._open.pop()

    def _is_worth_reading(self, node: Node, folder: str) -> bool:
        if (key := (folder, node.folder, node.work)) in self._read:
            self._repeats += 1
            return self._repeats <= REPEATS_READ
        self._read.add(key)
        return len(self._read) <= DESCRIPTIONS_READ

    def _check_description(self, work: str | Inline, node: Node, folder: str, is_first: bool) -> None:
        look_at_files = is_first and not self._allow_missing
        try:
            description = describe(node, work, folder, USUAL_MACROS, self._environ, run_programs=False)
            if self._for_dagman:
                description.ignore("not honoured", "standard", "container", "url")
            shared, jobs = description.expand(1, check_files=look_at_files)
            first = shared | next(jobs, {})
            deque(islice(jobs, JOBS_READ), maxlen=0)
        except ProgramNeeded:
            return
        except SourceError as error:
            message = f"node {shorten(node.name)}: {error.message}"
            # A PRE script may write the file anew, and an earlier node may make a list that it reads.
            if node.pre or (not look_at_files and "no such file" in error.message.lower()):
                self._warn(Notice(message, error.source, error.line))
                return
            raise SourceError(message, error.source, error.line) from None
        for notice in description.warnings:
            self._warn(notice)
        program = str(first.get("Cmd"))
        if (
            first.get("TransferExecutable") is not False
            and "$$(" not in program
            and not os.path.exists(program)
        ):
            problem = f"there is no program {shorten(program)} yet. Its node fails unless a step makes it."
            self._warn(description.notice("executable", problem))

    def _missing_file(
        self, line: Line, node: Node, folder: str, file: str, hint: str = "", is_made: bool = False
    ) -> None:
        if os.path.isdir(os.path.join(folder, node.folder, file)):
            raise line.error(f"{_shown(node, file)} is a folder, and a file is needed here.")
        self._missing(line, f"there is no file {_shown(node, file)}.{hint}", is_made)

    def _missing(self, line: Line, problem: str, is_made: bool = False) -> None:
        if not (is_made or self._allow_missing):
            raise line.error(f"{problem} {_MADE_LATER}")
        self._warn(line.notice(f"{problem} The node fails unless an earlier step makes it."))

    def _warn(self, notice: Notice) -> None:
        self._warnings.add(notice.source, str(notice.line), notice)


def _shown(node: Node, file: str) -> str:
    return shorten(os.path.join(node.folder, file))
