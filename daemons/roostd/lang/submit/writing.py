"""For programs that write submit files."""

from __future__ import annotations

import re
from collections.abc import Iterable

from roostd.lang.macros.lines import BLANKS
from roostd.lang.macros.syntax import escape

# Macros for the characters that cannot be written inside a line.
CHARACTER_MACROS = {"newline": "\n", "carriage_return": "\r", "byte_order_mark": "\ufeff"}

_NOTHING = "$()"
_UNWRITABLE = {ord(character): f"$({name.upper()})" for name, character in CHARACTER_MACROS.items()}
_PLAIN_WORD = r"(?a)[\w@%+=:,./\"-]+"


def literal(text: str) -> str:
    """A value that means exactly `text`."""
    value = escape(keep_from_matching(text))
    # A `$` right before a macro would make it the `$$(…)` of a match.
    value = re.sub(r"(?<!\$)(\$\$)*\$(?=[\n\r\ufeff])", lambda run: "$(DOLLAR)" * len(run[0]), value)
    value = re.sub(f"(?<=[{BLANKS}])#|^#", f"{_NOTHING}#", value.translate(_UNWRITABLE))
    if value.startswith(tuple(BLANKS)):
        value = _NOTHING + value
    return value + _NOTHING if value.endswith((*BLANKS, "\\")) else value


def keep_from_matching(text: str) -> str:
    """Text in which no `$$(…)` is filled in from the matched machine."""
    return text.replace("$$(", "$$(DOLLARDOLLAR)(")


def arguments_value(argv: Iterable[str]) -> str:
    """The value of `arguments` that gives a program exactly these words."""
    return literal(quoted_arguments(argv))


def quoted_arguments(argv: Iterable[str]) -> str:
    """Words in the new style of `arguments`, with their macros left as they are."""
    words = (
        word if re.fullmatch(_PLAIN_WORD, word) else "'" + word.replace("'", "''") + "'" for word in argv
    )
    return '"' + " ".join(words).replace('"', '""') + '"'
