"""The submit side of a transfer, when steps are repeated, cut off, or overtaken by a later run."""

import asyncio
import os
import tempfile
import threading
from pathlib import Path

import pytest

from roostd.errors import RoostError
from roostd.schedd.agent import Errands
from roostd.schedd.job_files import JobFiles
from roostd.wire.runs import OUTPUT_LOST


@pytest.fixture
def job(tmp_path):
    return {"Iwd": str(tmp_path), "QDate": 1}


def staged(job, run, *texts):
    files = JobFiles(job, run, Path(job["Iwd"], "spool"))
    for index, text in enumerate(texts):
        files.stage_output(index, 0, text)
    return files, [(f"file{index}", 0o644, len(text)) for index, text in enumerate(texts)]


def test_an_older_file_at_the_destination_never_passes_for_an_output_that_was_lost(job, tmp_path):
    (tmp_path / "file0").write_text("old")
    files, entries = staged(job, "1.0#1", b"new")
    files.clean_up()
    with pytest.raises(RoostError, match=OUTPUT_LOST):
        files.prepare(entries)


def test_a_first_chunk_that_comes_again_late_leaves_no_hole(job):
    files, _ = staged(job, "1.0#1", b"ab")
    files.stage_output(0, 2, b"cd")
    files.stage_output(0, 0, b"ab")
    with pytest.raises(RoostError, match=OUTPUT_LOST):
        files.stage_output(0, 4, b"ef")
    with pytest.raises(RoostError, match=OUTPUT_LOST):
        files.prepare([("file0", 0o644, 4)])


def test_renames_that_were_cut_off_ask_for_the_outputs_again(job):
    files, entries = staged(job, "1.0#1", b"a", b"b")
    moves = files.prepare(entries)["moves"]
    os.replace(*moves[0])
    with pytest.raises(RoostError, match=OUTPUT_LOST):
        files.place(moves)


def test_a_run_clears_away_what_the_one_before_it_staged(job, tmp_path):
    staged(job, "1.0#9", b"half")
    files, entries = staged(job, "1.0#10", b"whole")
    files.place(**files.prepare(entries))
    assert [path.name for path in tmp_path.iterdir()] == ["file0"]


def test_two_runs_do_not_share_a_copy_on_another_file_system(job, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        if os.stat(far).st_dev == tmp_path.stat().st_dev:
            pytest.skip("the temporary folder must not be on /dev/shm")
        job["TransferOutputRemaps"] = f"file0 = {far}/result"
        (first, old), (second, new) = staged(job, "1.0#1", b"old"), staged(job, "1.0#3", b"new")
        moves = second.prepare(new)
        first.prepare(old)
        second.place(**moves)
        first.clean_up()
        assert {path.name: path.read_text() for path in Path(far).iterdir()} == {"result": "new"}


async def test_a_step_that_is_stuck_holds_up_its_jobs_later_runs_and_no_other_job(job, tmp_path, monkeypatch):
    errands, server_answers = Errands(tmp_path), threading.Event()
    stream_output = JobFiles.stream_output

    def on_a_slow_server(files, attribute, offset, data):
        if data == b"superseded":
            server_answers.wait(60)
        stream_output(files, attribute, offset, data)

    def write(run, name, data):
        step = {"step": "stream_output", "attribute": "Out", "offset": 0, "data": data}
        return asyncio.create_task(errands.do("transfer", run=run, job=job | {"Out": name}, **step))

    monkeypatch.setattr(JobFiles, "stream_output", on_a_slow_server)
    given_up = write("1.0#1", "out", b"superseded")
    await asyncio.sleep(0)
    given_up.cancel()
    later = write("1.0#2", "out", b"last")
    await write("1.1#1", "other", b"")
    assert not (tmp_path / "out").exists()
    server_answers.set()
    await later
    assert (tmp_path / "out").read_text() == "last"
