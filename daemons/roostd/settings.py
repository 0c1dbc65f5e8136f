"""A host's configuration, checked and typed."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite
from pathlib import Path

from roostd import kernel
from roostd.errors import RoostError, SourceError
from roostd.friends import own_authority, read_friend
from roostd.lang.classad import Value, evaluate, parse, references
from roostd.lang.config import Config, Definition
from roostd.lang.units import MB, parse_size
from roostd.layout import Layout
from roostd.options import OPTIONS, Kind, option_for

FORMAT = 1  # of the files that Roost writes; a newer release marks its own with ROOST_SETTINGS_FORMAT
_DAEMON = re.compile(
    r"collector|negotiator|schedd|ckpt_server|startd(\.(?!local$)[\w.-]+)?", re.IGNORECASE | re.ASCII
)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def defaults() -> dict[str, str]:
    host = os.uname().nodename
    return {
        "FULL_HOSTNAME": host,
        "HOSTNAME": host.partition(".")[0],
        "DETECTED_CPUS": str(os.cpu_count() or 1),
        "DETECTED_MEMORY": str(_bytes_of_memory() // MB),
        **{name: option.default for name, option in OPTIONS.items()},
    }


def _bytes_of_memory() -> int:
    with suppress(OSError):
        return kernel.memory("MemTotal")
    import psutil  # a client may run on another system

    return psutil.virtual_memory().total


def load_config(layout: Layout, stand_ins: Mapping[Path, Path] | None = None) -> Config:
    """`stand_ins` are read in place of the layout's files, to try a change before it is stored."""
    files = (layout.config_file, layout.pool_file, layout.set_file, layout.up_file)
    root, *stored = [(stand_ins or {}).get(path, path) for path in files]
    root = root if root.exists() else Path(os.devnull)
    config = Config.load(root, defaults=defaults() | own_authority(layout.certificates), overrides=stored)
    if (found := config.get("ROOST_SETTINGS_FORMAT") or str(FORMAT)) != str(FORMAT):
        raise RoostError(
            f"The settings in {layout.settings} are in format {found}, and this Roost reads "
            f"format {FORMAT}. Upgrade Roost."
        )
    return config


def describe_settings(config: Config) -> list[dict[str, str]]:
    rows = []
    for written in filter(None, map(config.definition, sorted(config.names(), key=str.upper))):
        try:
            rows.append(_fields(written, config.get(written.name) or ""))
        except RoostError as error:  # a macro of the admin's own, which no daemon reads
            rows.append(_fields(written, str(error)))
    return rows


def _fields(written: Definition, value: str) -> dict[str, str]:
    source = f"{written.source}:{written.line}" if written.line else written.source
    help = option.help if (option := option_for(written.name)) else ""
    return {"name": written.name, "value": value, "raw": written.text, "source": source, "help": help}


def prefixes_of(daemon: str) -> list[str]:
    """`startd.maquina2` reads `maquina2.NAME`, else `STARTD.NAME`, else `NAME`."""
    kind, _, local_name = daemon.partition(".")
    return [prefix for prefix in (local_name, kind) if prefix]


