"""From a command line to a verb, and from whatever the verb raises to a message and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Coroutine, Sequence
from pathlib import Path

from roost.cli.output import tell
from roost.cli.parser import (
    FAILED,
    WRONG_USAGE,
    Handler,
    Parser,
    UsageError,
    did_you_mean,
    refuse_if_readonly,
)
from roost.cli.verbs import LISTED, SECTIONS, VERBS, family, parser_for
from roostd import __version__
from roostd.errors import RoostError

INTERRUPTED, PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE

# What people type out of habit, where spelling alone would suggest the wrong verb.
_HABITS = {
    "q": "queue ls list jobs ps qstat squeue",
    "rm": "remove delete cancel kill qdel scancel",
    "status": "machines nodes slots sinfo",
    "logs": "tail output cat",
    "submit": "qsub sbatch",
    "why": "analyze explain",
    "shell": "ssh ssh_to_job",
    "up": "start",
    "down": "stop",
    "suspend": "pause",
    "continue": "resume",
    "config get": "config_val",
    "--version": "version",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours alone
        _spare_the_collector()
    _prepare_streams()
    args = Namespace(verb="")
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv, args)
        sys.stdout.flush()
    except UsageError as error:
        command = f"roost {args.verb}".strip()
        tell(f"{command}: {error}\nSee `{command} --help`.")
        return WRONG_USAGE
    except RoostError as error:
        tell(str(error))
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _flush_or_drop_output()
        return PIPE_CLOSED
    except OSError as error:
        _flush_or_drop_output()
        tell(f"{error.filename or 'roost'}: {error.strerror or error}")
        return FAILED
    return status


def _spare_the_collector() -> None:
    """Searching freshly imported modules for garbage, as they load and at exit, is a tenth of `roost q`."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _prepare_streams() -> None:
    """Printing must work with a stream closed, as by `>&-`, and in a locale that has only ASCII."""
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _flush_or_drop_output() -> None:
    """Output that cannot be written would fail again, noisily, as Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(argv: Sequence[str], args: Namespace) -> int:
    try:
        handler = _choose(argv, args)
    except SystemExit:  # argparse has printed the help or the version
        return 0
    result = handler(args)
    if isinstance(result, Coroutine):
        import asyncio

        return asyncio.run(result) or 0
    return result or 0


def _choose(argv: Sequence[str], args: Namespace) -> Handler:
    words = GlobalParser().read(argv, args).command
    if not words:
        from roost.cli.lifecycle import open_console

        return open_console
    if words[0] == "help":
        return _choose([*words[1:], "--help"], args)
    length = 2 if " ".join(words[:2]) in VERBS else 1
    name = " ".join(words[:length])
    if name not in VERBS:
        return _not_a_verb(words)
    args.verb = name
    parser = parser_for(name)
    parser.read(words[length:], args)
    if VERBS[name].changes:
        refuse_if_readonly(args, name)
    return parser.handler


def _not_a_verb(words: Sequence[str]) -> Handler:
    first = words[0]
    if members := family(first):
        if {"-h", "--help"} & set(words):
            return lambda _: print("\n".join(parser_for(name).format_help() for name in members), end="")
        hint = did_you_mean(" ".join(words[:2]), members) if words[1:] else ""
        choices = ", ".join(name.split()[1] for name in members)
        raise UsageError(f"`{first}` must be followed by one of: {choices}.{hint}")
    word = first.lower().removeprefix("condor_")
    meant = next((verb for verb, habits in _HABITS.items() if word in habits.split()), word)
    hint = did_you_mean(meant, [*LISTED, "--version"])
    if os.path.isfile(first):
        hint = f" To submit that file: roost submit {first}"
    raise UsageError(f"there is no verb `{first}`.{hint}")


class GlobalParser(Parser):
    """Reads the options before the verb."""

    def __init__(self) -> None:
        super().__init__("", "a batch pool made of idle workstations. With no verb, opens its console")
        self.takes_command("[--pool POOL] [--ssh-config FILE] [--readonly] [VERB …]")
        self.add_argument(
            "--pool",
            metavar="POOL",
            help="`personal`, a saved name or ssh://[USER@]HOST[:PORT] "
            "(default: $ROOST_POOL, else the pool installed here, else personal)",
        )
        self.add_argument("--ssh-config", metavar="FILE", type=Path, help="use in place of ~/.ssh/config")
        self.add_argument("--readonly", action="store_true", help="look, but change nothing")
        self.add_argument("--version", action="version", version=f"roost {__version__}")
        self.examples = {
            "roost demo": "open the console on a sample pool",
            "roost run --wait -- python3 train.py": "run a command as a job",
            "roost --pool ssh://node1 q": "list the queue of another host",
            "roost submit --help": "show a verb's options and examples",
        }

    def format_help(self) -> str:
        sections = "".join(
            f"{title}:\n" + "".join(f"  {name:<20}{verb.summary}\n" for name, verb in verbs.items()) + "\n"
            for title, verbs in SECTIONS.items()
        )
        return super().format_help().replace("options:\n", f"{sections}options (before the verb):\n", 1)
