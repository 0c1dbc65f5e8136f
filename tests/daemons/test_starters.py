"""What a machine keeps from one job for the next, and when it lets go of it."""

import os
import subprocess
import sys

import pytest

from roostd.startd.starter import scratch
from roostd.startd.starter.scratch import Scratches


def test_an_empty_folder_is_passed_on_under_the_next_name(tmp_path):
    scratches = Scratches(str(tmp_path))
    scratches.make(tmp_path / "1.0")
    held = os.open(tmp_path / "1.0", os.O_PATH)  # so that its number cannot be given out again
    scratches.pass_on(tmp_path / "1.0")
    scratches.make(tmp_path / "1.1")
    assert os.listdir(tmp_path) == ["1.1"]
    assert os.path.samestat(os.fstat(held), os.stat(tmp_path / "1.1"))
    os.close(held)


@pytest.mark.parametrize(
    "deed", ["touch 1.0/.left", "chmod 777 1.0", "rmdir 1.0", "mv 1.0 ../moved; ln -s ../moved 1.0"]
)
def test_the_next_job_gets_nothing_that_a_job_did_to_its_folder(tmp_path, deed):
    (folder := tmp_path / "starter").mkdir()
    scratches = Scratches(str(folder))
    scratches.make(folder / "1.0")
    subprocess.run(["sh", "-ec", deed], cwd=folder, check=True)
    scratches.pass_on(folder / "1.0")
    scratches.make(folder / "1.1")
    assert [(path.name, oct(path.lstat().st_mode)) for path in folder.rglob("*")] == [("1.1", "0o40700")]


def test_a_folder_that_no_job_comes_for_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "PASSING_SECONDS", 0)
    scratches = Scratches(str(tmp_path))
    scratches.make(tmp_path / "1.0")
    scratches.pass_on(tmp_path / "1.0")
    assert scratches.tidy() is None
    assert not os.listdir(tmp_path)


@pytest.mark.slow
def test_a_spare_starter_leaves_when_its_time_is_up(tmp_path):
    program = """if True:
        import asyncio, pathlib, sys
        from roostd.startd.starters import Starters

        async def main():
            gone = asyncio.Event()
            starters = Starters(pathlib.Path(sys.argv[1]), {}, lambda *_: gone.set(), spare_seconds=0.1)
            print(starters.all_gone)
            await gone.wait()
            print(starters.all_gone)

        asyncio.run(main())
    """  # apart, since it adopts orphans and reaps every child
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True, timeout=60)
    assert printed.split() == ["False", "True"]
    assert not os.listdir(tmp_path)
