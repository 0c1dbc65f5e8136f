"""Text as a submit file must spell it, in ways that HTCondor reads too."""

from __future__ import annotations

import re

from roostd.lang.macros.lines import BLANKS
from roostd.lang.submit import literal

NOTHING = "$()"
NEEDS_QUOTES = r"^$|[ \t\n']"  # as a word of `arguments`
# Macros for the characters that the language has no escape for: what each stands for, and its definition.
HELPERS = {
    "_space": (" ", f"_space = {NOTHING} {NOTHING}"),
    "_tab": ("\t", f"_tab = {NOTHING}\t{NOTHING}"),
    "_comma": (",", "_comma = ,"),
    "_newline": ("\n", f"_newline @=end\n{NOTHING}\n{NOTHING}\n@end"),
}
_IN_ITEMS = {character: f"$({name})" for name, (character, _) in HELPERS.items()}
_SEPARATORS = re.compile(f"([{''.join(_IN_ITEMS)}])")
_PLAIN_ITEM = re.compile(r"[\w./+:=@%-]+")


def escape(text: str) -> str:
    """Part of a value. A `$` at its end must not join the macro that may follow."""
    lines = (literal(f"x{line}x")[1:-1] for line in text.split("\n"))
    return "$(_newline)".join(re.sub(r"\$+$", lambda run: "$(DOLLAR)" * len(run[0]), line) for line in lines)


def whole_value(escaped: str) -> str:
    """Guards the ends of a value, where blanks are dropped and a backslash joins the next line."""
    before = NOTHING if not escaped or escaped[0] in f"{BLANKS}#)" else ""
    return before + escaped + (NOTHING if escaped.endswith((*BLANKS, "\\")) else "")


def item(text: str) -> str:
    """One value in a row of `queue … from`, where spaces and commas would part it."""
    if _PLAIN_ITEM.fullmatch(text):
        return text
    return whole_value("".join(_IN_ITEMS.get(piece) or escape(piece) for piece in _SEPARATORS.split(text)))


def double_quotes(text: str) -> str:
    """For use inside quotes in `arguments` or `environment`."""
    return text.replace("'", "''").replace('"', '""')


def helpers_for(text: str) -> list[str]:
    return [definition for name, (_, definition) in HELPERS.items() if f"$({name})" in text]


def as_received(text: str) -> str:
    """A string of a job's ad as the job gets it, where `escape` kept `$$(` from meaning a machine's value."""
    return text.replace("$$(DOLLARDOLLAR)", "$$")
