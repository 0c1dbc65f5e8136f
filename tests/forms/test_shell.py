import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.forms.shell import join_words, one_line, split_words
from roostd.errors import RoostError


@pytest.mark.parametrize(
    "line",
    [
        "a  b\tc",
        "'two words' \"and more\" un\\ quoted",
        "'' x \"\"",
        r'"a \"quote\" and \\ and \n"',
        r"it\'s 'a'\''b' a,b a=b é",
        "'a|b' \\; \">\"",
        "'line\nbreak'",
        "~/x '~/y' a~",
    ],
)
def test_words_are_split_as_sh_splits_them(line):
    printed = subprocess.run(
        ["sh", "-c", f"printf '%s\\0' {line}"], capture_output=True, text=True, check=True
    )
    assert split_words(line) == printed.stdout.split("\0")[:-1]


def test_nothing_but_the_home_folder_is_expanded():
    assert split_words("$HOME $(id) *.txt #x ~") == ["$HOME", "$(id)", "*.txt", "#x", os.path.expanduser("~")]


@pytest.mark.parametrize("line", ["a | b", "a>b", "a 2>&1", "a && b", "a; b", "a < b", "a &"])
def test_an_operator_is_refused_with_the_command_that_would_work(line):
    with pytest.raises(RoostError) as refusal:
        split_words(line)
    assert f"sh -c '{line}'" in str(refusal.value)


@pytest.mark.parametrize("line", ["it's", 'say "hi', "end\\"])
def test_an_unfinished_quote_is_refused(line):
    with pytest.raises(RoostError, match=r"not closed|backslash"):
        split_words(line)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.text("ab '\"\\$`~|\n\t{}é", max_size=6), max_size=4))
def test_any_words_can_be_typed_on_one_line(words):
    line = join_words(words)
    assert "\n" not in line
    assert split_words(line) == words


def test_a_pasted_command_keeps_its_words_on_one_line():
    line = one_line("python3 \\\n  -c 'import os\nprint(1)' x")
    assert "\n" not in line
    assert split_words(line) == ["python3", "-c", "import os\nprint(1)", "x"]
