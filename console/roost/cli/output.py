"""Printing: results go to stdout, and words about them to stderr."""

from __future__ import annotations

import sys


def tell(message: str) -> None:
    """An error, a warning or a hint. It may quote a user's text, so it is made safe, line by line."""
    from roost.display import safe

    print("\n".join(map(safe, message.split("\n"))), file=sys.stderr)


def print_json(value: object) -> None:
    import json

    print(json.dumps(value))
