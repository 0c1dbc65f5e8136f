"""Verbs that freeze a program into a file and go on from it, with no pool."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path

from roost.cli.output import tell
from roost.cli.parser import Parser, UsageError
from roostd.errors import RoostError

_STATUS = "The exit status is the program's, or 0 once it is frozen."


def declare_run(parser: Parser) -> None:
    parser.takes_command("[OPTIONS] -- COMMAND [ARGUMENT …]")
    parser.add_argument("--image", metavar="FILE", type=Path, help="where to save it (default: PROGRAM.ckpt)")
    _declare_criu(parser)
    parser.runs(
        _run,
        {"roost checkpoint run -- ./simulate 1000": "Ctrl-Z leaves simulate.ckpt"},
        f"SIGTSTP does as Ctrl-Z does; SIGUSR2 saves it and lets it run on. {_STATUS}",
    )


def declare_resume(parser: Parser) -> None:
    parser.add_argument("image", metavar="IMAGE", type=Path, help="a file that `roost checkpoint run` left")
    _declare_criu(parser)
    parser.runs(
        _resume,
        {"roost checkpoint resume simulate.ckpt": "go on; Ctrl-Z saves it there again"},
        _STATUS,
    )


def _declare_criu(parser: Parser) -> None:
    parser.add_argument(
        "--criu", metavar="FILE", help="which CRIU to use (default: your setting CRIU, else the one on PATH)"
    )


def _run(args: Namespace) -> int:
    import shutil

    if not args.command:
        raise UsageError("missing COMMAND")
    criu, name = _criu(args), args.command[0]
    if not (found := shutil.which(name)):
        raise RoostError(f"{name!r} is not a program that you can run. One in this folder is ./NAME.")
    from roost.standalone import program

    image = args.image or _unused_name(os.path.basename(name))
    _check_place(image)
    return program.run(args.command, found, image, criu, tell)


def _resume(args: Namespace) -> int:
    criu = _criu(args)
    from roost.standalone import program

    return program.resume(args.image, criu, tell)


def _criu(args: Namespace) -> str:
    if sys.platform != "linux":
        raise RoostError("Programs can be frozen only on Linux.")
    from roost.pools.personal import personal_pool
    from roostd.freezer import criu
    from roostd.settings import Settings

    if args.criu and not os.access(args.criu, os.X_OK):
        raise UsageError(f"--criu {args.criu} is not a program.")
    try:
        return criu.find(args.criu or Settings.load(personal_pool().layout).text("CRIU"))
    except RoostError as error:
        raise RoostError(f"Programs cannot be frozen here: {error}.") from None


def _unused_name(program: str) -> Path:
    names = (Path(f"{program}{f'-{number}' if number > 1 else ''}.ckpt") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _check_place(image: Path) -> None:
    from roostd.ckpt import archive

    if not os.access(image.absolute().parent, os.W_OK):
        raise RoostError(f"You cannot make the file {image}. Choose another with --image.")
    if image.exists():
        try:
            archive.read_header(str(image))
        except archive.Damaged:
            raise RoostError(f"{image} is not an image, and would be lost. Choose another name.") from None
