"""The verbs that run a pool, on a personal one."""

import pytest

from tests.support.pools import wait_until


def machine(roost):
    (node,) = roost("node", "list", "--json").json
    return node


@pytest.mark.slow
def test_a_listing_that_starts_the_pool_and_asks_two_daemons_at_once_sees_the_machine(roost):
    assert machine(roost)["TotalCpus"] == 2


@pytest.mark.slow
def test_a_pause_suspends_jobs_and_a_resume_lets_them_go_on(roost):
    def status():
        return roost("q", "--json").json[0]["JobStatus"]

    roost("run", "sleep", "600")
    wait_until(lambda: status() == 2)
    name = machine(roost)["Name"]
    assert roost("node", "pause", name).out == f"Paused {name}.\n"
    wait_until(lambda: status() == 7 and "Paused" in roost("node", "list").out)
    assert f"roost node resume {name}" in roost("doctor").out
    roost("node", "resume", name)
    wait_until(lambda: status() == 2)
    assert roost("complete", "--", "roost node drain ").out == f"{name}\t\n"


@pytest.mark.slow
def test_the_doctor_finds_a_stopped_daemon(roost):
    assert roost("doctor").status == 0
    assert roost("daemon", "stop", "nego*", "--json").json == {"done": ["negotiator"], "problems": []}
    wait_until(lambda: roost("daemon", "list", "negotiator", "--json").json[0]["State"] == "Off")
    found = roost("doctor")
    assert found.status == 1 and "Run `roost daemon start negotiator`." in found.out
    roost("daemon", "start", "negotiator")
    assert roost("doctor").status == 0
    (line,) = roost("daemon", "log", "master", "-n", "1").out.splitlines()
    assert "started the negotiator" in line


@pytest.mark.slow
def test_daemons_are_named_by_their_host_as_in_a_shared_pool(roost):
    def listed(*patterns):
        return [daemon["Name"] for daemon in roost("daemon", "list", *patterns, "--json").json]

    host = machine(roost)["Name"]
    assert listed(host) == listed()
    assert listed(f"schedd@{host}", "startd@*") == ["schedd", "startd"]
    assert roost("daemon", "restart", "startd@*", "--json").json == {"done": ["startd"], "problems": []}


def test_the_doctor_points_at_the_line_of_a_broken_setting(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(tmp_path))
    (tmp_path / "roost.conf").write_text("NUM_CPUS = 2\nthis is no setting\n")
    result = cli("doctor", "--json")
    (finding,) = result.json
    assert (result.status, finding["Layer"]) == (1, "settings") and "roost.conf:2" in finding["Text"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        ("node drain nowhere", 1, "`roost node list`"),
        ("node drain lab[9-1]", 2, "is not a range"),
        ("node approve here", 1, "on one computer"),
        ("daemon restart shedd", 1, "There are: "),
        ("config set A 1 --host nowhere", 1, "no host 'nowhere'"),
        ("config set A 1 --host=", 2, "is empty"),
        ("exec", 2, "missing COMMAND"),
        ("--pool personal exec true", 1, "needs the plan"),
        ("user add Robert;", 1, "cannot name a user"),
        ("--readonly exec true", 1, "--readonly forbids"),
        ("--readonly node remove node2", 1, "--readonly forbids"),
    ],
)
def test_a_slip_gets_advice(roost, words, status, advice):
    result = roost(*words.split())
    assert (result.status, result.out) == (status, "") and advice in result.err
