"""Lending this process's terminal to a program on this host."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence

from roostd.errors import RoostError


def run_in_foreground(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
    """With no `argv`, the user's shell. Returns the exit status as a shell would report it."""
    argv = argv or [os.environ.get("SHELL") or "/bin/sh"]
    terminal = {name: os.environ[name] for name in ("TERM", "COLORTERM") if name in os.environ}
    try:
        with subprocess.Popen(argv, cwd=cwd, env={**env, **terminal}) as program:
            while program.returncode is None:
                try:
                    program.wait()
                except KeyboardInterrupt:  # the key was meant for the program, which got it too
                    continue
    except OSError as error:
        raise RoostError(f"Cannot run {argv[0]} in {cwd}: {error.strerror}.") from None
    return 128 - program.returncode if program.returncode < 0 else program.returncode
