"""Roost's own lines in a file that someone else keeps."""

import re

_BEGIN = "# Begin Roost. `roost install` rewrites these lines, and `roost uninstall` removes them.\n"
_END = "# End Roost.\n"
_BLOCK = re.compile(r"^# Begin Roost\b.*\n((?:.*\n)*?)# End Roost\b.*\n?", re.M)


def block_of(text: str) -> str:
    found = _BLOCK.search(text)
    return found.group(1) if found else ""


def with_block(text: str, lines: str) -> str:
    block = _BEGIN + lines.rstrip("\n") + "\n" + _END if lines else ""
    found = _BLOCK.search(text)
    if found:
        return text[: found.start()] + block + text[found.end() :]
    unended = bool(block and text) and not text.endswith("\n")
    return text + "\n" * unended + block
