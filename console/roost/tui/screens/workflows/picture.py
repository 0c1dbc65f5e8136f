"""All that it takes to draw one run of a workflow."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from rich.text import Text

from roost.tui.drawing import SIGNS
from roost.tui.screens.workflows.layout import Layout
from roost.tui.view import View
from roost.workflows.tracking import HELD, RUNNING, SUSPENDED, TROUBLES, Tracker
from roostd.dagman.progress import State
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId

# The job's state whose style each node's state takes, and its own sign if it needs one.
_LOOKS: dict[str, tuple[str, str]] = {
    State.DONE.value: ("completed", ""),
    RUNNING: ("running", ""),
    State.PRE.value: ("transferring", "◐"),
    State.POST.value: ("transferring", "◑"),
    State.QUEUED.value: ("idle", ""),
    State.READY.value: ("idle", "◌"),
    HELD: ("held", ""),
    SUSPENDED: ("suspended", ""),
    State.FAILED.value: ("failed", ""),
    State.FUTILE.value: ("removed", ""),
    State.STOPPED.value: ("suspended", ""),
    State.WAITING.value: ("unexpanded", ""),
}


def marked(state: str, text: str) -> Text:
    look, sign = _LOOKS[state]
    return Text(f"{sign or SIGNS[f'jobs.{look}']} {text}", f"jobs.{look}")


class Picture(NamedTuple):
    tracker: Tracker
    layout: Layout

    def legend(self, width: int) -> Text:
        """The count of nodes in each state. Where room is short, the signs stand for the words."""
        counts = {state: count for state in _LOOKS if (count := self.tracker.counts[state])}
        full = Text("  ").join(marked(state, f"{count:,} {state.lower()}") for state, count in counts.items())
        brief = Text("  ").join(marked(state, f"{count:,}") for state, count in counts.items())
        return full if full.cell_len <= width else brief

    def most_telling(self) -> int:
        """The first node that is in trouble, or else that is under way."""
        states = self.tracker.states
        for state in (*TROUBLES, SUSPENDED, RUNNING, State.PRE, State.POST, State.QUEUED):
            if self.tracker.counts[state]:
                return states.index(state)
        return next(item for item in self.layout.columns[0] if item < self.layout.nodes)


class Subject:
    """A run whose picture is made in the background, since that of a huge workflow takes seconds."""

    def __init__(self, view: View, job: JobId) -> None:
        self.job = job
        self._app = view.app
        self._made: Picture | RoostError | None = None
        self._app.run_worker(self._make())

    @property
    def has_failed(self) -> bool:
        return isinstance(self._made, RoostError)

    async def picture(self) -> Picture | None:
        """Up to date. None until it has been made, when the view in front is reloaded."""
        if isinstance(made := self._made, PoolUnavailable):
            self._made = None
            self._app.run_worker(self._make())
        if isinstance(made, RoostError):
            raise made
        if made:
            await made.tracker.refresh()
        return made

    async def _make(self) -> None:
        try:
            tracker = await Tracker.open(self._app.pool, self.job)
            self._made = Picture(tracker, await asyncio.to_thread(Layout, tracker.workflow))
        except RoostError as error:
            self._made = error
        if self._app.view and not isinstance(self._made, PoolUnavailable):
            self._app.view.reload()
