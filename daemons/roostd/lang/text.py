"""Reads the files that people write, however an editor saved them."""

from __future__ import annotations

import codecs
import os
from typing import BinaryIO

from roostd.errors import SourceError
from roostd.lang.units import MB, format_size

MAX_FILE_BYTES = 128 * MB

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DOCUMENTS = (
    (b"{\\rtf", "a Rich Text document"),
    (b"%PDF-", "a PDF document"),
    (b"PK\x03\x04", "a zip archive, such as a Word or Excel file"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x7fELF", "a compiled program"),
)


def read_text(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    """The text of a file of at most `limit` bytes, with `\\n` line ends."""
    source = os.fspath(path)
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large(source, limit)
            return read_stream(file, source, limit)
    except FileNotFoundError:
        raise SourceError("no such file.", source) from None
    except IsADirectoryError:
        raise SourceError("this is a folder, not a file.", source) from None
    except OSError as error:
        raise SourceError(f"cannot be read: {error.strerror}.", source) from None
    except ValueError:
        raise SourceError("this is not a file name.", source) from None


def read_stream(stream: BinaryIO, source: str, limit: int = MAX_FILE_BYTES) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(source, limit)
    return decode(data, source)


def decode(data: bytes, source: str) -> str:
    """Reads UTF-8, UTF-16, UTF-32 or Windows-1252, and turns CRLF and CR into `\\n`."""
    for start, kind in _DOCUMENTS:
        if data.startswith(start):
            raise SourceError(f"this is {kind}, not plain text.", source)
    wide = _wide_encoding(data)
    try:
        text = data.decode(wide or "utf-8")
    except UnicodeDecodeError:
        if wide:
            raise SourceError(f"this {wide.upper()} file is cut short or damaged.", source) from None
        text = _decode_legacy(data)
    return tidy(text, source)


def tidy(text: str, source: str) -> str:
    """Drops byte-order marks (joined files have them inside) and DOS's end mark, and evens line ends."""
    text = text.replace("\ufeff", "").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise SourceError("this is not plain text: it has a NUL byte.", source, line)
    return text


def too_large(source: str, limit: int = MAX_FILE_BYTES) -> SourceError:
    return SourceError(f"the file is over the limit of {format_size(limit)}.", source)


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows by the zero half of each ASCII character.
    even, odd = data[0:512:2], data[1:512:2]
    if odd.count(0) * 2 > len(odd) and even.count(0) * 8 < len(even):
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and odd.count(0) * 8 < len(odd):
        return "utf-16-be"
    return None


def _decode_legacy(data: bytes) -> str:
    """Line by line, so that one pasted Latin-1 comment does not garble a UTF-8 file's other lines."""
    lines = []
    for line in data.splitlines(keepends=True):
        for encoding in ("utf-8", "cp1252", "latin-1"):
            try:
                lines.append(line.decode(encoding))
            except UnicodeDecodeError:
                continue
            break
    return "".join(lines)
