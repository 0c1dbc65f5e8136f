import time

import pytest

from roost import display
from roostd.lang.classad import Expr


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("plain [bold] é 日本\u00a0x", "plain [bold] é 日本\u00a0x"),
        ("\x1b[2Ja\nb\tc\x07", "\\x1b[2Ja\\nb\\tc\\x07"),
        ("\x9b1m", "\\x9b1m"),
        ("gpj.\u202eexe", "gpj.\\u202eexe"),
        ("caf\udce9", "caf\\xe9"),
    ],
)
def test_safe_spells_out_what_could_steer_a_terminal(text, shown):
    assert display.safe(text) == shown


@pytest.mark.parametrize(
    ("seconds", "text"), [(-3, "0s"), (59.9, "59s"), (185, "3m 05s"), (7380, "2h 03m"), (273600, "3d 04h")]
)
def test_a_duration_shows_its_two_largest_units(seconds, text):
    assert display.duration(seconds) == text


def test_a_timestamp_shows_the_year_only_when_it_is_another():
    assert display.timestamp(time.mktime((2001, 3, 4, 12, 0, 0, 0, 0, -1))) == "2001-03-04"
    assert ":" in display.timestamp(time.time())
    assert display.timestamp(None) == ""


def test_a_command_line_is_quoted_as_for_a_shell():
    assert display.command_line({"Cmd": "/bin/echo", "Arguments": "a 'b c' '' $x"}) == "echo a 'b c' '' '$x'"
    assert display.command_line({"Cmd": "/bin/echo", "Arguments": "'open"}) == "echo 'open"


@pytest.mark.parametrize(
    ("ad", "status", "ending"),
    [
        ({"JobStatus": 2}, "Running", ""),
        ({"JobStatus": 4, "ExitCode": 0}, "Completed", "exit 0"),
        ({"JobStatus": 4, "ExitCode": 3}, "Failed", "exit 3"),
        ({"JobStatus": 4, "ExitBySignal": True, "ExitSignal": 9}, "Failed", "signal 9 (SIGKILL)"),
        ({"JobStatus": 3, "ExitCode": 0}, "Removed", "removed"),
        ({"JobStatus": [1]}, "Unknown", ""),
    ],
)
def test_a_job_has_a_status_and_an_ending(ad, status, ending):
    assert (display.status_label(ad), display.exit_text(ad)) == (status, ending)


def test_run_time_adds_the_present_run_to_earlier_ones():
    ad = {"JobStatus": 2, "RemoteWallClockTime": 10, "JobCurrentStartDate": 100}
    assert display.run_seconds(ad, 105) == 15
    assert display.run_seconds({**ad, "JobStatus": 1}, 105) == 10


def test_only_a_finite_number_is_a_number():
    ad = {"A": Expr("2 * 3"), "B": "6", "C": float("inf"), "D": float("nan")}
    assert [display.number(ad, name) for name in "ABCDE"] == [6, None, None, None, None]
