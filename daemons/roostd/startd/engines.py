"""Giving orders to Podman or Docker. As a program, it removes the container that a dead starter left."""

from __future__ import annotations

import os
import pwd
import sys
from collections.abc import Callable
from functools import partial

from roostd.shell import processes
from roostd.shell.accounts import become
from roostd.startd.errands import Answer, run_regardless
from roostd.wire.codec import loads

REMOVAL_SECONDS = 20  # within KILLING_TIMEOUT

# Rootless Podman finds its user's namespace through a helper process, and the helpers that a job's Podman
# starts end with that job. It says this if the one that it meant to join has just gone, and says it for good
# if they were all killed while a container ran.
LOST_ITS_HELPERS = "try resetting the pause process"
# A reset stops the user's containers. So it is made only while none can run, and by one of us at a time.
_RESET = f'"$0" images --quiet 2>&1 | grep -q "{LOST_ITS_HELPERS}" && "$0" system migrate'


def insist(run: Callable[[list[str]], Answer], argv: list[str]) -> Answer:
    for _ in range(2):
        if LOST_ITS_HELPERS not in (answer := run(argv)).complaint:
            return answer
    run(["/usr/bin/env", "flock", "--close", argv[0], "/bin/sh", "-c", _RESET, argv[0]])
    return run(argv)


def remove_container(removal: list[str], variables: dict[str, str]) -> None:
    insist(partial(run_regardless, variables=variables, patience=REMOVAL_SECONDS), removal)


def main(uid: int) -> None:
    """The starter's note is on standard input. It is its owner's word, so it is read and obeyed as them."""
    if uid != os.geteuid():
        become(pwd.getpwuid(uid))
    processes.adopt_orphans()
    try:
        remove_container(*loads(sys.stdin.read(1 << 20)))
    finally:
        processes.kill_trees(processes.descendants(os.getpid()))


if __name__ == "__main__":
    main(int(sys.argv[1]))
