"""The real `roost` command on a real pseudo-terminal."""

import os
import re
import sys

import pytest

from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow
ROOST = [sys.executable, "-m", "roost"]
LEAVE_FULL_SCREEN = "\x1b[?1049l"


def test_a_job_is_submitted_by_keyboard_and_outlives_the_console(lab):
    with Terminal(ROOST, os.environ, size=(80, 24), cwd=lab.folder) as terminal:
        terminal.paints("Nothing needs attention")
        terminal.type(":submit\rsh -c 'expr 40000 + 2; sleep 600'\x13")
        terminal.paints("40002")
        terminal.type("q")
        assert terminal.end() == 0
    assert LEAVE_FULL_SCREEN in terminal.screen
    assert "Running" in lab.roost("q").stdout


def test_no_color_sends_no_colour_and_still_shows_the_cursor(lab):
    with Terminal(ROOST, os.environ | {"NO_COLOR": "1"}) as terminal:
        terminal.paints("Nothing needs attention")
        terminal.type("3")
        terminal.paints("▌.*Unclaimed")
        terminal.type("?")
        terminal.paints("Keys")
    codes = {
        int(code) for found in re.findall(r"\x1b\[([\d;]+)m", terminal.screen) for code in found.split(";")
    }
    assert 7 in codes
    assert {code for code in codes if code >= 30} <= {39, 49}  # the terminal's own colours
