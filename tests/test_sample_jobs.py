"""The packet-switch simulator, against known results of queueing theory."""

import re
import subprocess
import sys

import pytest

from roost.folders import bundled

SIMULATOR = bundled("sample_pool") / "jobs" / "switch" / "switchsim.py"


def simulate(options):
    command = [sys.executable, SIMULATOR, *options.split()]
    return subprocess.run(command, capture_output=True, text=True)


def results(options):
    last = simulate(options).stdout.splitlines()[-1]
    return {name: float(value) for name, value in re.findall(r"(\w+) ([\d.]+)", last)}


@pytest.mark.parametrize(("ports", "cycles", "limit"), [(2, 10_000, 0.75), (64, 500, 0.586)])
def test_a_saturated_crossbar_reaches_the_head_of_line_limit(ports, cycles, limit):
    found = results(f"--ports {ports} --stages 1 --load 1 --cycles {cycles}")
    assert found["throughput"] == pytest.approx(limit, abs=0.02)
    assert found["loss"] == pytest.approx(100 * (1 - limit), abs=3)


@pytest.mark.parametrize("stages", [2, 4, 7])
def test_a_light_load_passes_whole_in_a_cycle_a_stage(stages):
    found = results(f"--stages {stages} --load 0.05 --cycles 2000")
    assert found == pytest.approx({"throughput": 0.05, "loss": 0, "delay": stages}, rel=0.1)


def test_one_hot_output_caps_the_whole_switch():
    share_of_port_0 = 0.1 + 0.9 / 16
    found = results("--traffic hotspot --load 0.9 --cycles 2000")
    assert found["throughput"] == pytest.approx(1 / (16 * share_of_port_0), abs=0.03)


def test_bursts_lose_more_than_even_traffic():
    bursty, even = (results(f"--traffic {kind} --load 0.4 --cycles 1000") for kind in ("bursty", "uniform"))
    assert bursty["loss"] > even["loss"] + 5


def test_a_seed_repeats_a_run_and_progress_is_printed():
    first, again, other = (simulate(f"--cycles 200 --seed {seed}").stdout for seed in (5, 5, 6))
    assert first == again != other
    assert " 50%  cycle 100 " in first


@pytest.mark.parametrize("options", ["--ports 12", "--load 1.5", "--load nan", "--cycles 0"])
def test_an_impossible_option_is_refused(options):
    done = simulate(options)
    assert done.returncode == 2 and options.split()[0] in done.stderr.splitlines()[-1]
