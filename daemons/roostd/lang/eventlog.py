"""The records of a job's event log, in the form that HTCondor's readers expect."""

from __future__ import annotations

import time
from enum import IntEnum
from functools import lru_cache

from roostd.ckpt.images import images_of
from roostd.lang.classad import Ad, Value

NOTE_BYTES = 127  # the most that older readers of HTCondor's take


class Event(IntEnum):
    SUBMIT = 0
    EXECUTE = 1
    CHECKPOINT = 3
    EVICT = 4
    TERMINATE = 5
    NOTE = 8
    ABORT = 9
    SUSPEND = 10
    CONTINUE = 11
    HOLD = 12
    RELEASE = 13


def submit_record(cluster: int, proc: int, host: str, when: float) -> str:
    return _record(Event.SUBMIT, cluster, proc, when, f"Job submitted from host: <{_line(host)}>\n")


def record(event: Event, job: Ad, when: float) -> str:
    """Every detail comes from the job's ad as it stands just after the event."""
    return _record(event, _whole(job, "ClusterId"), _whole(job, "ProcId"), when, _body(event, job))


def summary(event: Event, job: Ad) -> str:
    """The event in one line, for a person."""
    match event:
        case Event.SUBMIT:
            return f"Submitted by {job.get('Owner')}"
        case Event.EXECUTE if images := images_of(job):
            return f"Resumed from checkpoint {images[-1]['Number']} on {job.get('RemoteHost')}"
        case Event.EXECUTE:
            return f"Started on {job.get('RemoteHost')}"
        case Event.CHECKPOINT:
            image = images_of(job)[-1]
            return f"Checkpoint {image['Number']} kept in {image['Server']}"
        case Event.NOTE:
            return str(job.get("Note"))
        case Event.EVICT if job.get("TerminatedAndRequeued"):
            return f"{ending(job).capitalize()}, and will run again"
        case Event.EVICT:
            return f"Evicted: {job.get('VacateReason')}"
        case Event.TERMINATE:
            return ending(job).capitalize()
        case Event.ABORT:
            return f"Removed: {job.get('RemoveReason')}"
        case Event.SUSPEND:
            return "Suspended"
        case Event.CONTINUE:
            return "Continued"
        case Event.HOLD:
            return f"Held: {job.get('HoldReason')}"
        case Event.RELEASE:
            return f"Released: {job.get('ReleaseReason')}"


def ending(job: Ad) -> str:
    if job.get("ExitBySignal"):
        return f"died of signal {job.get('ExitSignal')}"
    return f"exited with code {job.get('ExitCode')}"


def _record(event: Event, cluster: int, proc: int, when: float, body: str) -> str:
    return f"{event:03d} ({cluster:03d}.{proc:03d}.000) {_clock(int(when))} {body}...\n"


@lru_cache(maxsize=4)
def _clock(when: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))


def _body(event: Event, job: Ad) -> str:
    match event:
        case Event.EXECUTE:
            slot = _line(job.get("RemoteHost"))
            return f"Job executing on host: <{slot.partition('@')[2]}>\n\tSlotName: {slot}\n"
        case Event.CHECKPOINT:
            sent = f"\t{images_of(job)[-1]['Size']}  -  Run Bytes Sent By Job For Checkpoint\n"
            return f"Job was checkpointed.\n{_cpu(job, 'Run')}{sent}"
        case Event.NOTE:
            note = _line(job.get("Note")).encode(errors="backslashreplace")
            return note[:NOTE_BYTES].decode(errors="ignore") + "\n"
        case Event.EVICT if job.get("TerminatedAndRequeued"):
            usage = _cpu(job, "Run") + _bytes(job, "Run")
            return f"Job was evicted.\n\t(0) Job terminated and was requeued\n{usage}{_termination(job)}"
        case Event.EVICT:
            usage = _cpu(job, "Run") + _bytes(job, "Run")
            return f"Job was evicted.\n\t(0) CPU times\n{usage}\tReason: {_line(job.get('VacateReason'))}\n"
        case Event.TERMINATE:
            usage = _cpu(job, "Run") + _cpu(job, "Total") + _bytes(job, "Run") + _bytes(job, "Total")
            return f"Job terminated.\n{_termination(job)}{usage}{_resources(job)}"
        case Event.ABORT:
            return f"Job was aborted.\n\t{_line(job.get('RemoveReason'))}\n"
        case Event.SUSPEND:
            return f"Job was suspended.\n\tNumber of processes actually suspended: {_whole(job, 'NumPids')}\n"
        case Event.CONTINUE:
            return "Job was unsuspended.\n"
        case Event.HOLD:
            codes = f"Code {_whole(job, 'HoldReasonCode')} Subcode {_whole(job, 'HoldReasonSubCode')}"
            return f"Job was held.\n\t{_line(job.get('HoldReason'))}\n\t{codes}\n"
        case Event.RELEASE:
            return f"Job was released.\n\t{_line(job.get('ReleaseReason'))}\n"
    raise ValueError(f"{event!r} has a function of its own")


def _termination(job: Ad) -> str:
    if job.get("ExitBySignal"):
        return f"\t(0) Abnormal termination (signal {_whole(job, 'ExitSignal')})\n\t(0) No core file\n"
    return f"\t(1) Normal termination (return value {_whole(job, 'ExitCode')})\n"


def _cpu(job: Ad, span: str) -> str:
    prefix = "Cumulative" if span == "Total" else ""
    user, system = (
        _duration(_whole(job, f"{prefix}RemoteUserCpu")),
        _duration(_whole(job, f"{prefix}RemoteSysCpu")),
    )
    return (
        f"\t\tUsr {user}, Sys {system}  -  {span} Remote Usage\n"
        f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} Local Usage\n"
    )


def _bytes(job: Ad, span: str) -> str:
    prefix = "Cumulative" if span == "Total" else ""
    return (
        f"\t{_whole(job, f'{prefix}BytesSent')}  -  {span} Bytes Sent By Job\n"
        f"\t{_whole(job, f'{prefix}BytesRecvd')}  -  {span} Bytes Received By Job\n"
    )


def _resources(job: Ad) -> str:
    rows = [("Cpus", "", "CpusProvisioned")]
    rows += [
        ("Disk (KB)", "DiskUsage", "DiskProvisioned"),
        ("Memory (MB)", "MemoryUsage", "MemoryProvisioned"),
    ]
    table = "\tPartitionable Resources :    Usage  Request Allocated\n"
    for label, used, given in rows:  # a slot is carved to the size of the request
        size = _whole(job, given)
        table += f"\t   {label:<20} : {_whole(job, used) if used in job else '':>8} {size:>8} {size:>9}\n"
    return table


def _duration(seconds: int) -> str:
    return f"{seconds // 86400} {seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"


def _whole(job: Ad, name: str) -> int:
    value = job.get(name)
    return int(value) if isinstance(value, (int, float)) and abs(value) < 2**63 else 0


def _line(text: Value) -> str:
    """A user's text must not be able to end a record, or begin one."""
    return " ".join(str(text).replace("\0", " ").split())
