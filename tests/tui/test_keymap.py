from pathlib import Path

import pytest

from roost.tui.actions import COMMANDS, EVERYWHERE, GROUP_OF, LISTS, MOVING
from roost.tui.keymap import Keymap
from roostd.errors import RoostError


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "keys.toml").write_bytes(text.encode(encoding))
        return Keymap.read(tmp_path / "keys.toml").keys

    return read


def test_no_two_default_keys_can_apply_at_once():
    holders = {}
    for name, keys in Keymap().keys.items():
        for key in keys:
            holders.setdefault(key, []).append(GROUP_OF[name])
    for groups in holders.values():
        if "Graphs" in groups:  # it has no list, and pans with the keys that move in one
            groups[:] = [group for group in groups if group not in (MOVING, LISTS)]
    shared = {key: groups for key, groups in holders.items() if len(groups) > 1}
    assert {key: g for key, g in shared.items() if len(set(g)) < len(g) or EVERYWHERE & set(g)} == {}


def test_the_manual_names_every_action():
    manual = (Path(__file__).parents[2] / "docs" / "console.md").read_text()
    assert [name for name in COMMANDS if f"`{name}`" not in manual] == []


def test_a_chosen_key_is_taken_from_actions_that_could_clash_and_only_from_those(read):
    keys = read('[keys]\nhold = "x"\n')
    assert (keys["hold"], keys["remove"], keys["forget_pool"]) == (("x",), ("delete",), ("x", "delete"))


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("Ctrl+D", "ctrl+d"),
        ("ctrl-d", "ctrl+d"),
        ("shift+h", "H"),
        ("F5", "f5"),
        ("Esc", "escape"),
        (" ", "space"),
    ],
)
def test_keys_are_read_as_people_spell_them(read, written, key):
    assert read(f'[Keys]\r\nHold = "{written}"', "utf-16")["hold"] == (key,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[keys]\n\nhlod = "H"', "keys.toml:3: There is no action called hlod. Did you mean hold?"),
        ('[keys]\nhold = "hyper+h"', "keys.toml:2: 'hyper+h' is not a key"),
        ("[keys]\nhold = true", "keys.toml:2: True is not a key"),
        ('[keys]\nhold = "y"\nquit = "y"', "keys.toml:3: y is given to both hold and quit"),
        ('hold = "H"', "keys.toml:1: hold is out of place"),
        ("keys = 3", "keys must be a table"),
        ("[keys]\nhold = H", "keys.toml:2: this is not valid TOML"),
        ("version = 2", "version 2"),
    ],
)
def test_a_faulty_file_is_reported_by_line(read, text, message):
    with pytest.raises(RoostError) as refusal:
        read(text)
    assert message in str(refusal.value)
