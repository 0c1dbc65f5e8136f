import json

import pytest

from roost.tui.preferences import Preferences


def test_two_consoles_keep_each_others_choices(tmp_path):
    path = tmp_path / "console.json"
    one, other = Preferences(path, pytest.fail), Preferences(path, pytest.fail)
    one.set("theme", "light")
    one.flush()
    other.set("queue.columns", ["Owner"])
    other.flush()
    assert json.loads(path.read_text()) == {"version": 1, "theme": "light", "queue.columns": ["Owner"]}


def test_a_value_of_the_wrong_kind_gives_the_default(tmp_path):
    (tmp_path / "console.json").write_text('{"version": 1, "theme": 3, "queue.columns": [1]}')
    preferences = Preferences(tmp_path / "console.json", pytest.fail)
    assert (preferences.get("theme", "dark"), preferences.get("queue.columns", [])) == ("dark", [])


@pytest.mark.parametrize(("text", "complaint"), [('{"version": 2}', "version 2"), ("{oops", "damaged")])
def test_a_file_that_cannot_be_read_is_reported_once_and_left_alone(tmp_path, text, complaint):
    path, complaints = tmp_path / "console.json", []
    path.write_text(text)
    preferences = Preferences(path, complaints.append)
    preferences.set("theme", "light")
    preferences.flush()
    assert [complaint in each for each in complaints] == [True]
    assert (path.read_text(), preferences.get("theme", "")) == (text, "light")
