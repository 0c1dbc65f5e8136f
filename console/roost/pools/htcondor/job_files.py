"""What a job has written: its output and its events."""

from __future__ import annotations

import re
import secrets
import shlex
import time
from posixpath import join

from roost.pools.base import Chunk, JobEvent, Stream
from roost.pools.htcondor.schedd import Schedd, key_of
from roost.pools.htcondor.tools import Call, Tools, command
from roostd.ads import integer_of, number_of, text_of
from roostd.errors import RoostError
from roostd.jobs import ON_A_MACHINE, JobStatus
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event, summary

MOST_TAILED = (
    4 << 20
)  # of a running job's output: `condor_tail` has no offset, and sends all that it is asked
_MOST_LOG_BYTES = 64 << 20
_RECORD = re.compile(
    r"^(\d{3}) \([\d.]+\) (?:(\d{4})-)?(\d\d)[-/](\d\d)[ T]([\d:]{8})\S* (.*(?:\n[\t ].*)*)", re.M
)
_TOLD_BY_DETAIL = {Event.ABORT: "Removed: ", Event.HOLD: "Held: ", Event.RELEASE: "Released: "}
_ENDING = re.compile(r"\((return value|signal) (\d+)\)")
_SLOT = re.compile(r"SlotName: (\S+)|alias=([^&>]+)")


async def read_file(tools: Tools, path: str, offset: int, limit: int) -> Chunk:
    name = command([path])
    start = f"$((size + {offset} > 0 ? size + {offset} : 0))" if offset < 0 else str(offset)
    script = (
        f"test -f {name} || exit 0; size=$(wc -c <{name}) || exit 1; start={start}; echo $size $start\n"
        f"tail -c +$((start + 1)) <{name} | head -c {max(limit, 1)}"
    )
    call = Call("sh", script)
    head, _, data = (await tools.run(call, check=False)).partition(b"\n")
    if call.status:
        raise RoostError(f"Cannot read {path} {tools.host.where}: {call.words.rpartition(': ')[2]}.")
    size, begun = map(int, head.split() or (0, 0))
    return Chunk(data[: max(min(limit, size - begun), 0)], min(begun, size), size)


async def write_file(tools: Tools, path: str, lines: str) -> None:
    """By a rename, since another process may be reading it."""
    name, end = command([path]), secrets.token_hex(8)
    await tools.run(Call("sh", f"cat >{name}.$$ <<'{end}' && mv {name}.$$ {name}\n{lines}{end}"))


def part_of(data: bytes, offset: int, limit: int) -> Chunk:
    start = max(len(data) + offset, 0) if offset < 0 else min(offset, len(data))
    return Chunk(data[start : start + limit], start, len(data))


async def output(schedd: Schedd, job: Ad, stream: Stream, offset: int, limit: int) -> Chunk:
    name = "Err" if stream == "stderr" else "Out"
    path = text_of(job, f"MATCH_EXP_{name}") or text_of(job, name, "/dev/null")
    is_running = job.get("JobStatus") in ON_A_MACHINE
    # Before a job has run, a file of that name would be some earlier job's.
    if path == "/dev/null" or not (is_running or job.get("NumJobStarts") or job.get("NumShadowStarts")):
        return Chunk(b"", 0, 0)
    if is_running and _has_sandbox(job) and not job.get(f"Stream{name}"):
        tailed = await schedd.recent.answer((key_of(job), stream), lambda: _tail(schedd, job, stream))
        return part_of(tailed, offset, limit)
    return await read_file(schedd.tools, join(text_of(job, "Iwd"), path), offset, limit)


def _has_sandbox(job: Ad) -> bool:
    """In this run. Of a job that runs in place, `condor_tail` asks for ever."""
    if job.get("ShouldTransferFiles") in ("YES", "NO"):
        return job["ShouldTransferFiles"] == "YES"
    return integer_of(job, "TransferInFinished") >= integer_of(job, "JobCurrentStartDate", 1)


async def _tail(schedd: Schedd, job: Ad, stream: Stream) -> bytes:
    """Nothing, for a job that has just left its sandbox."""
    which = ("-no-stdout", "-stderr") if stream == "stderr" else ()
    call = schedd.call("condor_tail", "-maxbytes", str(MOST_TAILED), *which, _id(job), weight=0.1)
    data = await schedd.tools.run(call, check=False)
    return b"" if call.status else data


