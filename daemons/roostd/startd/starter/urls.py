"""Fetching the URLs among a job's inputs. The mover runs as the starter does: as the job's owner."""

from __future__ import annotations

import os
import re
import sys

from roostd import mover
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.lang.arguments import split_environment
from roostd.lang.classad import Ad
from roostd.startd.errands import Errands
from roostd.startd.starter.tree import Tree

_OF_THE_MACHINE = r"(?i)\w+_proxy|SSL_CERT_(FILE|DIR)|PATH|HOME|LD_LIBRARY_PATH"
_OF_THE_JOB = r"(?i)\w+_proxy|SSL_CERT_(FILE|DIR)|ROOST_SSH_CONFIG|SSH_AUTH_SOCK"


def file_name(url: str) -> str:
    """What it is called in the sandbox."""
    try:
        return mover.file_name(url)
    except mover.MoveError as error:
        raise RoostError(str(error)) from None


def fetch(job: Ad, url: str, path: str, errands: Errands) -> None:
    asked = split_environment(text_of(job, "Environment"))
    variables = {
        **{name: value for name, value in os.environ.items() if re.fullmatch(_OF_THE_MACHINE, name)},
        **{name: value for name, value in asked.items() if re.fullmatch(_OF_THE_JOB, name)},
        "SOURCE": url,  # which may hold a password, and a command line is open to all
    }
    try:
        answer = errands.run([sys.executable, "-IS", mover.__file__, "env:SOURCE", path], variables)
    finally:
        Tree(0).end()  # such as an ssh that stays for further connections
    if not answer.succeeded:
        problem = answer.last_words.removeprefix(f"Could not copy {mover.shown(url)} to {path}: ")
        raise RoostError(f"Cannot fetch {mover.shown(url)}: {problem}.")
