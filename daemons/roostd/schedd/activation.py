"""Fitting a job to the machine that it is about to run on."""

from __future__ import annotations

import os
import re

from roostd.ads import flag_of, items_of, text_of
from roostd.errors import RoostError
from roostd.jobs import ON_THE_SUBMIT_HOST, STANDARD
from roostd.lang.classad import ERROR, Ad, Expr, attribute, evaluate, unparse
from roostd.matching import shares_files
from roostd.shell.manifest import arrival_name, urls_of

_MATCH_TIME = re.compile(r"\$\$\((?:\[([^$]*?)\]|([\w.]+)(?::([^()$]*))?)\)")


def filled_in(job: Ad, slot: Ad) -> Ad:
    """Those of the job's attributes that have a `$$(Name)`, `$$(Name:default)` or `$$([expression])`."""

    def fill(found: re.Match[str]) -> str:
        expression, name, default = found.groups()
        if name is None:
            value = evaluate(Expr(expression), job, slot)
        else:
            value = "$$" if name.upper() == "DOLLARDOLLAR" else attribute(slot, name, job)
        if value is not None and value is not ERROR:
            return value if isinstance(value, str) else unparse(value)
        if default is None:
            raise RoostError(f"The job uses {found[0]}, which has no value on {slot['Machine']}.")
        return default

    return {
        name: _MATCH_TIME.sub(fill, text) for name, text in job.items() if type(text) is str and "$$(" in text
    }


def needs_sandbox(job: Ad, slot: Ad) -> bool:
    choice = text_of(job, "ShouldTransferFiles", "IF_NEEDED").upper()
    if job.get("JobUniverse") == STANDARD:
        return True
    if job.get("JobUniverse") in ON_THE_SUBMIT_HOST:
        return False
    if choice != "IF_NEEDED":
        return choice == "YES"
    if not shares_files(slot, job) or text_of(job, "TransferOutputRemaps"):
        return True
    if urls_of(job):
        return True
    if "TransferInput" not in job and "TransferOutput" not in job:
        return False
    # The files are shared, but a transfer also gathers them into one folder, and the job may count on that.
    folder, keep_folders = text_of(job, "Iwd"), flag_of(job, "PreserveRelativePaths")
    return any(
        os.path.normpath(os.path.join(folder, listed))
        != os.path.join(folder, arrival_name(listed, keep_folders))
        for listed in items_of(job, "TransferInput") + items_of(job, "TransferOutput")
    )