class Settings:
    """Making one checks every known setting, so that reading them later cannot fail."""

    def __init__(self, config: Config, daemon: str = "") -> None:
        self.config = config
        self.host = config.get("FULL_HOSTNAME") or "localhost"
        self._prefixes = prefixes_of(daemon)
        self._values = {name: self._checked(name, option.kind) for name, option in OPTIONS.items()}
        self.managers = self._managers()
        self.flock_to, self.flock_from = (self.words(name) for name in ("FLOCK_TO", "FLOCK_FROM"))
        self.friends = {
            name: read_friend(config, name, name in self.flock_to)
            for name in (*self.flock_to, *self.flock_from)
        }

    @classmethod
    def load(cls, layout: Layout, daemon: str = "") -> Settings:
        return cls(load_config(layout), daemon)

    @property
    def other_manager(self) -> str:
        """Empty unless this host is one of a manager and its standby."""
        others = [name for name in self.managers if name != self.host]
        return others[0] if len(others) == 1 else ""

    def check_every_daemon(self) -> Settings:
        for daemon in self.daemons():
            Settings(self.config, daemon).machine_attributes()
        self.concurrency_limits()
        return self

    def value(self, name: str) -> Value:
        return self._values[name]

    def text(self, name: str) -> str:
        return str(self._values[name])

    def number(self, name: str) -> float:
        value = self._values[name]
        assert isinstance(value, (int, float))
        return value

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def words(self, name: str) -> list[str]:
        return _words(self.text(name))

    def paths(self, name: str) -> list[str]:
        """Cut only at commas, since a path may have spaces."""
        return [path for part in self.text(name).split(",") if (path := part.strip())]

    def daemons(self) -> list[str]:
        """In starting order, the collector first."""
        order = ("collector", "schedd", "negotiator", "ckpt_server", "startd")
        listed = (word.partition(".") for word in self.words("DAEMON_LIST"))
        names = {kind.lower() + dot + local for kind, dot, local in listed if kind.lower() != "master"}
        return sorted(names, key=lambda name: (order.index(name.partition(".")[0]), name))

    def machine_attributes(self) -> dict[str, Value]:
        names = [name for name in self.words("STARTD_ATTRS") if self.config.get(name, self._prefixes)]
        return {name: self._checked(name, Kind.EXPRESSION) for name in names}

    def concurrency_limits(self) -> dict[str, float]:
        """By lower-case name, from each NAME_LIMIT."""
        names = [name for name in self.config.names() if name.upper().endswith("_LIMIT")]
        limits = {name[: -len("_LIMIT")].lower(): self._checked(name, Kind.AMOUNT) for name in names}
        return {name: limit for name, limit in limits.items() if isinstance(limit, (int, float))}

    def _managers(self) -> list[str]:
        names = self.words("HAD_LIST")
        if names and not len(names) == len(set(names)) == 2:
            written = self.config.definition("HAD_LIST", self._prefixes)
            assert written is not None
            message = "HAD_LIST names two hosts: the manager, and then its standby. `roost install` sets it."
            raise SourceError(message, written.source, written.line)
        return names

    def _checked(self, name: str, kind: Kind) -> Value:
        text = (self.config.get(name, self._prefixes) or "").strip()
        if not text and kind is not Kind.TEXT:
            # As in HTCondor, a setting that is emptied goes back to its default.
            if name not in OPTIONS:
                return None
            text = Config.load(Path(os.devnull), defaults=defaults()).get(name) or ""
        try:
            value, hint = _convert(text, kind), ""
        except RoostError as error:
            value, hint = None, f" {error}" if kind is Kind.EXPRESSION else ""
        else:
            if value is not None or kind is Kind.EXPRESSION or (kind is Kind.CAP and text == "undefined"):
                return value
        written = self.config.definition(name, self._prefixes)
        assert written is not None
        if " #" in text:
            hint = " A comment needs a line of its own."
        raise SourceError(
            f'{written.name} = "{text}" is not {kind.value}.{hint}', written.source, written.line
        )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _convert(text: str, kind: Kind) -> Value:
    """None if the text is not of this kind."""
    if kind is Kind.TEXT:
        return text
    if kind is Kind.EXPRESSION:
        return parse(text)
    if kind is Kind.CAP and references(parse(text)) == {"owner"}:
        return parse(text)
    if kind is Kind.BACKFILL:
        return text.lower() if text.lower() in ("easy", "shortest", "none") else None
    if kind is Kind.DAEMONS:
        return text if _are_daemons(_words(text)) else None
    if kind is Kind.FLAG and text.lower() in _FLAGS:
        return _FLAGS[text.lower()]
    if kind is Kind.MEGABYTES and text[-1].isalpha():
        return parse_size(text, MB)
    value = int(text) if text.isascii() and text.isdigit() and len(text) < 19 else evaluate(parse(text))
    if not isinstance(value, (int, float)) or not isfinite(value):
        return None
    if kind is Kind.FLAG:
        return bool(value)
    if kind is Kind.PORT and value > 65535:
        return None
    if kind in (Kind.COUNT, Kind.PORT):
        return int(value) if value >= 1 and value == int(value) else None
    return value if value > 0 or (value == 0 and kind is not Kind.POSITIVE) else None


def _are_daemons(names: Sequence[str]) -> bool:
    return all(name.lower() == "master" or _DAEMON.fullmatch(name) for name in names)
