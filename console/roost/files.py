"""Reading and writing the user's own settings files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import tomli

from roostd.errors import RoostError, SourceError
from roostd.lang.text import read_text


def read_toml(path: Path, *, version: int) -> dict[str, Any]:
    """A TOML file, however an editor saved it. One whose `version` is above ours is refused."""
    try:
        document = tomli.loads(read_text(path))
        _check_numbers(document)
    except tomli.TOMLDecodeError as error:
        raise SourceError(f"this is not valid TOML: {error.msg}.", str(path), error.lineno) from None
    except ValueError:
        raise SourceError("it has a whole number that is too large for TOML.", str(path)) from None
    except RecursionError:
        raise SourceError("its values are nested too deeply.", str(path)) from None
    check_version(document.get("version", 1), version, path)
    return document


def _check_numbers(value: object) -> None:
    """The parser takes any size, but Python will not print one of thousands of digits."""
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_numbers(part)


def check_version(found: object, newest: int, path: Path) -> None:
    if type(found) is not int or found < 1:
        raise SourceError(f"{found!r} is not a version. Write version = {newest}.", str(path))
    if found > newest:
        raise SourceError(
            f"this is format version {found}, and this Roost reads up to {newest}. Upgrade Roost.", str(path)
        )


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, or leaves no trace."""
    target = Path(os.path.realpath(path))  # a link to the file stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(prefix=".roost-", dir=target.parent)
    try:
        with open(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        os.chmod(draft, mode)
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def write_whole(path: Path, text: str) -> None:
    try:
        with replacing(path) as file:
            file.write(text.encode())
    except OSError as error:
        raise RoostError(f"Cannot write {path}: {error.strerror}.") from None
