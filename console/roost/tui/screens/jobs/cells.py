"""How a job or a batch reads in a table."""

from __future__ import annotations

import re
import time

from rich.text import Text

from roost import display
from roost.tui.columns import Column, attribute_cell
from roost.tui.drawing import badge, meter, roughly, stacked_bar
from roost.tui.rows import Row
from roost.tui.screens.jobs.tree import is_batch
from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.lang.units import MB, format_size

# A batch's counts, in the order of its progress bar: attribute, word, character, style.
TALLIES = (
    ("JobsSucceeded", "done", "━", "jobs.completed"),
    ("JobsFailed", "failed", "✗", "jobs.failed"),
    ("JobsRemoved", "removed", "╌", "jobs.removed"),
    ("JobsRunning", "running", "▸", "jobs.running"),
    ("JobsSuspended", "suspended", "‖", "jobs.suspended"),
    ("JobsHeld", "held", "▪", "jobs.held"),
    ("JobsIdle", "idle", "·", "jobs.idle"),
    ("JobsUnexpanded", "not yet queued", "·", "jobs.unexpanded"),
)
_BATCH_STATES = {
    "JobsRunning": "Running",
    "JobsSuspended": "Suspended",
    "JobsIdle": "Idle",
    "JobsHeld": "Held",
    "JobsUnexpanded": "Idle",
    "JobsFailed": "Failed",
    "JobsSucceeded": "Completed",
}
_NEAR_THE_LIMIT = 0.9
_BAR = 10  # columns
_OPTION = re.compile(r"(?<!\S)--?[A-Za-z][\w-]*(=| (?!--))")


def state_of(ad: Ad) -> str:
    if is_batch(ad):
        return next((state for name, state in _BATCH_STATES.items() if integer_of(ad, name)), "Removed")
    return display.status_label(ad)


def finished_in(batch: Ad) -> int:
    return sum(integer_of(batch, name) for name in ("JobsSucceeded", "JobsFailed", "JobsRemoved"))


def progress_bar(batch: Ad, width: int) -> Text:
    parts = [(integer_of(batch, name), character, style) for name, _, character, style in TALLIES]
    waiting = sum(count for count, character, _ in parts if character == "·")
    return stacked_bar([*(part for part in parts if part[1] != "·"), (waiting, "·", "muted")], 0, width)


def tally(batch: Ad, *, brief: bool = False) -> Text:
    """`3 done · 2 running`. In brief, only what a count of finished jobs leaves unsaid."""
    return Text(" · ", "muted").join(
        Text(f"{count:,} {word}", style)
        for name, word, _, style in TALLIES
        if (count := integer_of(batch, name)) and not (brief and word in ("done", "idle"))
    )


def time_left(batch: Ad) -> str:
    seconds = display.number(batch, "SecondsLeft")
    return "" if seconds is None else f"{_to_the_minute(seconds)} left"


def _to_the_minute(seconds: float) -> str:
    return roughly(seconds) if 60 <= seconds < 3600 else display.duration(seconds)


def machine_of(job: Ad) -> str:
    slot = display.text_of(job, "RemoteHost") or display.text_of(job, "LastRemoteHost")
    return slot.rpartition("@")[2]


def memory_use(job: Ad, bar_width: int) -> Text:
    """The peak against the request."""
    peak, asked = display.number(job, "MemoryUsage"), number_of(job, "RequestMemory")
    if peak is None:
        return Text(f"asks {format_size(asked * MB)}" if asked else "", "muted")
    style = "bad" if peak > asked else "warning" if peak > asked * _NEAR_THE_LIMIT else "calm"
    figures = Text.assemble(format_size(peak * MB), (f" / {format_size(asked * MB)}", "muted"))
    if peak > asked:
        figures.append(" !", "bad")
    return Text.assemble(meter(peak, asked, bar_width, style), " ", figures) if bar_width else figures


def _name(row: Row) -> Text:
    if is_batch(row.ad):
        return Text(display.batch_name(row.ad), "bold")
    if row.label:
        if row.branch.strip() and row.label.startswith("-"):  # its batch is named just above
            return Text(row.label)
        return Text.assemble(display.batch_name(row.ad), " ", (row.label, "muted"))
    given, command = display.text_of(row.ad, "JobBatchName"), display.command_line(row.ad)
    if given and (row.branch.isspace() or not row.branch):
        return Text.assemble(given, (f" {command}", "muted"))
    return Text(command)


