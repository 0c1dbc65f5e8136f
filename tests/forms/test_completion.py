import pytest

from roost.forms.completion import complete
from roost.forms.fields import FIELDS


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("data/run one.txt", "data/run two.txt", "data/.hidden", "bin/simulate", "notes"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path


@pytest.mark.parametrize(
    ("key", "typed", "completed"),
    [
        ("command", "simu", "simulate"),
        ("command", "cat simu", "cat simu"),
        ("command", "cat da", "cat data/"),
        ("command", "cat data/", "cat 'data/run '"),
        ("command", "cat 'data/run 'o", "cat 'data/run one.txt'"),
        ("command", "cat 'data/run t", "cat 'data/run two.txt'"),
        ("command", "cat --in=no", "cat --in=notes"),
        ("command", "cat notes", "cat notes"),
        ("command", "cat ", "cat "),
        ("input", "data/run o", "data/run one.txt"),
        ("input", "missing/x", "missing/x"),
        ("sweep", "n = 1..3; f = da", "n = 1..3; f = data/"),
        ("name", "da", "da"),
    ],
)
def test_tab_adds_what_is_certain(folder, key, typed, completed):
    assert complete(FIELDS[key], typed, folder).text == completed


def test_the_ways_to_go_on_are_listed(folder):
    assert complete(FIELDS["input"], "data/run ", folder).options == ["run one.txt", "run two.txt"]


def test_files_of_the_wanted_kind_are_preferred_to_their_neighbours(tmp_path):
    for name in ("run.sub", "run.0.out", "rest"):
        (tmp_path / name).touch()
    field = FIELDS["input"]._replace(endings=(".sub",))
    assert [complete(field, typed, tmp_path).text for typed in ("r", "re")] == ["run.sub", "rest"]
