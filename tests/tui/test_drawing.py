import random

import pytest
from rich.cells import cell_len

from roost.pools.base import Chunk
from roost.tui.drawing import bar_chart, stacked_bar
from roost.tui.output import screen_lines
from roost.tui.screens.jobs.labels import differences
from roost.tui.screens.machines.diagram import state_diagram


def lines_of(data, width=20, offset=0):
    return [line.text for line in screen_lines(Chunk(data, offset, offset + len(data)), width)]


def test_one_failure_in_a_million_still_shows_in_a_bar():
    assert stacked_bar([(999_999, "=", ""), (1, "x", "")], 0, 10).plain == "=========x"
    assert stacked_bar([(1, "=", ""), (0, "x", "")], 4, 8).plain == "==······"


def test_a_bar_chart_scales_to_its_peak():
    assert [line.plain for line in bar_chart([0, 5, 10], 3, 2, "")] == ["  █", "▁██"]


def test_output_is_wrapped_and_its_escapes_are_spelt_out():
    assert lines_of(b"\x1b[2Ja\tb\r\n\n" + b"x" * 25) == ["\\x1b[2Ja   b", "", "x" * 20, "x" * 5]


def test_a_line_cut_by_the_start_of_a_chunk_is_left_out():
    assert lines_of(b"lf a line\nwhole\n", offset=100) == ["whole"]


@pytest.mark.parametrize("seed", range(5))
def test_any_bytes_give_printable_lines_that_fit(seed):
    data = random.Random(seed).randbytes(4000) + "日本語のテキスト".encode() * 9
    lines = lines_of(data)
    assert max(map(cell_len, lines)) <= 20
    assert not any(ord(character) < 32 or 127 <= ord(character) < 160 for character in "".join(lines))


@pytest.mark.parametrize(
    ("state", "activity"),
    [
        *[("Owner", "Idle"), ("Unclaimed", "Benchmarking"), ("Matched", "Idle")],
        *[("Claimed", "Retiring"), ("Preempting", "Killing"), ("Drained", "Idle")],
    ],
)
def test_the_diagram_lights_one_state_and_one_activity_without_colour(state, activity):
    lines = state_diagram(state, activity)
    picture = "\n".join(line.plain for line in lines)
    lit = [line.plain[s.start : s.end] for line in lines for s in line.spans if "reverse" in s.style]
    assert (picture.count("┏"), picture.count("┛"), lit) == (1, 1, [f" {activity} "])
    assert f"┏ {state} " in picture


@pytest.mark.parametrize(
    ("commands", "labels"),
    [
        (["sim --ports 8 --load 0.2", "sim --ports 8 --load 0.4"], ["--load 0.2", "--load 0.4"]),
        (["sim -v --load=1", "sim -v --load=2"], ["--load=1", "--load=2"]),
        (["sim a.txt out", "sim b.txt out"], ["a.txt", "b.txt"]),
        (["sim x", "sim x --fast"], ["", "--fast"]),
        (["sim x", "sim x"], ["", ""]),
    ],
)
def test_siblings_are_labelled_with_the_words_that_differ(commands, labels):
    assert differences([command.split() for command in commands]) == labels
