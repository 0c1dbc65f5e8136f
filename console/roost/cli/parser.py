"""Reading a command line, and what a verb does with the global options."""

from __future__ import annotations

import argparse
import os
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.jobs import JobId

FAILED, WRONG_USAGE, TIMED_OUT = 1, 2, 124

_HTCONDOR_OPTIONS = {
    "-af": "--attrs",
    "-autoformat": "--attrs",
    "-const": "--constraint",
    "-match": "--limit",
}

# Returns the exit status; None is 0.
Handler = Callable[[Namespace], int | Coroutine[Any, Any, int | None] | None]


class UsageError(RoostError):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    """Options and operands mix in any order, `--` ends the options, and a value may begin with `-`."""

    handler: Handler

    def __init__(self, verb: str, summary: str) -> None:
        super().__init__(
            prog=f"roost {verb}".strip(),
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=_formatter,
            allow_abbrev=False,
        )
        self.verb = verb
        self.examples: Mapping[str, str] = {}
        self._command_after: int | None = None

    def runs(self, handler: Handler, examples: Mapping[str, str], details: str = "") -> None:
        """Give the verb its handler, and its help: what each example command does, and a paragraph."""
        self.handler = handler
        self.examples = examples
        self.description = f"{self.description} {details}".strip()

    def takes_command(self, usage: str, after: int = 0) -> None:
        """Once `after` operands were read, the next begins `args.command`, which is left as it was typed."""
        self.usage = f"{self.prog} {usage}"
        self._command_after = after

    @property
    def options(self) -> Mapping[str, argparse.Action]:
        return self._option_string_actions

    @property
    def operands(self) -> list[argparse.Action]:
        return [action for action in self._actions if not action.option_strings]

    def read(self, argv: Sequence[str], args: Namespace) -> Namespace:
        # argparse's own treatment of `--` and of operands among options differs between Python versions.
        options: list[str] = []
        operands: list[str] = []
        words, literal = iter(argv), False
        args.command = []
        for word in words:
            if word == "--" and not literal:
                literal = True
            elif not literal and re.match(r"--?[A-Za-z][\w-]*(=|$)", word):
                options.append(self._with_value(word, next(words, None)) if self._wants(word) else word)
            elif len(operands) == self._command_after:
                args.command = [word, *words]
            else:
                operands.append(word)
        return self.parse_args([*options, "--", *operands] if operands else options, args)

    def _wants(self, word: str) -> bool:
        """Whether the next word is this option's value."""
        name = word.partition("=")[0]
        if name in self.options:
            return name == word and self.options[name].nargs != 0
        if name in ("--pool", "--ssh-config", "--readonly"):
            self.error(f"{name} goes before the verb: roost {name} … {self.verb}")
        if not self._is_bundle(name):
            hint = did_you_mean(_HTCONDOR_OPTIONS.get(name, name), self.options)
            if not (self.verb or hint):
                hint = f" A verb's options go after it: roost VERB {name}"
            self.error(f"there is no option {name}.{hint}")
        return False

    def _is_bundle(self, word: str) -> bool:
        """`-fn5` is one. `-af` and `-long`, as HTCondor's tools take them, must not be read as `-a f`."""
        flags = "".join(
            name[1] for name, action in self.options.items() if len(name) == 2 and action.nargs == 0
        )
        rest = word[1:].lstrip(flags)
        return not rest or (f"-{rest[0]}" in self.options and rest[1:].isdigit())

    def _with_value(self, option: str, value: str | None) -> str:
        if value is None or value == "--":
            self.error(f"{option} needs a value.")
        return f"{self.options[option].option_strings[-1]}={value}"

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.replace("the following arguments are required:", "missing"))

    def format_help(self) -> str:
        import textwrap

        self.description = textwrap.fill(self.description or "", _help_width())
        examples = "".join(f"  {command}\n      {effect}\n" for command, effect in self.examples.items())
        return f"{super().format_help()}\nexamples:\n{examples}"


def _formatter(prog: str) -> argparse.HelpFormatter:
    # Given no width, argparse imports shutil to find one, each time that an option is declared.
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=30, width=_help_width())


def _help_width() -> int:
    columns = os.get_terminal_size().columns if os.isatty(1) else 0
    return min(columns or 100, 100) - 2


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    from difflib import get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f" Did you mean `{spellings[close[0]]}`?" if close else ""


def at_least(minimum: int) -> Callable[[str], int]:
    """An option's `type`."""

    def whole_number(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < minimum:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {minimum} or more.")
        return int(text)

    return whole_number


def job_operand(text: str) -> JobId:
    from roost.operations.selection import parse_id

    try:
        return parse_id(text)
    except RoostError as error:
        raise ArgumentTypeError(str(error)) from None


def job_or_owner(text: str) -> str:
    from roost.operations.selection import id_or_owner

    try:
        return id_or_owner(text)
    except RoostError as error:
        raise ArgumentTypeError(str(error)) from None


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise ArgumentTypeError(f"{text!r} has no name and `=` before its value.")
    return name.strip(), value


def connect(args: Namespace) -> Pool:
    """The pool that the global options choose. Use it in `async with`."""
    from roost.pools.catalog import open_pool

    return open_pool(args.pool, args.ssh_config)


def refuse_if_readonly(args: Namespace, what: str) -> None:
    if args.readonly:
        raise RoostError(f"`roost {what}` changes things, and --readonly forbids that.")
