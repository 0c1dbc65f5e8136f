"""`up`, `down`, `config` and the console's entrance."""

import os
import socket
from pathlib import Path

import pytest

from roost.pools.personal import personal_pool
from tests.support.pools import wait_until

slow = pytest.mark.slow


def cores(roost):
    return [slot["TotalCpus"] for slot in roost("status", "--json").json]


@slow
def test_up_and_down_can_be_repeated(roost):
    assert roost("down") == (0, "The personal pool is down already.\n", "")
    assert roost("up", "--cpus", "3").status == 0
    assert roost("up") == (0, "The personal pool is up already.\n", "")
    assert cores(roost) == [3]
    assert "now offers 5 cores" in roost("up", "--cpus", "5").out
    wait_until(lambda: cores(roost) == [5])
    assert roost("down", "--fast") == (0, "The personal pool is down.\n", "")
    assert not personal_pool().is_up()


@slow
def test_a_pool_that_is_down_starts_on_demand_with_its_queue(roost):
    roost("run", "--hold", "true")
    roost("down")
    assert len(roost("q", "--json").json) == 1


@slow
def test_the_verb_that_starts_the_pool_sees_its_machine(roost):
    assert cores(roost) == [2]


@slow
def test_a_state_folder_too_deep_for_a_socket_path_works(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / ("deep" * 30) / ("er" * 50)))
    try:
        assert cli("run", "--wait", "echo", "hi")[:2] == (0, "hi\n")
    finally:
        cli("down", "--fast")


def test_a_state_folder_that_cannot_be_made_gives_a_message(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "file" / "home"))
    for verb in ("up", "q"):
        result = cli(verb)
        assert result.status == 1 and str(tmp_path / "file") in result.err


@slow
def test_an_unreachable_host_is_named(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = cli(
            "--ssh-config", os.devnull, "--pool", f"ssh://127.0.0.1:{closed.getsockname()[1]}", "q", "--json"
        )
    assert (result.status, result.out) == (1, "")
    assert "127.0.0.1" in result.err


def test_settings_of_a_stopped_pool_are_changed_and_read_without_starting_it(roost):
    assert roost("config", "set", "GREETING", "  $(NUM_CPUS) cores").status == 0
    assert roost("config", "get", "greeting") == (0, "2 cores\n", "")
    assert roost("config", "get", "GREETING", "--json").json["raw"] == "$(NUM_CPUS) cores"
    assert "2 cores" in roost("config", "list", "greet").out
    assert roost("config", "unset", "GREETING").status == 0
    assert roost("config", "get", "GREETING")[:2] == (1, "")
    assert not personal_pool().is_up()


def test_a_bad_setting_is_refused_and_a_misspelt_one_is_pointed_out(roost):
    assert roost("config", "set", "NUM_CPUS", "many").status == 1
    assert roost("config", "get", "NUM_CPUS").out == "2\n"
    assert "`NUM_CPUS`" in roost("config", "get", "NUM_CPU").err
    assert "`NUM_CPUS`" in roost("config", "set", "NUM_CPU", "4").err


@slow
def test_config_set_reconfigures_a_running_pool(roost):
    roost("up")
    assert roost("config", "set", "NUM_CPUS", "5") == (0, "NUM_CPUS = 5\n", "")
    wait_until(lambda: cores(roost) == [5])


def test_a_file_is_read_over_the_defaults_with_its_lines(cli):
    Path("site.conf").write_text(
        "DAEMON_LIST = MASTER, SHARED_PORT\nGRACE = $(KILLING_TIMEOUT)\ts\nA = $(B)\nB = $(A)\n"
    )
    assert cli("config", "get", "GRACE", "--file", "site.conf") == (0, "30\ts\n", "")
    assert "site.conf:2" in cli("config", "get", "-v", "GRACE", "--file", "site.conf").out
    assert cli("config", "get", "A", "--file", "site.conf")[:2] == (1, "")
    assert cli("config", "get", "A", "--file", "absent")[:2] == (1, "")


def test_a_slip_in_a_configuration_file_is_warned_of_at_its_line(cli):
    Path("site.conf").write_text("warning : not for production\nQUIET = 900 # seconds\n")
    for words in (["get", "QUIET"], ["list", "QUIET"]):
        result = cli("config", *words, "--file", "site.conf", "--json")
        assert result.status == 0 and "900 # seconds" in str(result.json)
        first, second = result.err.splitlines()
        assert first == "site.conf:1: not for production"
        assert second.startswith("site.conf:2: QUIET: `# seconds` is part of the value")


def test_eval_gives_a_terminal_the_bare_value(terminal):
    screen = terminal("eval", "--my", "A=2", "{A * 3, error}")
    assert (screen.finish(), screen.text) == (0, "{6, error}\n")


def test_eval_gives_a_script_json_with_null_for_error(cli):
    assert cli("eval", "{1, error, [a = 1/0]}").json == {"type": "list", "value": [1, None, {"a": None}]}
    assert cli("eval", "--", "1 +")[:2] == (1, "")


@slow
def test_the_console_opens_and_leaves_jobs_running(roost, terminal):
    roost("run", "sleep", "600")
    screen = terminal("--readonly")
    screen.shows("(?i)overview")
    screen.type("q")
    assert screen.finish() == 0
    assert len(roost("q", "--json").json) == 1
