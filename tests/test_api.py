import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import roost
from tests.support.pools import wait_until

MANUAL = (Path(__file__).parents[1] / "docs" / "python-api.md").read_text()
slow = pytest.mark.slow


@pytest.fixture
def client(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    with roost.connect() as client:
        yield client


def test_the_manual_covers_exactly_what_is_exported():
    assert set(re.findall(r"\broost\.(\w+)", MANUAL)) == set(roost.__all__)
    methods = {name for name in vars(roost.Client) if not name.startswith("_")}
    assert set(re.findall(r"\bpool\.(\w+)\(", MANUAL)) == methods
    assert all(getattr(roost, name) for name in roost.__all__)


@slow
def test_the_manuals_examples_run(lab):
    examples = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    assert len(examples) > 1
    for example in examples:
        done = subprocess.run([sys.executable, "-c", example], cwd=lab.folder, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)


@slow
async def test_it_works_inside_a_running_event_loop(client):
    job = client.run(["sh", "-c", "echo $WORD; echo oops >&2"], env={"PATH": "/bin:/usr/bin", "WORD": "hi"})
    assert client.wait(job)
    assert (client.logs(job), client.logs(job, stderr=True)) == (b"hi\n", b"oops\n")


@slow
def test_threads_share_a_client(client):
    def echo(number):
        job = client.run(["echo", number])
        client.wait(job)
        return int(client.logs(job))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(echo, range(8))) == list(range(8))


@slow
def test_actions_return_how_many_jobs_they_changed(client):
    def statuses():
        return [row["JobStatus"] for row in client.q(job)]

    job = client.run(["sleep", 600], count=2, hold=True)
    assert (client.hold(job), client.prio(f"{job}.1", -2), client.edit(job, "RequestMemory", "64MB")) == (
        0,
        1,
        2,
    )
    assert client.q(constraint="JobPrio < 0", attrs=["ProcId", "RequestMemory"]) == [
        {"ProcId": 1, "RequestMemory": 64}
    ]
    assert client.release(constraint="ProcId == 0") == 1
    wait_until(lambda: statuses() == [2, 5])
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0.05)
    assert client.suspend(job) == 1
    wait_until(lambda: statuses() == [7, 5])
    assert client.continue_(job) == 1
    wait_until(lambda: statuses() == [2, 5])
    assert (client.vacate(job), client.rm(job), client.wait(job)) == (1, 2, False)
    assert client.fetch(job) == []


@slow
def test_slips_become_warnings_at_the_callers_line(client):
    with pytest.warns(roost.SubmitWarning, match="no machine can meet") as caught:
        job = client.run(["true"], request_memory="900TB")
    assert caught[0].filename == __file__
    assert "900 TB" in client.why(job)


@slow
def test_mistakes_raise_and_leave_the_client_usable(client):
    for mistake in (
        lambda: client.rm(),
        lambda: client.rm(99),
        lambda: client.wait("soon"),
        lambda: client.logs(99),
        lambda: client.run("echo hi"),
        lambda: client.run(["true"], rank="1\nqueue 5"),
        lambda: client.submit("absent.sub"),
        lambda: client.q(constraint="1 +"),
    ):
        with pytest.raises(roost.RoostError):
            mistake()
    with pytest.raises(TypeError):
        client.rm(12.10)
    assert client.q() == []


def test_evaluate_gives_plain_values():
    assert roost.evaluate("{A + TARGET.B, C}", my={"A": "1"}, target={"B": "2"}) == [3, None]
    with pytest.raises(roost.RoostError):
        roost.evaluate("1 / 0")


@slow
def test_clients_that_are_dropped_unclosed_hang_up_quietly(lab):
    program = """if True:
        import gc, psutil, time, roost
        with roost.connect() as pool:
            pool.q()
        files = psutil.Process().num_fds()
        for _ in range(20):
            roost.connect().q()
        gc.collect()
        deadline = time.monotonic() + 60
        while psutil.Process().num_fds() > files:
            assert time.monotonic() < deadline
            time.sleep(0.02)
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=lab.folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
