"""The requests by which execute hosts put images into a store, and get them back."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from roostd.ckpt.images import Label
from roostd.ckpt.store import ImageStore, Limits, Upload
from roostd.errors import RoostError
from roostd.lang.units import MB
from roostd.settings import Settings
from roostd.shell.files import CHUNK_BYTES
from roostd.wire.framing import Message
from roostd.wire.link import Handler, Link, by_name


class _Arrival(NamedTuple):
    upload: Upload
    writer: (
        ThreadPoolExecutor  # one thread, so that a slow disk stalls nobody else and chunks keep their order
    )


class ImageService:
    """A link carries one image at a time. If it closes first, nothing of that image stays."""

    def __init__(self, folder: Path, settings: Settings, on_change: Callable[[], None]) -> None:
        self.store = ImageStore(folder, _limits(settings))
        self._on_change = on_change
        self._arrivals: dict[Link, _Arrival] = {}

    def requests(self) -> dict[str, Handler]:
        return by_name(self.begin_image, self.write_image, self.end_image, self.read_image)

    def configure(self, settings: Settings) -> None:
        self.store.limits = _limits(settings)
        self._on_change()

    def begin_image(self, link: Link, label: Label, size: int) -> None:
        self.link_closed(link)
        upload = _in_words(self.store.begin, label, size)
        self._arrivals[link] = _Arrival(upload, ThreadPoolExecutor(1))

    def write_image(self, link: Link, data: bytes) -> Awaitable[None]:
        upload, writer = self._arrival(link)
        return asyncio.wrap_future(writer.submit(_in_words, upload.write, data))

    async def end_image(self, link: Link, checksum: int) -> None:
        upload, writer = self._arrival(link)
        await asyncio.wrap_future(writer.submit(_in_words, upload.finish, checksum))
        await asyncio.shield(self._close(self._arrivals.pop(link)))

    async def read_image(self, _: Link, label: Label, offset: int) -> Message:
        data = await asyncio.to_thread(_in_words, self.store.read, label, offset, CHUNK_BYTES)
        return {"missing": True} if data is None else {"data": data}

    def link_closed(self, link: Link) -> None:
        if arrival := self._arrivals.pop(link, None):
            self._close(arrival)

    def _arrival(self, link: Link) -> _Arrival:
        if link not in self._arrivals:
            raise RoostError("No image has been begun.")
        return self._arrivals[link]

    def _close(self, arrival: _Arrival) -> asyncio.Future[None]:
        def count(_: object) -> None:
            self.store.end(arrival.upload)
            self._on_change()

        closed = asyncio.wrap_future(arrival.writer.submit(arrival.upload.close))
        closed.add_done_callback(count)
        arrival.writer.shutdown(wait=False)
        return closed


def _in_words(step: Callable[..., Any], *arguments: object) -> Any:
    try:
        return step(*arguments)
    except OSError as error:
        raise RoostError(f"{error.strerror}.") from None


def _limits(settings: Settings) -> Limits:
    names = ("CKPT_MAX_SPACE", "CKPT_USER_QUOTA", "CKPT_RESERVED_DISK")
    return Limits(*(settings.integer(name) * MB for name in names))
