"""Settings are checked when they are read, and before they are stored."""

from pathlib import Path

import pytest

from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.options import OPTIONS
from roostd.settings import Settings
from roostd.stored_settings import store
from tests.support.cores import settings_from


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("NUM_CPUS = 2 * 3", 6),
        ("MEMORY = 1.5 GB", 1536),
        ("DRAIN = Yes", True),
        ("POLLING_INTERVAL = 0.5", 0.5),
        ("POLLING_INTERVAL =", 5),
    ],
)
def test_a_value_is_read_as_its_kind(line, value):
    assert settings_from(line).value(line.split()[0]) == value


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("NUM_CPUS = 0", "a whole number, 1 or more"),
        ("NUM_CPUS = 4 # all of them", "A comment needs a line of its own"),
        ("MEMORY = lots", "a size"),
        ("POLLING_INTERVAL = 0", "a number above 0"),
        ("DAEMON_LIST = MASTER, KBDD", "a list of"),
        ("START = (", "a ClassAd expression"),
        ("b.NUM_CPUS = -1", "a whole number"),
        ("MATLAB_LIMIT = two", "a number"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(line, words):
    with pytest.raises(RoostError, match=f"roost.conf:2: .*{words}"):
        settings_from(f"DAEMON_LIST = STARTD.b\n{line}").check_every_daemon()


def test_a_machines_own_setting_wins_over_its_kinds_and_the_pools():
    text = "NUM_CPUS = 1\nSTARTD.NUM_CPUS = 2\nb.NUM_CPUS = 3"
    assert [settings_from(text, name).integer("NUM_CPUS") for name in ("schedd", "startd.a", "startd.b")] == [
        1,
        2,
        3,
    ]


@pytest.fixture
def layout(tmp_path):
    layout = Layout(tmp_path, tmp_path / "state")
    layout.create()
    layout.config_file.write_text("NUM_CPUS = 2\n")
    return layout


def test_a_stored_setting_overrides_the_file_until_it_is_taken_back(layout):
    assert store(layout, "num_cpus", "3").integer("NUM_CPUS") == 3
    assert store(layout, "NUM_CPUS", "$(NUM_CPUS) + 1").integer("NUM_CPUS") == 4
    assert store(layout, "NUM_CPUS", None).integer("NUM_CPUS") == 2
    assert layout.config_file.read_text() == "NUM_CPUS = 2\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [("NUM_CPUS", "many"), ("A B", "1"), ("X", "1\nSTART = false"), ("X", "$(Y)"), ("X", "a\\")],
)
def test_a_bad_setting_is_not_stored(layout, name, value):
    store(layout, "Y", "$(X)")
    before = layout.set_file.read_text()
    with pytest.raises(RoostError):
        store(layout, name, value)
    assert layout.set_file.read_text() == before
    assert sorted(path.name for path in layout.settings.iterdir()) == ["roost.conf", "set.conf", "state"]


def test_settings_from_a_newer_release_are_refused_by_name(layout):
    layout.set_file.write_text("ROOST_SETTINGS_FORMAT = 2\n")
    with pytest.raises(RoostError, match=r"format 2.*Upgrade"):
        Settings.load(layout)


def test_the_manual_lists_every_setting_with_its_default_and_help():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    for name, option in OPTIONS.items():
        assert f"| `{name}` | {f'`{option.default}`' if option.default else ''} | {option.help} |" in manual
