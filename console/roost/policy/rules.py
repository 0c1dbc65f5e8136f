"""A policy: its settings as they are written, and the expressions that they expand to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from roost.install.policies import CHOICES, FIELDS, PRESETS, RULES, Field, Preset, contradictions
from roostd.errors import RoostError, SourceError
from roostd.lang.classad import Value, parse
from roostd.lang.config import Config

NAMES = frozenset(name for settings in PRESETS.values() for name in settings)  # rules, fields and macros
_REFERENCE = re.compile(r"\$\((\w+)\)")


class Policy:
    """Making one checks it, and raises `RoostError`. `written` has every setting that a rule may refer to."""

    def __init__(self, written: Mapping[str, str]) -> None:
        self.written = {**written, **{name: written.get(name) or usual for name, usual in RULES.items()}}
        self._config = Config.of(self.written)
        self.rules = {name: self._parsed(name) for name in RULES}

    def changed(self, changes: Mapping[str, str]) -> Policy:
        return Policy(overlaid(self.written, changes))

    def with_preset(self, preset: Preset) -> Policy:
        """Fields that were tuned before keep their values."""
        tuned = {name: value for name in FIELDS if (value := self.written.get(name))}
        return self.changed(preset.settings | tuned)

    def with_field(self, field: Field, stored: str) -> Policy:
        policy = self.changed({field.setting: stored})
        values = {each.setting: policy.value_of(each) for each in policy.fields}
        for message in contradictions(values).values():
            raise RoostError(message)
        return policy

    def with_rule(self, name: str, text: str) -> Policy:
        """Stricter than a file, in which an empty rule or a missing macro passes in silence."""
        if not text.strip():
            raise RoostError(f"Write an expression, such as {RULES[name]}.")
        for macro in _REFERENCE.findall(text):
            if self._config.definition(macro) is None and macro.upper() != "DOLLAR":
                raise RoostError(f"There is no setting {macro}.")
        return self.changed({name: text})

    def value_of(self, field: Field) -> str:
        return self._config.get(field.setting) or ""

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that has to be stored for this policy to hold, whatever held before."""
        found: dict[str, str] = {}
        for name in self._behind(*RULES, seen=set()):
            if name in NAMES and name in self.written:
                found[name] = " ".join(self.written[name].split("\n"))
        return found

    @property
    def fields(self) -> list[Field]:
        """Those that the rules use, in the order in which a job meets them."""
        return [FIELDS[name] for name in self.settings if name in FIELDS]

    @cached_property
    def preset(self) -> Preset | None:
        """The one whose rules these are, however its fields are set."""
        for preset in CHOICES.values():
            if all(
                self.written.get(name) == text for name, text in preset.rules.items() if name not in FIELDS
            ):
                return preset
        return None

    @property
    def label(self) -> str:
        return self.preset.label if self.preset else "Custom"

    def differences(self, other: Policy) -> list[str]:
        return [name for name, text in self.settings.items() if other.settings.get(name) != text]

    def _behind(self, *names: str, seen: set[str]) -> Iterator[str]:
        for name in map(str.upper, names):
            if name not in seen:
                seen.add(name)
                yield name
                yield from self._behind(*_REFERENCE.findall(self.written.get(name, "")), seen=seen)

    def _parsed(self, name: str) -> Value:
        try:
            return parse(self._config.get(name) or RULES[name])
        except RoostError as error:
            raise RoostError(
                f"{name}: {error.message if isinstance(error, SourceError) else error}"
            ) from None


def overlaid(written: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """As in a file of settings, `$(NAME)` in a new value of NAME is its old one."""

    def resolved(name: str, text: str) -> str:
        return _REFERENCE.sub(lambda it: written.get(name, "") if it[1].upper() == name else it[0], text)

    return {
        **written,
        **{name.upper(): resolved(name.upper(), text.strip()) for name, text in changes.items()},
    }
