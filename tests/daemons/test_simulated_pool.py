"""The real cores under seeded schedules of faults. `make simulate` runs thousands."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.simulation.mutations import MUTATIONS

pytestmark = pytest.mark.slow


def simulate(*options):
    """In a process of its own, which fixes the order of sets, and takes a mutation with it when it ends."""
    command = [sys.executable, "-m", "tests.support.simulation", *map(str, options)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_the_promises_hold_under_seeded_faults(first):
    done = simulate("--seed", first, "--count", 20)
    assert done.returncode == 0 and "20 schedules" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("name", MUTATIONS)
def test_the_schedules_catch_a_slip_in_the_product(name):
    done = simulate("--mutation", name, "--count", 300)
    assert done.returncode == 1, done.stdout + done.stderr
    assert any(promise in done.stdout for promise in MUTATIONS[name].breaks), done.stdout + done.stderr


def test_a_failure_says_how_to_replay_it_and_the_replay_is_exact():
    failure, advice, *_ = simulate("--mutation", "outbox-dropped", "--count", 300).stdout.splitlines()
    options = advice.partition("tests.support.simulation")[2].split()
    trace = simulate(*options).stdout
    assert failure in trace and "FAULT" in trace
    assert simulate(*options).stdout == trace
