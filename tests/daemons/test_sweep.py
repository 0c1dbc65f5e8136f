"""A process that a starter has once seen is found by its successor, with no other trace of its job."""

import os
import resource
import signal
import subprocess

import pytest

from roostd.shell import processes
from roostd.startd.starter.tree import Tree
from roostd.startd.sweep import sweep, write_roll


@pytest.fixture
def stray():
    with subprocess.Popen(["/bin/sleep", "1000"], env={}) as process:
        yield process
        process.kill()


def identity(process):
    return process.pid, processes.status(process.pid).born


def test_a_roll_that_cannot_be_written_whole_leaves_the_last_one(tmp_path, stray):
    folder = tmp_path / "starter"
    folder.mkdir()
    write_roll(str(folder), [identity(stray)])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        write_roll(str(folder), [identity(stray)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    sweep([folder])
    assert stray.wait(timeout=10) == -signal.SIGKILL
    assert not os.path.exists(folder)


def test_a_member_that_one_walk_of_the_tree_misses_stays_until_it_dies(stray, monkeypatch):
    tree, member = Tree(stray.pid), identity(stray)
    tree.sample()
    monkeypatch.setattr(tree, "everyone", list)
    tree.sample()
    assert member in tree.members
    stray.kill()
    stray.wait()
    tree.sample()
    assert member not in tree.members
