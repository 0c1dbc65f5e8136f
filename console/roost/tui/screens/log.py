"""A log of any size. Only the stretch around the screen is ever read."""

from __future__ import annotations

import asyncio
import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence

from rich.text import Text
from textual.app import ComposeResult

from roost.display import safe
from roost.pools.base import CHUNK_BYTES, Chunk, Stream
from roost.tui.output import Line, screen_lines
from roost.tui.view import View
from roost.tui.widgets.canvas import Scroller
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId
from roostd.lang.units import KB, format_size

_STRETCH = 64 * KB
_POLL_SECONDS = 0.5


class _Pager(Scroller):
    def __init__(self, title: str, needs_more: Callable[[], None]) -> None:
        super().__init__(title)
        self.following = True
        self.position = 0  # the offset of the top line
        self.sought = ""
        self.status = ""
        self.message = "Reading…"  # shown while there are no lines
        self.chunk = Chunk(b"", 0, 0)
        self._held: list[Line] = []
        self._needs_more = needs_more

    def hold(self, chunk: Chunk, lines: list[Line]) -> None:
        self.chunk, self._held = chunk, lines
        self.redraw()

    @property
    def _at_end(self) -> bool:
        return self.chunk.offset + len(self.chunk.data) >= self.chunk.size

    def _top(self) -> int:
        last = max(0, len(self._held) - self.size.height)
        if self.following:
            return last
        return max(0, min(bisect_right(self._held, self.position, key=lambda line: line.offset) - 1, last))

    def draw(self, width: int, height: int) -> Sequence[Text]:
        shown = self._held[self._top() :][:height]
        if self.following and shown:
            self.position = shown[0].offset
        share = f"{100 * self.position // max(self.chunk.size, 1)}% of"
        notes = (self.status, f"{'following ·' if self.following else share} {format_size(self.chunk.size)}")
        self.subtitle(" · ".join(filter(None, notes)))
        lines = [Text(line.text) for line in shown]
        for line in lines if self.sought else ():
            line.highlight_words([self.sought], "lit", case_sensitive=False)
        return lines or self.wrapped(Text(safe(self.message), "muted"), width)

    def move(self, lines: int) -> None:
        if not self._held:
            return
        page, top = self.size.height, self._top() + lines
        self.following = lines == sys.maxsize or (
            lines > 0 and self._at_end and top >= len(self._held) - page
        )
        self.position = (
            0 if lines == -sys.maxsize else self._held[max(0, min(top, len(self._held) - 1))].offset
        )
        if (top < page and self.chunk.offset) or (top > len(self._held) - 2 * page and not self._at_end):
            self._needs_more()
        self.redraw()

    def on_resize(self) -> None:
        self._needs_more()


class LogView(View):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.pager = _Pager(title, self.reload_first)
        self._width = 0
        self._match = -1  # the offset of the latest one found
        self._searches = 0

    async def read(self, offset: int, limit: int) -> Chunk:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.pager

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        if self.pager.following and self.app.view is self:
            self.reload(urgent=False)

    async def load(self) -> None:
        pager = self.pager
        width = max(1, pager.size.width)
        if pager.following and pager.chunk.size and width == self._width and await self._is_unchanged():
            return
        start = -_STRETCH if pager.following else max(0, pager.position - _STRETCH // 2)
        chunk = await self.read(start, _STRETCH)
        if chunk.size and not chunk.data:  # the file was cut short
            chunk = await self.read(-_STRETCH, _STRETCH)
        pager.message, self._width = "Nothing has been written here yet.", width
        pager.hold(chunk, await asyncio.to_thread(screen_lines, chunk, width))

    async def _is_unchanged(self) -> bool:
        held = self.pager.chunk
        return (await self.read(-1, 1)).size == held.size == held.offset + len(held.data)

    def load_failed(self, error: RoostError) -> None:
        if isinstance(error, PoolUnavailable):
            super().load_failed(error)
        else:
            self.pager.message = str(error)
            self.pager.hold(Chunk(b"", 0, 0), [])

    def back(self) -> bool:
        searching = bool(self.pager.sought)
        self._seek("")
        return searching

    def suits(self, action: str) -> bool:
        return action != "next_match" or bool(self.pager.sought)

    def do_follow(self) -> None:
        self.pager.following = not self.pager.following
        self.pager.redraw()
        self.reload_first()

    def do_filter(self) -> None:
        def finished(typed: str | None) -> None:
            if typed is not None:
                self._seek(typed)
                self.app.attempt(self.do_next_match())

        self.app.prompt.open("/", "", lambda _: Text("text to find", "muted"), finished)

    def _seek(self, text: str) -> None:
        self._searches += 1
        self._match, self.pager.sought, self.pager.status = -1, text, ""
        self.pager.redraw()
        self.app.refresh_keys()

    async def do_next_match(self) -> None:
        """From the last match, or the top of the screen, to the end; then round from the start."""
        pager = self.pager
        if not pager.sought:
            return
        self._searches += 1
        search, start = self._searches, max(self._match + 1, 0 if self._match >= 0 else pager.position)
        found = await self._find(start, sys.maxsize, search)
        if found is None:
            found = await self._find(0, start, search)
        if search != self._searches:
            return
        pager.status = "not found" if found is None else ""
        if found is not None:
            self._match, pager.position, pager.following = found, found, False
            self.reload()
        pager.redraw()

    async def _find(self, start: int, end: int, search: int) -> int | None:
        needle = self.pager.sought.encode(errors="replace").lower()
        while start < end and search == self._searches and self.is_attached:
            chunk = await self.read(start, CHUNK_BYTES)
            if (at := chunk.data.lower().find(needle)) >= 0:
                return start + at
            if start + len(chunk.data) >= chunk.size or len(chunk.data) < len(needle):
                break
            start += len(chunk.data) - len(needle) + 1
            self.pager.status = f"searching {100 * start // chunk.size}%"
            self.pager.redraw()
        return None


class DaemonLogView(LogView):
    def __init__(self, daemon: str) -> None:
        super().__init__(f"Log · {safe(daemon)}")
        self._daemon = daemon

    async def read(self, offset: int, limit: int) -> Chunk:
        return await self.pool.daemon_log(self._daemon, offset, limit)


class JobLogView(LogView):
    def __init__(self, job: JobId) -> None:
        self._job = job
        self._stream: Stream = "stdout"
        super().__init__(f"Job {job} · stdout")

    async def read(self, offset: int, limit: int) -> Chunk:
        return await self.pool.output(self._job, self._stream, offset, limit)

    def do_stream(self) -> None:
        self._stream = "stderr" if self._stream == "stdout" else "stdout"
        self.pager.title(f"Job {self._job} · {self._stream}")
        self.pager.following, self.pager.message = True, "Reading…"
        self.pager.hold(Chunk(b"", 0, 0), [])
        self._seek("")
        self.reload_first()
