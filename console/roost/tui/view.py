"""What every view has in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from textual.widget import Widget

from roost.pools.base import Pool
from roost.tui.reloader import Reloader
from roostd.errors import PoolUnavailable, RoostError
from roostd.query import Table

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp

_TYPE_AHEAD_SECONDS = 0.4


class Part(Widget):
    """A widget that knows the console it is in."""

    if TYPE_CHECKING:

        @property
        def app(self) -> ConsoleApp: ...  # type: ignore[override]

    @property
    def pool(self) -> Pool:
        return self.app.pool


class View(Part):
    """Fills the screen between the two bars. Only the view that is showing reads the pool."""

    DEFAULT_CSS = "View { width: 1fr; height: 1fr; }"

    tables: ClassVar[frozenset[Table]] = frozenset()  # `load` runs when one of these changes
    every: ClassVar[float | None] = None  # and at least this often, in seconds
    needs_pool: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self._reloader = Reloader(self, self.load, self.load_failed)

    async def load(self) -> None:
        """Read the pool and show it. Never runs twice at once; a `RoostError` is shown to the user."""

    def load_failed(self, error: RoostError) -> None:
        if isinstance(error, PoolUnavailable):
            self.app.link.report(error)
        else:
            self.app.notify(str(error), severity="error")

    def reload(self, *, urgent: bool = True) -> None:
        if not (self.needs_pool and self.app.link.outage):  # the link reloads when the pool is back
            self._reloader.request(urgent=urgent)

    def reload_first(self) -> None:
        """Reload, and keep the next key back for a moment, as it is meant for what will then be showing."""
        self.reload()
        self.app.keyboard.wait_until(self._reloader.fresh, _TYPE_AHEAD_SECONDS)

    def enter(self) -> None:
        """The view has come to the front: put the focus where it belongs."""
        self.screen.set_focus(next((each for each in self.query("*") if _takes_focus(each)), None))

    def reveal(self, subject: str) -> None:
        """Show one thing, as in `:queue 12.3` or `:machines node2`."""

    def back(self) -> bool:
        """Undo one step inside the view, such as a filter. If there is none, False: Esc leaves the view."""
        return False

    @property
    def narrowed(self) -> bool:
        """Whether `back` has something to undo."""
        return False

    def suits(self, action: str) -> bool:
        """Whether an action deserves room in the footer just now."""
        return True

    def tick(self) -> None:
        """A second has passed."""

    def restyle(self) -> None:
        """The theme changed. Only a view that keeps colours of its own has anything to do."""


def _takes_focus(widget: Widget) -> bool:
    return widget.focusable and all(node.display for node in widget.ancestors_with_self)
