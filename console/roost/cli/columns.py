"""The columns of the tables that people read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from roost import display
from roost.cli.output import Column
from roost.display import duration, number, text_of, timestamp
from roostd.lang.units import MB, format_size

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

REASON = "short reason"  # a key added to a job's row; no attribute can have a space in its name

_ID = Column("ID", display.job_id)
_OWNER = Column("OWNER", lambda job: text_of(job, "Owner"))
_BATCH = Column("BATCH", display.batch_name, share=1)
_COMMAND = Column("COMMAND", display.command_line, share=1)


def queue(now: float) -> list[Column]:
    def run_time(job: Ad) -> str:
        return duration(display.run_seconds(job, now)) if job.get("NumJobStarts") else "-"

    def note(job: Ad) -> str:
        return text_of(job, REASON) or (f"on {display.place(job)}" if "RemoteHost" in job else "")

    return [
        _ID,
        _OWNER,
        Column("STATUS", display.status_label),
        Column("TIME", run_time, right=True),
        Column("JOB", _named_command, share=1),
        Column("NOTE", note, share=2),
    ]


def history() -> list[Column]:
    def ended(job: Ad) -> str:
        return timestamp(number(job, "CompletionDate") or number(job, "EnteredCurrentStatus"))

    def result(job: Ad) -> str:
        return text_of(job, REASON) or f"exit code {text_of(job, 'ExitCode')}"

    return [
        _ID,
        _OWNER,
        Column("ENDED", ended),
        Column("TIME", lambda job: duration(number(job, "RemoteWallClockTime") or 0), right=True),
        Column("MEMORY", _megabytes("MemoryUsage"), right=True),
        Column("JOB", _named_command, share=1),
        Column("RESULT", result, share=1),
    ]


def batches() -> list[Column]:
    def count(title: str, *names: str) -> Column:
        def cell(batch: Ad) -> str:
            total = int(sum(number(batch, name) or 0 for name in names))
            return f"{total:,}" if total else "-"

        return Column(title, cell, right=True)

    def time_left(batch: Ad) -> str:
        seconds = number(batch, "SecondsLeft")
        return "" if seconds is None else duration(seconds)

    return [
        _ID,
        _OWNER,
        _BATCH,
        count("IDLE", "JobsIdle", "JobsUnexpanded"),
        count("RUN", "JobsRunning", "JobsSuspended"),
        count("HELD", "JobsHeld"),
        count("DONE", "JobsSucceeded"),
        count("FAILED", "JobsFailed"),
        count("REMOVED", "JobsRemoved"),
        count("TOTAL", "TotalSubmitProcs"),
        Column("LEFT", time_left, right=True),
    ]


def slots(now: float) -> list[Column]:
    def is_whole(slot: Ad) -> bool:
        return slot.get("SlotType") == "Partitionable"

    def name(slot: Ad) -> str:
        return ("  " if slot.get("SlotType") == "Dynamic" else "") + text_of(slot, "Name")

    def state(slot: Ad) -> str:
        if is_whole(slot) and slot.get("State") == "Unclaimed" and not slot.get("Cpus"):
            return "Full"
        if is_whole(slot) and slot.get("State") == "Unclaimed" and "SetAside" in slot:
            return display.machine_state(slot)
        activity = text_of(slot, "Activity")
        return text_of(slot, "State") + ("" if activity == "Idle" else f"/{activity}")

    def cores(slot: Ad) -> str:
        return text_of(slot, "Cpus") + (f"/{text_of(slot, 'TotalCpus')} free" if is_whole(slot) else "")

    def memory(slot: Ad) -> str:
        return _megabytes("Memory")(slot) + (" free" if is_whole(slot) else "")

    def use(slot: Ad) -> str:
        load = f"load {number(slot, 'LoadAvg') or 0:.1f}"
        if is_whole(slot):
            gpus = f", {text_of(slot, 'GPUs')}/{text_of(slot, 'TotalGPUs')} GPUs free"
            return load + (gpus if slot.get("TotalGPUs") else "")
        if not text_of(slot, "RemoteOwner"):  # one of HTCondor's fixed slots, with no claim
            return load
        since = duration(now - (number(slot, "EnteredCurrentActivity") or now))
        return f"{text_of(slot, 'JobId')} {text_of(slot, 'RemoteOwner')}, {since}".lstrip()

    return [
        Column("SLOT", name),
        Column("STATE", state),
        Column("CORES", cores),
        Column("MEMORY", memory),
        Column("USE", use, share=1),
    ]


def planned() -> list[Column]:
    """Jobs that are not submitted yet."""
    return [
        _ID,
        Column("CORES", lambda job: text_of(job, "RequestCpus"), right=True),
        Column("MEMORY", _megabytes("RequestMemory"), right=True),
        Column("OUTPUT", lambda job: text_of(job, "Out"), share=1),
        _COMMAND,
    ]


def _named_command(job: Ad) -> str:
    name, command = text_of(job, "JobBatchName"), display.command_line(job)
    return f"{name}: {command}" if name and name != command else command


def _machine(job: Ad, name: str) -> str:
    return text_of(job, name).rpartition("@")[2]


def _megabytes(name: str) -> Callable[[Ad], str]:
    def cell(ad: Ad) -> str:
        size = number(ad, name)
        return text_of(ad, name) or "-" if size is None else format_size(size * MB)

    return cell
