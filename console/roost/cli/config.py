"""`config get`, `set`, `unset` and `list`."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from roost.cli.output import Column, TablePrinter, print_exactly, print_json, tell
from roost.cli.parser import Parser, connect, did_you_mean
from roost.display import safe
from roost.operations.settings import read_settings, write_setting
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.pools.base import Pool, Setting


def declare_get(parser: Parser) -> None:
    parser.add_argument("name", metavar="SETTING")
    _declare_reading(parser)
    parser.runs(
        _get,
        {
            "roost config get NUM_CPUS": "the value, with its macros expanded",
            "roost config get START -v": "also where it is set, and how it is written there",
            "roost config get START --file condor_config": "from a file; needs no pool",
        },
        "Exits 1 if it is undefined.",
    )


def declare_list(parser: Parser) -> None:
    parser.add_argument("text", nargs="?", default="", metavar="TEXT", help="only names that contain this")
    _declare_reading(parser)
    parser.runs(
        _list,
        {"roost config list": "every setting", "roost config list memory -v": "some, with what they mean"},
    )


def declare_set(parser: Parser) -> None:
    parser.add_argument("name", metavar="SETTING")
    parser.add_argument("value", metavar="VALUE")
    _declare_writing(parser)
    parser.runs(
        _set,
        {
            "roost config set NUM_CPUS 4": "offer four cores",
            "roost config set START 'KeyboardIdle > 900'": "start jobs after 15 quiet minutes",
            "roost config set NUM_CPUS 2 --host node3": "on one host of a shared pool",
        },
        "The value is checked first, and overrides the configuration files.",
    )


def declare_unset(parser: Parser) -> None:
    parser.add_argument("name", metavar="SETTING")
    _declare_writing(parser)
    parser.set_defaults(value=None)
    parser.runs(_set, {"roost config unset NUM_CPUS": "go back to the files' value, or the default"})


def _declare_writing(parser: Parser) -> None:
    parser.add_argument("--host", metavar="NODE", type=_host, help="for this host; default: for all")


def _host(text: str) -> str:
    """A blank from an unset variable must not pass for every host."""
    if not text.strip():
        raise ArgumentTypeError("the host's name is empty.")
    return text


def _declare_reading(parser: Parser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("-f", "--file", metavar="FILE", type=Path, help="read this file, and not the pool's")
    either.add_argument(
        "--host", metavar="NODE", default="", help="that host's; default: the connected one's"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="add the file and line, and the meaning")
    parser.add_argument("--json", action="store_true", help="print name, value, raw, source and help")


def _source(args: Namespace) -> AbstractAsyncContextManager[Pool | Path]:
    return nullcontext(args.file) if args.file else connect(args)


async def _get(args: Namespace) -> None:
    async with _source(args) as source:
        settings = await read_settings(source, tell, args.host)
    setting = settings.get(args.name)
    if setting is None:
        others = (other.name for other in settings.listed if other.value)
        raise RoostError(f"{args.name} is not defined.{did_you_mean(args.name, others)}")
    if args.json:
        print_json(setting._asdict())
        return
    print_exactly(setting.value)
    if args.verbose:
        _print_notes(setting)


def _print_notes(setting: Setting) -> None:
    print(safe(f"  # from: {setting.source}"))
    if setting.raw != setting.value:
        print(safe(f"  # written: {setting.name} = {setting.raw}"))
    if setting.help:
        print(safe(f"  # {setting.help}"))


async def _list(args: Namespace) -> None:
    async with _source(args) as source:
        listed = (await read_settings(source, tell, args.host)).listed
    settings = [each for each in listed if args.text.lower() in each.name.lower()]
    settings.sort(key=lambda setting: setting.name.lower())
    if args.json:
        print_json([setting._asdict() for setting in settings])
    elif not settings:
        print(safe(f"No setting has {args.text!r} in its name."))
    elif args.verbose:
        for setting in settings:
            print(safe(f"{setting.name} = {setting.value}"))
            _print_notes(setting)
    else:
        columns = [
            Column("NAME", lambda setting: safe(setting.name)),
            Column("VALUE", lambda setting: safe(setting.value), share=1),
            Column("FROM", lambda setting: safe(Path(setting.source).name)),
        ]
        TablePrinter(columns).print(settings)


async def _set(args: Namespace) -> None:
    async with connect(args) as pool:
        missed = await write_setting(pool, args.name, args.value, args.host or "")
        settings = await read_settings(pool, tell, args.host or "")
    for problem in missed:
        tell(f"Not taken yet: {problem}")
    setting = settings.get(args.name)
    print(safe(f"{setting.name} = {setting.value}" if setting else f"{args.name} is now undefined."))
    known = (each.name for each in settings.listed if each.help)
    if setting and not setting.help and (hint := did_you_mean(args.name, known)):
        tell(f"Roost itself reads no setting {args.name}.{hint}")
