"""Runs the program of an `include command` or a `queue … from program |`, as the user and with no shell."""

from __future__ import annotations

from collections.abc import Mapping

from roostd.errors import RoostError, SourceError
from roostd.lang.arguments import split_arguments
from roostd.lang.macros.table import Line, shorten
from roostd.lang.text import MAX_FILE_BYTES, decode
from roostd.lang.units import format_size


class ProgramNeeded(SourceError):
    """The file runs a program, and was to be read without running any."""


def output_of(command: Line, folder: str, environ: Mapping[str, str]) -> str:
    import subprocess

    text = command.text.strip()
    shown = f"`{shorten(text)}`"
    try:
        argv = split_arguments(text[1:-1].replace('""', '"')) if text.startswith('"') else text.split()
    except RoostError as error:
        raise command.error(str(error)) from None
    if not argv:
        raise command.error("the command to run is missing.")
    try:
        process = subprocess.Popen(
            argv, cwd=folder or None, env=environ, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
    except OSError as error:
        raise command.error(f"{shown} cannot be run: {error.strerror}.") from None
    with process:
        assert process.stdout
        try:
            data = process.stdout.read(MAX_FILE_BYTES + 1)
        except KeyboardInterrupt:
            process.terminate()
            raise
        if len(data) > MAX_FILE_BYTES:
            process.kill()
            raise command.error(f"{shown} printed more than the limit of {format_size(MAX_FILE_BYTES)}.")
    if process.returncode:
        hint = " No shell runs it: put patterns and pipes in a script." if set(text) & set("*?|<>$") else ""
        raise command.error(f"{shown} failed with exit status {process.returncode}.{hint}")
    return decode(data, text)
