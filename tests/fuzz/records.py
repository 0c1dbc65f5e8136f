"""Targets for what programs write: frames, images, a workflow's journal, and event logs."""

import errno
import io
import json
import os
import struct
import zlib

from roost.workflows.dagman_log import DagmanLog
from roostd.ckpt import archive
from roostd.dagman import journal
from roostd.dagman.progress import Progress, State, Status, ending
from roostd.lang import dag, eventlog
from roostd.lang.classad import Expr
from roostd.lang.eventlog import Event
from roostd.shell.files import remove_tree
from roostd.wire import codec
from roostd.wire.framing import Decoder, encode
from roostd.wire.link import HELLO
from tests.fuzz.target import NEXT_FILE, Target, text_of

_MESSAGES = (
    HELLO,
    {
        "_op": "submit",
        "_id": 2,
        "jobs": [{"Rank": Expr("Mips"), "n": [1.5, None, "caf\udce9"]}],
        "last": True,
    },
    {"_re": 2, "_more": True, "data": b"\0\xff"},
)
_HEADER = json.dumps(archive.Header(archive.SELF_MADE, "", 1.0, ["run.sh"], {})._asdict())
_RECORDS = (
    f"\1\0{_HEADER}",
    '\2\0["files", "d", 16877, 1, 0, ""]',
    '\2\0["files", "d/f", 33188, 1, 9, ""]',
    "\3\2data",
    "\4\0packed",
    '\2\0["files", "d/hard", 33188, 1, 9, "d/f"]',
    '\2\0["files", "soft", 41471, 1, 0, "../../.."]',
    '\2\0["files", "pipe", 4516, 1, 0, ""]',
    "\5\0",
)
_DAGMAN_LOG = """\
01/02/26 10:00:00 ** condor_scheduniv_exec.7.0 (CONDOR_DAGMAN) STARTING UP
01/02/26 10:00:00 USING RESCUE DAG flow.dag.rescue001
01/02/26 10:00:01 Running PRE script of Node A...
01/02/26 10:00:01 PRE Script of node A completed successfully.
01/02/26 10:00:02 Submitting HTCondor Node A job(s)...
01/02/26 10:00:02 Event: ULOG_SUBMIT for HTCondor Node A (8.0.0)
01/02/26 10:00:03 Node A job proc (8.0.0) failed with status 3.
01/02/26 10:00:03 POST Script of Node A died on signal 9
01/02/26 10:00:04 Retrying node A (retry #1 of 2)...
01/02/26 10:00:05 Event: ULOG_JOB_ABORTED for HTCondor Node B (9.0.0)
01/02/26 10:00:05 Node B job completed
01/02/26 10:00:06 ERROR: Warning is fatal
"""


def check_frames(data):
    """The first byte is the size of the pieces in which the rest arrives."""
    size, stream, decoder = 1 + sum(data[:1]), data[1:], Decoder()
    messages = [each for at in range(0, len(stream), size) for each in decoder.feed(stream[at : at + size])]
    frames = b"".join(map(encode, messages))
    assert b"".join(map(encode, Decoder().feed(frames))) == frames


def check_message(data):
    """With true lengths, which the fuzzer would seldom hit on."""
    for message in Decoder().feed(struct.pack("!Ii", len(data), -1) + data):
        frame = encode(message)
        assert list(map(encode, Decoder().feed(frame))) == [frame]


def image_of(data):
    """Each part is a record's type, offset and body. It gets a true checksum, or nothing would get by."""
    image, checksum = io.BytesIO(), 0
    image.write(archive.MAGIC + struct.pack("!H", archive.VERSION))
    for part in data.split(NEXT_FILE):
        kind, offset, body = sum(part[:1]), sum(part[1:2]), part[2:]
        body = zlib.compress(body) if kind == 4 and not offset else body
        head = struct.pack("!BIQ", kind, len(body), offset)
        checksum = zlib.crc32(head + body, checksum)
        image.write(head + struct.pack("!I", checksum) + body)
    return image.getvalue()


def check_image(data):
    with open("image", "wb") as file:
        file.write(data if data.startswith(archive.MAGIC[:1]) else image_of(data))
    os.mkdir("unpacked")
    try:
        archive.unpack("image", {"files": "unpacked"})
    except OSError as error:  # a file that is too big for this file system, or too deep in it
        if error.errno not in (errno.EFBIG, errno.ENAMETOOLONG):
            raise
    finally:
        remove_tree("unpacked")


def check_journal(data):
    record = journal.Record("flow.dag.roost.journal")
    record.take(data[: len(data) // 2])
    record.take(data[len(data) // 2 :])
    # What the runner and the console go on to do with it.
    for name, progress in record.nodes.items():
        assert isinstance(name, str)
        journal.entry(name, progress)
        [ending(int(code)) * (count > 0) for code, count in (progress.codes or {}).items()]
    if record.stopped:
        Status(record.stopped[0]), ending(record.stopped[1])
    ending(record.ended or 0)


def check_dagman_log(data):
    workflow = dag.read("flow.dag", lambda _: "JOB A a.sub\nJOB B a.sub\nSCRIPT POST A run.sh\n")
    DagmanLog(workflow, 7).take(data)


def check_event(data):
    """Roost writes event logs and reads none. No text in a job's ad may add a record, or end one early."""
    text = text_of(data)
    try:
        value = codec.loads(text)
    except (ValueError, RecursionError):
        value = text
    named = ("Note", "HoldReason", "RemoveReason", "ReleaseReason", "VacateReason", "RemoteHost", "ExitCode")
    job = {"ClusterId": 1, "ProcId": 0, **dict.fromkeys((*named, "MemoryUsage", "RemoteUserCpu"), value)}
    for event in set(Event) - {Event.SUBMIT, Event.CHECKPOINT}:
        eventlog.summary(event, job)
        lines = eventlog.record(event, job, 0).split("\n")
        assert [line for line in lines if not line.startswith("\t")][1:] == ["...", ""]


def _journals():
    failed = Progress(State.FAILED, 1, "it failed", 8, 0, 2, True, 3, {"3": 2})
    begun = journal.opening("lab#7.0#1", 7, ["A"]) + journal.entry("B", failed)
    return [begun + journal.fact(stopped=3, code=1) + journal.fact(ended=1)]


_JSON = 'null true [] {} "" -1 1e999 NaN 9223372036854775808 \\u0000 \\ud800 \\udce9'

TARGETS = {
    "frames": Target(check_frames, lambda: [b"\6" + b"".join(map(encode, _MESSAGES))], _JSON),
    "codec": Target(check_message, lambda: map(codec.dumps, _MESSAGES[:2]), f'{_JSON} {{"$": "data":'),
    "image": Target(
        check_image,
        lambda: (records := "\f".join(_RECORDS).encode(), image_of(records)),
        f"{_JSON} soft/ ../ 9223372036854775807",
    ),
    "journal": Target(check_journal, _journals, _JSON),
    "dagman-log": Target(check_dagman_log, lambda: [_DAGMAN_LOG], "9" * 60),
    "event-log": Target(check_event, lambda: ["lost\n...\n005 (001.000.000) forged", "12.5"], _JSON),
}
