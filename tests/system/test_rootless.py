"""Checkpoints in the personal pool of a user who has no privilege at all."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

import roost
import roostd
from tests.support.pools import wait_until
from tests.support.travelling import CRIU, build_programs, skip_without_criu

pytestmark = pytest.mark.slow

JOB = """
universe = standard
executable = orbit
arguments = 2000 8 $ENV(HOME)/gate
output = out
log = log
queue
"""


@pytest.fixture
def home():
    """With a copy of Roost, since the checkout and our own Python may be closed to others."""
    skip_without_criu()
    if os.geteuid():
        pytest.skip("the other tests of checkpoints are without root already")
    with tempfile.TemporaryDirectory() as name:
        for package in (roost, roostd, psutil):
            shutil.copytree(package.__path__[0], Path(name, "lib", package.__name__))
        build_programs(Path(name))
        subprocess.run(["chown", "-R", "nobody", name], check=True)
        try:
            yield Path(name)
        finally:
            as_nobody(Path(name), "down", "--fast")


def as_nobody(home, *arguments):
    nobody = pwd.getpwnam("nobody")
    env = {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": f"{home}/lib", "ROOST_POOL": "personal"}
    argv = ["/usr/bin/python3", "-m", "roost", *arguments]
    identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return subprocess.run(argv, cwd=home, env=env, capture_output=True, text=True, **identity).stdout


def test_a_job_is_vacated_and_goes_on(home):
    (home / "job.sub").write_text(JOB)
    as_nobody(home, "config", "set", "CRIU", CRIU)
    as_nobody(home, "submit", "job.sub")
    assert "rootless" in as_nobody(
        home, "status", "--attrs", "CheckpointPlatform,CheckpointProblem", "--json"
    )
    wait_until(lambda: as_nobody(home, "logs", "1"))
    as_nobody(home, "vacate", "1")
    wait_until(lambda: (home / "log").read_text().count("Job executing") == 2)
    (home / "gate").touch()
    as_nobody(home, "wait", "1", "--timeout", "100")

    assert len((home / "gate.starts").read_text().splitlines()) == 1
    (again := home / "again").mkdir()
    at_rest = subprocess.run([home / "orbit", "2000", "8", "../gate"], cwd=again, capture_output=True)
    assert (home / "out").read_bytes() == at_rest.stdout != b""