async def events(schedd: Schedd, job: Ad) -> list[JobEvent]:
    """From its event log if that can be read, and else the few that its ad gives the times of."""
    logged = []
    if path := text_of(job, "UserLog"):
        begins = r"^[0-9]{{3}} \({:03d}\.{:03d}\.".format(*key_of(job))
        records = shlex.quote(f"/{begins}/,/^[.][.][.]$/p")
        name = command([join(text_of(job, "Iwd"), path)])
        call = Call(
            "sh", f"date +%z; test -f {name} && tail -c {_MOST_LOG_BYTES} <{name} | sed -nE {records}"
        )
        zone, _, text = (await schedd.tools.text(call, check=False)).partition("\n")
        logged = parse_events(text, zone, job)
    return logged or _remembered(job)


def parse_events(text: str, zone: str, job: Ad) -> list[JobEvent]:
    """A log's times are its host's, whose `zone` is like +0100."""
    from datetime import datetime

    found: list[JobEvent] = []
    for code, year, month, day, clock, body in _RECORD.findall(text):
        written = f"{year or time.localtime().tm_year}-{month}-{day} {clock} {zone}"
        when = datetime.strptime(written, "%Y-%m-%d %H:%M:%S %z").timestamp()
        if int(code) == Event.SUBMIT:  # an older pool's job may have had this number
            found.clear()
        if words := _in_words(int(code), body, job):
            found.append(JobEvent(when, int(code), words))
    return found


def _in_words(code: int, body: str, job: Ad) -> str:
    headline, *details = (line.strip() for line in body.split("\n"))
    if code == Event.SUBMIT:
        return summary(Event.SUBMIT, job)
    if code == Event.EXECUTE and (places := _SLOT.findall(body)):
        return f"Started on {''.join(places[-1])}"
    if code == Event.TERMINATE and (ending := _ENDING.search(body)):
        return f"{'Died of signal' if ending[1] == 'signal' else 'Exited with code'} {ending[2]}"
    if code in _TOLD_BY_DETAIL and details:
        return _TOLD_BY_DETAIL[Event(code)] + details[0]
    return "" if headline.startswith("Image size") else headline.rstrip(".")


def _remembered(job: Ad) -> list[JobEvent]:
    status, since = integer_of(job, "JobStatus"), number_of(job, "EnteredCurrentStatus")
    found = [JobEvent(number_of(job, "QDate"), Event.SUBMIT, summary(Event.SUBMIT, job))]
    if started := number_of(job, "JobCurrentStartDate"):
        slot = text_of(job, "RemoteHost") or text_of(job, "LastRemoteHost")
        found.append(JobEvent(started, Event.EXECUTE, f"Started on {slot}"))
    last: dict[int, Event] = {
        JobStatus.COMPLETED: Event.TERMINATE,
        JobStatus.REMOVED: Event.ABORT,
        JobStatus.HELD: Event.HOLD,
        JobStatus.SUSPENDED: Event.SUSPEND,
    }
    return found + ([JobEvent(since, last[status], summary(last[status], job))] if status in last else [])


async def shell(schedd: Schedd, job: Ad, argv: tuple[str, ...]) -> int:
    if job.get("JobStatus") not in ON_A_MACHINE:
        raise RoostError(f"Job {_id(job)} is not running. `roost why {_id(job)}` says why.")
    tools = schedd.tools
    # The job's sshd gives the words to a shell.
    entering = schedd.call("condor_ssh_to_job", _id(job), *([shlex.join(argv)] if argv else []))
    end = secrets.token_hex(8)
    script = f'rm -f "$0"\n{tools.host.preparation}\nexec {entering.script}'
    path = await tools.text(
        Call("mktemp", f'f=$(mktemp) && echo "$f" && cat >"$f" <<\'{end}\'\n{script}\n{end}')
    )
    return await tools.host.run_in_terminal(path.strip())


def _id(job: Ad) -> str:
    return "{}.{}".format(*key_of(job))
