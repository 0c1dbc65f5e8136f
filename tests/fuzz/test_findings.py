"""Each kind of fault that fuzzing has found."""

import json
import struct

import pytest

from roost.files import read_toml
from roost.workflows.dagman_log import DagmanLog
from roostd.ckpt import archive
from roostd.dagman import journal
from roostd.errors import SourceError
from roostd.lang import dag, eventlog
from roostd.lang.eventlog import Event
from roostd.wire.framing import Decoder, FrameError
from tests.fuzz.records import image_of

ENDLESS = "9" * 5000  # more digits than Python converts
HEADER = {"kind": "self-made", "platform": "", "taken": 1, "command": [], "notes": {}}
FILE, FOLDER, LINK = 0o100644, 0o40755, 0o120777


@pytest.mark.parametrize("data", ["text", 1, [], {}])
def test_a_message_whose_data_is_not_raw_bytes_is_refused(data):
    body = json.dumps({"data": data}).encode()
    with pytest.raises(FrameError):
        Decoder().feed(struct.pack("!Ii", len(body), -1) + body)


@pytest.mark.parametrize(
    ("header", "name", "mode", "size", "target"),
    [
        (HEADER, "link", LINK, 0, ""),
        (HEADER, "link", LINK, 0, "x" * 5000),
        (HEADER, "hard", FILE, 0, "absent"),
        (HEADER, "hard", FILE, 0, "folder"),
        (HEADER, "file", FILE, -1, ""),
        (HEADER, "x" * 256, FILE, 0, ""),
        (HEADER | {"taken": 10**400}, "file", FILE, 0, ""),
    ],
    ids=range(7),
)
def test_an_image_that_cannot_be_so_is_blamed_and_not_the_machine(tmp_path, header, name, mode, size, target):
    entries = (["files", "folder", FOLDER, 1, 0, ""], ["files", name, mode, 1, size, target])
    records = [f"\1\0{json.dumps(header)}", *(f"\2\0{json.dumps(entry)}" for entry in entries), "\5\0"]
    (tmp_path / "image").write_bytes(image_of("\f".join(records).encode()))
    with pytest.raises(archive.Damaged):
        archive.unpack(str(tmp_path / "image"), {"files": str(tmp_path)})


@pytest.mark.parametrize(
    "line",
    [
        {"stopped": 31, "code": 1},
        {"stopped": 3, "code": "1"},
        {"ended": [1]},
        *(["B", "Failed", 1, "", 8, 0, 2, True, 3, codes] for codes in ({"x": 1}, {"3": None}, [1], 7)),
    ],
)
def test_a_journal_with_a_value_of_the_wrong_kind_is_damaged_at_that_line(line):
    with pytest.raises(SourceError, match=r"flow\.journal:2: this line is damaged"):
        journal.Record("flow.journal").take(f"{journal.opening('j', 7, [])}{json.dumps(line)}\n".encode())


def test_a_journal_whose_nodes_have_no_names_is_damaged():
    with pytest.raises(SourceError, match=r":1: this line is damaged"):
        journal.Record("flow.journal").take(journal.opening("j", 7, [1]).encode())


def test_an_event_is_written_whatever_bytes_and_numbers_its_job_has():
    job = {"Note": "caf\udce9", "ExitCode": float("nan"), "RemoteUserCpu": float("inf")}
    assert "caf\\udce9\n" in eventlog.record(Event.NOTE, job, 0)
    assert "(return value 0)" in eventlog.record(Event.TERMINATE, job, 0)


@pytest.mark.parametrize("value", [ENDLESS, f"[{{ a = 0x{ENDLESS} }}]", str(2**63)], ids=len)
def test_a_toml_number_past_64_bits_is_refused(tmp_path, value):
    (tmp_path / "plan.toml").write_text(f"port = {value}\n")
    with pytest.raises(SourceError, match=r"plan\.toml: .*number"):
        read_toml(tmp_path / "plan.toml", version=1)


def test_dagmans_log_is_read_past_an_endless_number():
    log = DagmanLog(dag.read("flow.dag", lambda _: "JOB A a.sub\n"), 7)
    banner = "condor_scheduniv_exec.{}.0 (CONDOR_DAGMAN) STARTING UP\n"
    lines = f"Retrying node A (retry #{ENDLESS}\nEvent: ULOG_SUBMIT for HTCondor Node A (8.0.0)\n"
    log.take((banner.format(ENDLESS) + banner.format(7) + lines).encode())
    assert log.nodes["A"].cluster == 8
