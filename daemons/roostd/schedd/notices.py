"""The mail that a job's `notification` asks for."""

from __future__ import annotations

from enum import IntEnum

from roostd.ads import flag_of, integer_of, number_of, text_of
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event, ending, summary
from roostd.shell.mail import Letter


class Notification(IntEnum):
    NEVER = 0
    ALWAYS = 1
    COMPLETE = 2
    ERROR = 3
    START = 4


_HEADLINES = {
    Event.EXECUTE: "has started",
    Event.EVICT: "was evicted",
    Event.HOLD: "was held",
    Event.ABORT: "was removed",
}


def letter_for(job: Ad, event: Event, notable: bool) -> Letter | None:
    wanted = {
        Notification.ALWAYS: event in (Event.TERMINATE, Event.EVICT, Event.HOLD, Event.ABORT),
        Notification.COMPLETE: event is Event.TERMINATE,
        Notification.ERROR: notable,
        Notification.START: event is Event.EXECUTE,
    }
    is_wanted = any(wanted[wish] for wish in wanted if wish == integer_of(job, "JobNotification"))
    if not (is_wanted or (event is Event.EXECUTE and flag_of(job, "NotifyOnStart"))):
        return None
    name = f"{job['ClusterId']}.{job['ProcId']}"
    facts = {
        "Command": text_of(job, "JobDescription") or f"{text_of(job, 'Cmd')} {text_of(job, 'Arguments')}",
        "Batch": text_of(job, "JobBatchName"),
        "Folder": text_of(job, "Iwd"),
        "Output": text_of(job, "Out"),
        "Errors": text_of(job, "Err"),
        "Ran on": text_of(job, "RemoteHost") or text_of(job, "LastRemoteHost"),
        "Run time": f"{number_of(job, 'RemoteWallClockTime'):.0f} s",
        "Peak memory": f"{job['MemoryUsage']} MB" if "MemoryUsage" in job else "",
    }
    lines = [f"Job {name} on {job['ScheddName']}: {summary(event, job)}", ""]
    lines += [f"{label + ':':<13}{text}" for label, text in facts.items() if text]
    lines += ["", f"For more, run: roost why {name}"]
    subject = f"[Roost] Job {name} {_HEADLINES.get(event) or ending(job)}"
    return Letter(text_of(job, "NotifyUser") or text_of(job, "Owner"), subject, "\n".join(lines))
