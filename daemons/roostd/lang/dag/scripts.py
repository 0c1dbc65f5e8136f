"""Why a node's script cannot start. The system's own errors for this name the wrong cause."""

from __future__ import annotations

import os

from roostd.lang.macros.table import shorten

_START_BYTES = 256
_MARKED = (b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0")


def flaw(path: str, shown: str) -> str:
    """What stops it on any host, or nothing."""
    if (start := _start_of(path)) is None:
        return ""
    if start.startswith(_MARKED):
        return f"{shown} has a byte-order mark before its #!. Save it as plain UTF-8."
    if start.startswith(b"#!"):
        if b"\r" in start.partition(b"\n")[0]:
            return f"{shown} has Windows (CRLF) line ends. Run `dos2unix {shown}`."
    elif b"\0" not in start:
        return f"{shown} does not say what runs it. Begin it with a line like #!/bin/sh."
    return ""


def missing_interpreter(path: str, shown: str) -> str:
    """What stops it on this host, or nothing."""
    line = (_start_of(path) or b"").partition(b"\n")[0]
    if not line.startswith(b"#!"):
        return ""
    interpreter = next(iter(os.fsdecode(line[2:]).split()), "")
    if os.path.isfile(os.path.join(os.path.dirname(path), interpreter)):
        return ""
    return f"{shown} is run by `{shorten(interpreter)}`, which is not here. See its #! line."


def _start_of(path: str) -> bytes | None:
    try:
        if os.path.isfile(path):  # a pipe would never answer
            with open(path, "rb") as file:
                return file.read(_START_BYTES)
    except OSError:  # a program may be run without being read
        pass
    return None
