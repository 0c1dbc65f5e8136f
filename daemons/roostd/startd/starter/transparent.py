"""The run of an unmodified program that CRIU can freeze: `universe = standard`."""

from __future__ import annotations

import time
from typing import Any

from roostd.errors import RoostError
from roostd.freezer.cell import Cell
from roostd.freezer.walls import SANDBOX
from roostd.jobs import HoldCode
from roostd.shell.files import remove_tree
from roostd.startd.starter.launch import Paths, Trouble, environment, launch
from roostd.startd.starter.run import LONGEST_SAMPLE, Stopped
from roostd.startd.starter.saving import SavingRun
from roostd.startd.starter.tree import Tree
from roostd.wire.framing import Message
from roostd.wire.runs import Result


class CellTree(Tree):
    """The job's processes are the keeper's to collect, and the keeper is ours."""

    def __init__(self, cell: Cell) -> None:
        super().__init__(cell.keeper)
        self.cell = cell
        self.is_held = False  # for a dump, whether or not the job is suspended

    def everyone(self) -> list[int]:
        return [] if self.cell.is_busy else self.cell.members()

    def reap(self) -> bool:
        anybody = super().reap()
        self.cell.poll()
        if self.cell.wait_status is not None:
            self.wait_status = self.cell.wait_status
        return anybody

    def sample(self) -> None:
        if not self.cell.is_busy:
            super().sample()

    def resume(self) -> None:
        if not self.is_held:
            super().resume()

    def end(self) -> None:
        self.cell.close()
        super().end()


class TransparentRun(SavingRun):
    KIND = "transparent"

    def __init__(self, *place: Any, criu: str, **orders: Any) -> None:
        super().__init__(*place, **orders)
        self._criu, self._work = criu, f"{self._scratch}.cell"
        self._cell_tree: CellTree | None = None

    def _run(self) -> Result:
        if not self._criu:
            raise Stopped("the machine can no longer checkpoint")
        cell = Cell(self._criu, self._work, self._scratch, self._turn)
        try:
            self._restore(cell) if self._resumes else self._start(cell)
        except BaseException:
            CellTree(cell).end()
            raise
        tree = self._cell_tree = CellTree(cell)
        self._begin(tree)
        self._let_go(tree)
        self._watch(tree)
        ended_first = cell.wait_status is not None and self._may_save
        return self._leave() if self._vacating and not ended_first else self._finish(tree)

    def _start(self, cell: Cell) -> None:
        self._receive()
        paths = Paths(
            *(
                SANDBOX + path.removeprefix(self._scratch) if self._holds(path) else path
                for path in self._paths
            )
        )
        variables = environment(self._job, self._share, SANDBOX, SANDBOX, self._path)

        def start() -> Message:
            try:
                return {"pid": launch(self._job, paths, variables, SANDBOX, append=True)}
            except Trouble as trouble:
                return {"trouble": str(trouble), "code": trouble.code, "subcode": trouble.subcode}
            except ValueError as error:  # a NUL in an argument or variable
                return {"error": str(error)}

        if "trouble" in (answer := cell.start(start)):
            raise Trouble(answer["trouble"], HoldCode(answer["code"]), answer["subcode"])

    def _holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self._scratch}/")

    def _restore(self, cell: Cell) -> None:
        assert self._sandbox
        with self._resuming():
            notes = self._unpack(cell.sections)
            self._sandbox.take_as_received(notes["untouched"])
            cell.restore(notes["frozen"])
        self._paths = self._sandbox.paths
        self._variables = environment(self._job, self._share, self._scratch, self._scratch, self._path)

    def _turn(self, *awaited: int, patience: float = LONGEST_SAMPLE) -> None:
        news = self._cell_tree.cell.news() if self._cell_tree else ()
        super()._turn(*awaited, *news, patience=patience)
        if self._cell_tree:
            self._cell_tree.cell.poll()

    def _attend(self) -> None:
        tree = self._cell_tree
        assert tree
        if not self._is_wanted:
            super()._attend()
            return
        self._is_wanted, is_last = False, self._vacating
        with self._saving():
            self._save(tree)
        if is_last:
            tree.end()

    def _save(self, tree: CellTree) -> None:
        assert self._sandbox
        tree.is_held, taken = True, time.time()
        try:
            notes = {"frozen": tree.cell.dump(), "untouched": self._sandbox.untouched()}
            with self._new_image(notes, taken) as image:
                tree.cell.pack(image, then=lambda: self._let_go(tree))
        except (OSError, RoostError):
            self._let_go(tree)
            raise

    def _let_go(self, tree: CellTree) -> None:
        tree.is_held = self._vacating and self._may_save
        if not self._suspended:
            tree.resume()

    def _ask_to_leave(self, tree: Tree, signal: int, checkpoint: bool) -> None:
        assert isinstance(tree, CellTree)
        self._may_save = self._is_wanted = checkpoint
        if checkpoint:
            tree.is_held = True
            tree.suspend()
        elif tree.is_held:
            raise Stopped("it was killed")
        else:
            super()._ask_to_leave(tree, signal, checkpoint)

    def _clear_away(self) -> None:
        super()._clear_away()
        remove_tree(self._work)
