"""Lending this process's terminal to a program on this host."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from roostd.errors import RoostError


def run_over_ssh(host: str, options: Sequence[str], argv: Sequence[str]) -> int:
    """By the user's own ssh, so that their keys, agent and questions are as they always are."""
    if not shutil.which("ssh"):
        raise RoostError(
            f"That is on {host}, and there is no ssh here. Log in there, and run: {shlex.join(argv)}"
        )
    terminal = "-t" if os.isatty(0) and os.isatty(1) else "-T"
    return run_in_foreground(["ssh", terminal, *options, "--", host, shlex.join(argv)], ".", os.environ)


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
