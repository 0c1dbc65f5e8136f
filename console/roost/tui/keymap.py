"""Which keys run which actions: the defaults, and the user's `keys.toml` over them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from textual.events import Key
from textual.keys import Keys

from roost.tui.actions import COMMANDS, EVERYWHERE, GROUP_OF
from roost.tui.toml_file import TomlFile

_NAMED_KEYS = {key.value for key in Keys}
_SPELLINGS = {"esc": "escape", "return": "enter", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}
_SHOWN_AS = {"escape": "esc", "up": "↑", "down": "↓", "left": "←", "right": "→", "delete": "del"}


class Keymap:
    def __init__(self, chosen: Mapping[str, tuple[str, ...]] | None = None) -> None:
        chosen = chosen or {}
        self.keys = {
            name: chosen.get(name, tuple(k for k in command.keys.split() if not _rival(name, k, chosen)))
            for name, command in COMMANDS.items()
        }
        self._actions: dict[str, list[str]] = {}
        for name, keys in self.keys.items():
            for key in keys:
                self._actions.setdefault(key, []).append(name)

    @classmethod
    def read(cls, path: Path) -> Keymap:
        if not path.exists():
            return cls()
        file = TomlFile(path)
        for name in file.values:
            if name != "keys":
                raise file.fault(name, f"{name} is out of place. Put each action under a line [keys].")
        chosen: dict[str, tuple[str, ...]] = {}
        for name, written in file.table("keys").items():
            file.check_name(name, COMMANDS, "action")
            keys = []
            for text in written if isinstance(written, list) else [written]:
                if (key := _parse_key(text)) is None:
                    raise file.fault(
                        name, f'{text!r} is not a key. Write "x", "X", "ctrl+x", "f5" or "space".'
                    )
                if rival := _rival(name, key, chosen):
                    raise file.fault(name, f"{key} is given to both {rival} and {name}. Choose another key.")
                keys.append(key)
            chosen[name] = tuple(keys)
        return cls(chosen)

    def actions(self, event: Key) -> list[str]:
        typed = event.character if event.is_printable and event.key != "space" else None
        return self._actions.get(typed or event.key, [])

    def label(self, action: str) -> str:
        """An action's first key, to be named in a hint."""
        keys = self.keys[action]
        return key_label(keys[0]) if keys else action


def key_label(key: str) -> str:
    return _SHOWN_AS.get(key, key).replace("ctrl+", "^")


def _rival(name: str, key: str, chosen: Mapping[str, tuple[str, ...]]) -> str | None:
    """Another action that was given this key and can be on offer at the same time."""
    for other, keys in chosen.items():
        groups = {GROUP_OF[name], GROUP_OF[other]}
        if other != name and key in keys and (len(groups) == 1 or groups & EVERYWHERE):
            return other
    return None


def _parse_key(text: object) -> str | None:
    if not isinstance(text, str):
        return None
    if len(text) == 1:
        return "space" if text == " " else text if text.isprintable() else None
    key = re.sub(r"^(ctrl|shift|alt)\s*[-+]\s*", r"\1+", text.strip().lower())
    if re.fullmatch(r"shift\+[a-z]", key):
        return key[-1].upper()
    key = _SPELLINGS.get(key, key)
    return key if key in _NAMED_KEYS or re.fullmatch(r"alt\+\w", key) else None
