"""The `roost` command: each verb parses its arguments, calls a `Pool` and prints."""

from roost.cli.dispatch import main

__all__ = ["main"]