def name_within(row: Row, width: int) -> Text:
    """If need be, only the values of the options that tell a job from its siblings."""
    if (whole := _name(row)).cell_len <= width or not row.label:
        return whole
    values = _OPTION.sub("", row.label)
    return (
        Text(values)
        if row.branch.strip()
        else Text.assemble(display.batch_name(row.ad), " ", (values, "muted"))
    )


def _progress(row: Row) -> Text:
    """A job has either a machine or a reason to wait, so on a narrow screen each gets the room of both."""
    if not is_batch(row.ad):
        return _reason(row) or Text(display.place(row.ad), "muted")
    done, total = finished_in(row.ad), integer_of(row.ad, "TotalSubmitProcs")
    count = f"{done}/{total}" if total < 1000 else f"{100 * done // total}% of {_compact(total)}"
    return Text.assemble(progress_bar(row.ad, _BAR), f" {count:<5} ", _reason(row))


def _brief_progress(row: Row, width: int) -> Text:
    """Of a batch that does not move, the reason says more than the bar."""
    progress = _progress(row)
    stuck = is_batch(row.ad) and row.note and state_of(row.ad) != "Running"
    return progress[_BAR + 1 :] if stuck and width < 4 * _BAR else progress


def _compact(count: int) -> str:
    return f"{count / 1e6:.3g}M" if count >= 999_500 else f"{count / 1e3:.3g}k"


def _time(row: Row) -> Text | str:
    if is_batch(row.ad):
        return time_left(row.ad)
    if "JobStartDate" not in row.ad:
        return ""
    seconds = display.run_seconds(row.ad, time.time())
    # A screenful of seconds would never be still.
    return _to_the_minute(seconds) if "RemoteHost" in row.ad else display.duration(seconds)


def _reason(row: Row) -> Text:
    troubled = state_of(row.ad) in ("Held", "Failed")
    note = Text(display.safe(row.note), "warning" if troubled else "muted")
    if not is_batch(row.ad) or (note and state_of(row.ad) != "Running"):
        return note
    return Text.assemble(tally(row.ad, brief=True), (": ", "muted") if note else "", note)


def _exit(row: Row) -> Text:
    state = state_of(row.ad)
    result = badge("jobs", state)
    result.plain = f"{result.plain[0]} {display.exit_text(row.ad) or state}"
    return result


def _date(name: str, title: str, need: int) -> Column:
    return Column(
        name, title, lambda row: Text(display.timestamp(number_of(row.ad, name)), "muted"), need=need
    )


ID = Column("ClusterId", "ID", lambda row: Text.assemble((row.branch, "muted"), row.key), need=10)
NAME = Column("JobBatchName", "Name", _name, widest=40, narrowest=14, need=9, brief=name_within)
OWNER = Column("Owner", "Owner", attribute_cell("Owner"), widest=12, need=4)
STATUS = Column("JobStatus", "Status", lambda row: badge("jobs", state_of(row.ad)), need=10)
PROGRESS = Column(
    "RemoteHost", "Progress or reason", _progress, widest=70, narrowest=24, need=8, brief=_brief_progress
)
TIME = Column("RemoteWallClockTime", "Time", _time, right=True, need=6, ticks=True)
REASON = Column("Reason", "Why", _reason, sort="-", widest=60, narrowest=12, need=7)
MEMORY = Column("MemoryUsage", "Memory", lambda row: memory_use(row.ad, 0), right=True, need=1)
MEMORY_METER = Column("MemoryUsage", "Peak memory", lambda row: memory_use(row.ad, 5), widest=28, need=8)
PRIORITY = Column("JobPrio", "Prio", attribute_cell("JobPrio"), right=True, need=1)
EXIT = Column("ExitCode", "Exit", _exit, narrowest=11, need=10)
MACHINE = Column(
    "LastRemoteHost", "Machine", lambda row: Text(display.place(row.ad), "muted"), widest=16, need=2
)
SUBMITTED = _date("QDate", "Submitted", 2)
FINISHED = _date("CompletionDate", "Finished", 5)
