"""Plain-text wording shared by the command line and the console. All of it is safe to print."""

from __future__ import annotations

import os
import re
import shlex
import time
from typing import TYPE_CHECKING

from roost.identity import ForeignAd
from roostd.errors import RoostError
from roostd.jobs import ON_A_MACHINE, JobStatus
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import attribute, unparse
from roostd.lang.nodes import NODE_PLACEHOLDER

if TYPE_CHECKING:
    from roostd.lang.classad import Ad, Value

# Controls, line separators, marks that reorder text, and the stand-ins for undecodable bytes.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UNDECODED_BYTES = range(0xDC80, 0xDD00)
_STATUS_LABELS: dict[float | None, str] = {status.value: status.label for status in JobStatus}


def safe(text: str) -> str:
    """One line that cannot steer a terminal: an escape character shows as `\\x1b`, a newline as `\\n`."""
    return text if text.isprintable() else re.sub(_UNSAFE, _spell_out, text)


def _spell_out(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code & 0xFF:02x}" if code in _UNDECODED_BYTES else ascii(found[0])[1:-1]


def counted(count: int, noun: str) -> str:
    """`1 job`, `1,200 jobs`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    """`45s`, `3m 05s`, `2h 03m`, `3d 04h`."""
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours:02}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def timestamp(when: float | None) -> str:
    """Local time, as `Mar 04 16:20`; in another year, `2024-03-04`. Empty for no time."""
    if not when:
        return ""
    try:
        local = time.localtime(when)
    except (OverflowError, OSError, ValueError):
        return str(when)
    return time.strftime("%b %d %H:%M" if local.tm_year == time.localtime().tm_year else "%Y-%m-%d", local)


def number(ad: Ad, name: str) -> float | None:
    """An attribute's value, if it is a finite number. Users can put anything in an ad."""
    value = attribute(ad, name)
    return value if isinstance(value, (int, float)) and abs(value) < float("inf") else None


def value_text(value: Value) -> str:
    """A string as it reads, without quotes; anything else as ClassAd text."""
    return safe(value if isinstance(value, str) else unparse(value))


def text_of(ad: Ad, name: str) -> str:
    """A well-known attribute as text; empty if the ad lacks it."""
    value = ad.get(name)
    return "" if value is None else value_text(value)


def job_id(ad: Ad) -> str:
    """`12.3`, or `12` for a batch's row. In another queue than the connected one, `12.3@host`."""
    local = f"{ad['ClusterId']}.{ad['ProcId']}" if "ProcId" in ad else str(ad["ClusterId"])
    return f"{local}@{safe(ad.host)}" if isinstance(ad, ForeignAd) else local


def command_line(ad: Ad) -> str:
    """The program's name and its arguments, quoted as for a shell. A description stands in for both."""
    if described := text_of(ad, "JobDescription"):
        return described
    program, raw = os.path.basename(text_of(ad, "Cmd")), ad.get("Arguments")
    if not raw:
        return program
    if not isinstance(raw, str):
        return f"{program} {value_text(raw)}"
    raw = raw.replace(NODE_PLACEHOLDER, "$(Node)")
    try:
        return f"{program} {safe(shlex.join(split_arguments(raw)))}"
    except RoostError:  # edited into bad quoting
        return f"{program} {safe(raw)}"


def batch_name(ad: Ad) -> str:
    """The name that the submitter gave, else the program's."""
    return text_of(ad, "JobBatchName") or os.path.basename(text_of(ad, "Cmd"))


def status_label(ad: Ad) -> str:
    """`JobStatus.label`, but `Failed` for a job that completed with a signal or a bad exit code."""
    status = number(ad, "JobStatus")
    if status == JobStatus.COMPLETED and (ad.get("ExitBySignal") or ad.get("ExitCode")):
        return "Failed"
    return _STATUS_LABELS.get(status, "Unknown")


def machine_state(ad: Ad) -> str:
    """Its `State`, but `Reclaimed`, `Paused` or `Set aside` where that is why it takes no jobs."""
    state = text_of(ad, "State")
    if state == "Unclaimed" and "SetAside" in ad:
        return "Set aside"
    orders = [order for order in ("Reclaimed", "Paused") if ad.get(order) is True]
    return orders[0] if orders and state not in ("Silent", "Unapproved") else state


def place(job: Ad) -> str:
    """The machine that a job runs on, or last ran on. `node1 +3` for a wide job with three more."""
    slot = text_of(job, "RemoteHost") or text_of(job, "LastRemoteHost")
    more = len({each.partition("@")[2] for each in text_of(job, "AllRemoteHosts").split(",")}) - 1
    return slot.rpartition("@")[2] + (f" +{more}" if slot and more else "")


def exit_text(ad: Ad) -> str:
    """`exit 0`, `signal 9 (SIGKILL)` or `removed`; empty if the job has not ended."""
    if ad.get("JobStatus") == JobStatus.REMOVED:
        return "removed"
    if ad.get("ExitBySignal"):
        return _signal_text(int(number(ad, "ExitSignal") or 0))
    if exception := text_of(ad, "ExceptionName"):
        return exception.rpartition(".")[2]
    code = text_of(ad, "ExitCode")
    return f"exit {code}" if code else ""


def _signal_text(signum: int) -> str:
    from signal import Signals

    try:
        return f"signal {signum} ({Signals(signum).name})"
    except ValueError:
        return f"signal {signum}"


def run_seconds(ad: Ad, now: float) -> float:
    """Time on a machine over all of a job's runs, the present one included."""
    seconds = number(ad, "RemoteWallClockTime") or 0.0
    if ad.get("JobStatus") in ON_A_MACHINE and (started := number(ad, "JobCurrentStartDate")):
        seconds += max(0.0, now - started)
    return seconds
