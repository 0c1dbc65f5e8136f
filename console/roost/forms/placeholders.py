"""`{name}` in a field, and the macro that stands for it in the submit file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from roost.forms.escapes import NEEDS_QUOTES, double_quotes, escape, item, whole_value
from roost.forms.sweep import NAME, Axis, Sweep, length
from roost.forms.values import Values
from roostd.lang.submit import is_reserved

# `${HOME}` is a shell's, and `{{job}}` is the way to write `{job}` itself.
PLACEHOLDER = re.compile(rf"\{{\{{({NAME})\}}\}}|(?<!\$)\{{({NAME})\}}")
RENAMED, QUOTED = "sweep_", "_quoted"  # before and after a variable's name, in the name of a macro
_SHELL_CODE = r"[$`;&|<>\\'\"()\n]"
_DEFINED = re.compile(
    r"^\s*(\w+)\s*=|^\s*queue\s+(?:[0-9]+\s+)?([\w ,]+?)\s+(?:in|from|matching)\b", re.M | re.I
)


def macros_defined(lines: str) -> set[str]:
    """By assignments and `queue` statements, in lower case."""
    names = " ".join(" ".join(groups) for groups in _DEFINED.findall(lines))
    return set(re.findall(r"\w+", names.lower()))


@dataclass
class _Variable:
    macro: str
    values: Values
    optional: bool  # an empty value is no argument at all
    wants_quoted: bool = field(default=False, init=False)


class Placeholders:
    """Spells fields for a submit file, then the sweep's values as those fields need them."""

    def __init__(self, sweep: Sweep, other_lines: str, optional: frozenset[str]) -> None:
        self._sweep = sweep
        self._variables = {
            name.lower(): _Variable(_macro_for(name, index), values, name in optional)
            for index, (name, values) in enumerate(sweep.variables.items())
        }
        self._macros = {name: f"$({name})" for name in macros_defined(other_lines) if not is_reserved(name)}
        self._macros |= {"job": "$(Process)", "cluster": "$(Cluster)"}
        self._used = set(re.findall(r"\w+", other_lines.lower()))
        self.name_program("job")

    def name_program(self, stem: str) -> None:
        # Another pool, or this one made anew, counts its clusters from 1 again: hence the time.
        self._macros["unique"] = f"{stem}-$(Cluster)-$(SUBMIT_TIME)"

    def varies(self, text: str) -> bool:
        return any(self._knows(name) for _, name in PLACEHOLDER.findall(text))

    def unknown(self, text: str) -> list[str]:
        return [name for _, name in PLACEHOLDER.findall(text) if name and not self._knows(name)]

    def unused(self) -> list[str]:
        return [name for name in self._sweep.variables if name.lower() not in self._used]

    def unsafe_in_a_script(self, text: str) -> list[str]:
        """The variables in `text` with a value that a shell would take for code."""
        return [name for name, each in self._within(text) if each.values.any_has(_SHELL_CODE)]

    def value(self, text: str) -> str:
        return whole_value(self._spell(text, escape, lambda variable: variable.macro))

    def words(self, words: list[str]) -> str:
        """The value of `arguments` or `environment`."""
        return '"' + " ".join(map(self._word, words)) + '"'

    def constants(self) -> Iterator[str]:
        """Definitions of the variables that have just one value."""
        for axis in self._sweep.axes:
            if length(axis) == 1:
                for macro, values in self._columns(axis):
                    yield f"{macro} = {whole_value(escape(next(values)))}"

    def table(self, most: int | None) -> tuple[list[str], Iterator[str]]:
        """The names and rows for `queue … from`. The last variable changes fastest."""
        names: list[str] = []
        parts = []
        for axis in self._sweep.axes:
            if length(axis) > 1:
                macros, columns = zip(*self._columns(axis), strict=True)
                names += macros
                rows = zip(*(map(item, column) for column in columns), strict=True)
                parts.append(list(map(", ".join, itertools.islice(rows, most))))
        return names, map(", ".join, itertools.islice(itertools.product(*parts), most))

    def _columns(self, axis: Axis) -> Iterator[tuple[str, Iterator[str]]]:
        for name, values in axis.items():
            variable = self._variables[name.lower()]
            yield variable.macro, iter(values)
            if variable.wants_quoted:
                yield variable.macro + QUOTED, map(double_quotes, values)

    def _knows(self, name: str) -> bool:
        return name.lower() in self._variables or name.lower() in self._macros

    def _within(self, text: str) -> list[tuple[str, _Variable]]:
        names = (name for _, name in PLACEHOLDER.findall(text))
        return [(name, self._variables[name.lower()]) for name in names if name.lower() in self._variables]

    def _word(self, word: str) -> str:
        def macro(variable: _Variable) -> str:
            variable.wants_quoted = variable.values.any_has("['\"]")
            return variable.macro + QUOTED * variable.wants_quoted

        spelt = self._spell(word, lambda text: escape(double_quotes(text)), macro)
        awkward = any(
            not each.optional and each.values.any_has(NEEDS_QUOTES) for _, each in self._within(word)
        )
        return f"'{spelt}'" if awkward or re.search(NEEDS_QUOTES, word) else spelt

    def _spell(self, text: str, literal: Callable[[str], str], macro: Callable[[_Variable], str]) -> str:
        spelt, done = "", 0
        for found in PLACEHOLDER.finditer(text):
            name = (found[1] or found[2]).lower()
            if not self._knows(name):
                continue
            spelt += literal(text[done : found.start()])
            done = found.end()
            if found[1]:
                spelt += f"{{{found[1]}}}"
            else:
                self._used.add(name)
                spelt += (
                    f"$({macro(self._variables[name])})" if name in self._variables else self._macros[name]
                )
        return spelt + literal(text[done:])


def _macro_for(name: str, index: int) -> str:
    """A variable's own name, unless the submit language would misread it."""
    if not name.isascii():
        return f"{RENAMED}{index + 1}"
    taken = is_reserved(name) or name.lower().startswith(("_", RENAMED, "request")) or name.endswith(QUOTED)
    return RENAMED + name if taken else name
