"""Bytes that a program wrote, as lines that are safe to draw."""

from __future__ import annotations

import re
from typing import NamedTuple

from rich.cells import chop_cells

from roost.display import safe
from roost.pools.base import Chunk

_NOT_PLAIN = re.compile(rb"[^\x20-\x7e\n]")
_FRAGMENT = 512  # at most this many bytes of a line cut off by the start of a chunk are dropped


class Line(NamedTuple):
    offset: int  # in the file: exact where a line begins, and in proportion where it wraps
    text: str


def screen_lines(chunk: Chunk, width: int) -> list[Line]:
    """Wrapped to `width`. Escapes are spelt out, and what is not text in binary data shows as dots."""
    data, offset = chunk.data, chunk.offset
    if offset:
        fragment = data.find(b"\n", 0, min(_FRAGMENT, len(data) - 1)) + 1
        data, offset = data[fragment:], offset + fragment
    lines = []
    for raw in data.splitlines(keepends=True):
        text = _readable(raw.rstrip(b"\r\n"))
        if text.isascii():
            pieces = [text[start : start + width] for start in range(0, len(text), width)]
        else:
            pieces = chop_cells(text, width)
        pieces = pieces or [""]
        lines += [Line(offset + len(raw) * n // len(pieces), piece) for n, piece in enumerate(pieces)]
        offset += len(raw)
    return lines


def _readable(raw: bytes) -> str:
    if b"\0" in raw:
        return _NOT_PLAIN.sub(b".", raw).decode()
    return safe(raw.decode(errors="replace").expandtabs())
