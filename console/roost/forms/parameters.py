"""One parameter of an application: what its form file may say of it, and which values it takes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from roost.forms.fields import Field, Kind
from roost.forms.values import Values, decimal_comma, parse_values
from roostd.errors import RoostError

# The keys that each type takes, beside those that all do.
TYPES = {
    "integer": ("min", "max"),
    "number": ("min", "max"),
    "choice": ("choices",),
    "boolean": ("flag",),
    "file": (),
    "text": (),
}
_NUMBERS = {
    "integer": ("a whole number", re.compile(r"[-+]?[0-9]{1,30}(\.0+)?")),
    "number": ("a number", re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", re.I)),
}
_TRUTHS = dict.fromkeys(("yes", "true", "on", "1"), True) | dict.fromkeys(("no", "false", "off", "0"), False)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    label: str
    help: str = ""
    default: str = ""
    min: Decimal | None = None
    max: Decimal | None = None
    choices: tuple[str, ...] = ()
    flag: str = ""  # the argument that a boolean adds when it is yes

    @property
    def field(self) -> Field:
        kind = Kind.FILES if self.type == "file" else Kind.VALUES
        return Field(self.name, self.label, kind, "", self.takes, self.help, self.default, self._offered)

    @property
    def takes(self) -> str:
        """In words that follow "must be"."""
        if offered := self._offered:
            return " or ".join(filter(None, (", ".join(offered[:-1]), offered[-1])))
        if self.type not in _NUMBERS:
            return "a file" if self.type == "file" else "text"
        noun = _NUMBERS[self.type][0]
        if self.min is not None and self.max is not None:
            return f"{noun} from {self.min:f} to {self.max:f}"
        if self.min is not None:
            return f"{noun}, {self.min:f} or more"
        return noun if self.max is None else f"{noun} up to {self.max:f}"

    @property
    def _offered(self) -> tuple[str, ...]:
        return ("yes", "no") if self.type == "boolean" else self.choices

    def parse(self, text: str, folder: Path) -> Values:
        """One value, or several to sweep."""
        text = text.strip()
        if not text and self.type != "text":
            raise RoostError(f"Fill this in with {self.takes}.")
        if not text or text in self._offered:
            return self.accept(Values([text]), folder)
        if self._offered and text.lower() in ("all", "*") and "all" not in map(str.lower, self._offered):
            return self.accept(Values(list(self._offered)), folder)
        if self.type == "number" and re.fullmatch("[-+]?[0-9]+,[0-9]+", text):
            raise decimal_comma(text)
        phrases = self.type not in _NUMBERS
        return self.accept(parse_values(text, folder, phrases=phrases, globs=self.type == "file"), folder)

    def accept(self, values: Values, folder: Path) -> Values:
        """Checks the values, and spells them as the program expects."""
        if self.type in _NUMBERS:
            for value in values.telling():
                self._check_number(value)
            whole = self.type == "integer" and any("." in value for value in values.telling())
            return Values([value.partition(".")[0] for value in values]) if whole else values
        if self.type == "file":
            return Values([_existing(value, folder) for value in values])
        return values if self.type == "text" else Values(self._chosen(values))

    def _check_number(self, value: str) -> None:
        if _NUMBERS[self.type][1].fullmatch(value):
            number = Decimal(value)
            if (self.min is None or number >= self.min) and (self.max is None or number <= self.max):
                return
        raise self._refusal(value)

    def _chosen(self, values: Values) -> list[str]:
        spellings: Mapping[str, str] = {choice.lower(): choice for choice in self.choices}
        if self.type == "boolean":
            yes, no = (self.flag, "") if self.flag else ("true", "false")
            spellings = {word: yes if truth else no for word, truth in _TRUTHS.items()}
        try:
            return [value if value in self.choices else spellings[value.lower()] for value in values]
        except KeyError as unknown:
            raise self._refusal(unknown.args[0]) from None

    def _refusal(self, value: str) -> RoostError:
        return RoostError(f"{self.label} must be {self.takes}, not {value or 'empty'}.")


def _existing(name: str, folder: Path) -> str:
    path = os.path.expanduser(name)
    if not name or not os.path.exists(folder / path):
        raise RoostError(f"There is no file {name} in {folder}.")
    return path
