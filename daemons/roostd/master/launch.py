"""From the command line to a master that listens, or to the reason why there is none."""

from __future__ import annotations

import asyncio
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.master.shell import Master
from roostd.shell.daemon import hold_lock, open_log
from roostd.stored_settings import store

log = logging.getLogger(__name__)


def main(name: str, settings: str, state: str, *flags: str) -> None:
    """With `--tied`, the pool stops when standard input ends. `--cpus=N` holds until it is stopped."""
    if "--foreground" not in flags:
        if os.fork():
            os._exit(0)  # so the launcher is left with no child to wait for
        os.setsid()
    layout = Layout(Path(settings).absolute(), Path(state).absolute())
    os.chdir("/")
    if layout.is_shared:
        os.umask(0o022)

    async def live() -> None:
        await Master(layout, tied="--tied" in flags, on_listening=lambda: _tell_launcher("")).run()

    try:
        if layout.is_shared and os.geteuid() != 0:
            raise RoostError(f"{layout.certificates} makes this an installed pool, which root must start.")
        layout.create()
        open_log(layout.log(name))
        if hold_lock(layout.lock(name), patience=0.2):
            for flag in flags:
                if flag.startswith("--cpus="):
                    store(layout, "NUM_CPUS", flag.partition("=")[2], layout.up_file)
            asyncio.run(live())
    except (RoostError, OSError) as error:
        problem = str(error)
        if isinstance(error, OSError):
            problem = f"{error.filename or layout.state}: {error.strerror}."
        if logging.root.handlers:
            log.error("%s", problem)
        _tell_launcher(problem)
        sys.exit(1)


def _tell_launcher(problem: str) -> None:
    """The launcher reads standard output to its end. Nothing there means that a master is listening."""
    with suppress(OSError):
        os.write(1, os.fsencode(problem))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.close(nowhere)
