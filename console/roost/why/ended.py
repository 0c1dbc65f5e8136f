"""How a job's latest run ended."""

from __future__ import annotations

import re
from collections.abc import Sequence

from roost.display import exit_text, value_text
from roost.why.findings import Finding
from roost.why.tools import about_exception
from roost.why.words import clipped, listed
from roostd.ads import flag_of, integer_of, items_of, text_of
from roostd.lang.classad import Ad

STDERR_BYTES = 4096
_STDERR_LINES = 10
_STDERR_WIDTH = 300
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")

_EXIT_CODES = {
    126: "A shell exits with 126 when a command is there but cannot be run.",
    127: "A shell exits with 127 when it cannot find a command. Check the name, and PATH or `getenv`.",
    137: "A shell exits with 137 when its command was killed, often for want of memory.",
    139: "A shell exits with 139 when its command crashed.",
}
_SIGNALS = {
    4: "The program uses an instruction that this processor lacks. Build it for older processors.",
    6: "The program aborted itself, as on a failed assertion.",
    8: "The program made an arithmetic fault, such as a division by zero.",
    9: "Something outside the program killed it, as the kernel does when memory runs out.",
    11: "The program crashed on a bad memory access.",
    15: "Something asked the program to stop.",
}


def has_failed(job: Ad) -> bool:
    success = integer_of(job, "JobSuccessExitCode")
    return flag_of(job, "ExitBySignal") or integer_of(job, "ExitCode", success) != success


def ending(job: Ad) -> str:
    """`exit code 3`, `signal 11 (SIGSEGV)` or `java.io.IOException`."""
    if exception := text_of(job, "ExceptionName"):
        return clipped(exception, 100)
    if flag_of(job, "ExitBySignal"):
        return exit_text({"ExitBySignal": True, "ExitSignal": job.get("ExitSignal")})
    return f"exit code {integer_of(job, 'ExitCode')}"


def missing_output(job: Ad) -> str:
    stored = job.get("MissingOutput")
    names = list(map(value_text, stored)) if isinstance(stored, list) else items_of(job, "MissingOutput")
    return f"did not make {listed(names)}" if names else ""


def stderr_tail(data: bytes, *, whole: bool) -> list[str]:
    """The last lines, as a terminal would have left them."""
    lines = _COLOURS.sub("", data.decode(errors="replace")).rstrip().split("\n")
    if not whole and len(lines) > 1:
        del lines[0]
    shown = [line.rstrip().rpartition("\r")[2].expandtabs() for line in lines[-_STDERR_LINES:]]
    return [clipped(line, _STDERR_WIDTH) for line in shown] if any(shown) else []


def why_failed(job: Ad, stderr: Sequence[str]) -> Finding:
    """The program's own words come first: a missing output file is mostly a result of the failure."""
    if stderr:
        details = ["The end of its standard error:", *(f"    {line}" for line in stderr)]
    elif text_of(job, "Err", "/dev/null") == "/dev/null":
        details = ["Its standard error was not kept. Add `error = FILE` to the submit file to see it."]
    else:
        details = [f"There is nothing to show from its standard error, {clipped(text_of(job, 'Err'), 200)}."]
    details += about_exception(job)
    by_signal = flag_of(job, "ExitBySignal")
    hints, code = (_SIGNALS, "ExitSignal") if by_signal else (_EXIT_CODES, "ExitCode")
    if hint := hints.get(integer_of(job, code)):
        details.append(hint)
    if missing := missing_output(job):
        details.append(f"It also {missing}, which transfer_output_files names.")
    if (runs := integer_of(job, "NumJobCompletions")) > 1:
        details.append(f"It has run to its end {runs:,} times.")
    return Finding(ending(job), details)


def why_completed(job: Ad, stderr: Sequence[str]) -> Finding:
    if has_failed(job):
        return why_failed(job, stderr)
    if missing := missing_output(job):
        return Finding(missing, [f"It ended with {ending(job)}. Check the names in transfer_output_files."])
    if integer_of(job, "ExitCode"):
        note = "`roost wait` and the totals count only exit code 0 as success."
        return Finding("", [f"It ended with {ending(job)}, its success_exit_code. {note}"])
    return Finding("", [f"It ended with {ending(job)}."])
