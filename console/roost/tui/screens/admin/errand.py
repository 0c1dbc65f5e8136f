"""A list whose rows take a visit to every host, so they are read on request and then kept."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text

from roost import display
from roost.tui.list_view import ListView
from roost.tui.rows import LocalSource, Source
from roostd.errors import RoostError
from roostd.lang.classad import Ad


class ErrandView(ListView):
    needs_pool = False
    searched: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self._rows: list[Ad] = []
        self._doing = self._failure = ""
        super().__init__()

    def make_source(self) -> Source:
        async def rows() -> list[Ad]:
            return self._rows

        return LocalSource(rows, self.searched)

    def when_idle(self) -> Text:
        """What an empty list says, unless it is being read or could not be."""
        raise NotImplementedError

    def when_empty(self) -> Text:
        if self._doing:
            return Text(self._doing, "muted")
        return Text(display.safe(self._failure), "warning") if self._failure else self.when_idle()

    def counted(self) -> str:
        return self._doing or super().counted()

    def send(self, doing: str, errand: Callable[[], Awaitable[list[Ad]]]) -> None:
        """What the errand brings becomes the rows."""
        if self._doing:
            raise RoostError(f"Wait for the end of this: {self._doing}")
        self._doing = doing
        self.reload()
        self.run_worker(self._await(errand))

    async def _await(self, errand: Callable[[], Awaitable[list[Ad]]]) -> None:
        try:
            self._rows, self._failure = await errand(), ""
        except RoostError as error:
            self._failure = str(error)
            if self._rows:
                self.app.notify(self._failure, severity="error")
        self._doing = ""
        self.reload()

    @property
    def is_busy(self) -> bool:
        return bool(self._doing)
