"""A plan as a TOML file."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from roost.files import read_toml, write_whole
from roost.install.plan import Accounts, Folders, Home, Host, Identity, Plan, Ports, Ssh, expand_names
from roost.install.plan_rules import Key, faults, suggest
from roostd.errors import RoostError, SourceError
from roostd.lang.text import read_text

VERSION = 1

_TABLES: dict[str, Any] = {
    "pool": Identity,
    "ssh": Ssh,
    "home": Home,
    "accounts": Accounts,
    "folders": Folders,
    "ports": Ports,
}
_ALWAYS_WRITTEN = ("name", "engine", "kind", "roles")
_HEADER = re.compile(r"\s*(\[\[?)([^\]]+)\]")

T = TypeVar("T")


def read_plan(path: Path, *, draft: bool = False) -> Plan:
    """Ranges of hosts come out expanded. A `draft` may be unfinished: only its shape is checked."""
    return _Reader(path).plan(draft)


def write_plan(plan: Plan, path: Path) -> None:
    write_whole(path, plan_text(plan))


def plan_text(plan: Plan) -> str:
    """Defaults are left out."""
    tables = [(f"[{name}]", _keys(getattr(plan, name))) for name in _TABLES]
    tables.append(("[settings]", [f"{_name(key)} = {_value(text)}" for key, text in plan.settings.items()]))
    tables += (("[[hosts]]", _keys(host)) for host in plan.hosts)
    sections = ["\n".join([header, *lines]) for header, lines in tables if lines]
    return "\n\n".join([f"version = {VERSION}", *sections]) + "\n"


def _keys(table: Any) -> list[str]:
    return [
        f"{each.name} = {_value(getattr(table, each.name))}"
        for each in fields(table)
        if each.name in _ALWAYS_WRITTEN or getattr(table, each.name) != _default(each)
    ]


def _default(key: Field[Any]) -> object:
    if key.default_factory is not MISSING:
        return key.default_factory()
    return "" if key.default is MISSING else key.default


def _name(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_name(key)} = {_value(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._document = read_toml(path, version=VERSION)

    def plan(self, draft: bool) -> Plan:
        document = self._document
        self._check_keys((), document, ["version", *_TABLES, "settings", "hosts"])
        tables = {name: self._table((name,), document.get(name, {}), kind) for name, kind in _TABLES.items()}
        if wheels := tables["folders"].wheels:
            whole = os.path.abspath(self._path.parent / os.path.expanduser(wheels))
            tables["folders"] = replace(tables["folders"], wheels=whole)
        listed = list(self._hosts(document.get("hosts", [])))
        settings = self._settings(("settings",), document.get("settings", {}))
        plan = Plan(hosts=tuple(host for _, host in listed), settings=settings, **tables)
        for key, message in () if draft else faults(plan):
            if key[0] == "hosts" and key[1:]:
                key = ("hosts", listed[int(key[1])][0], *key[2:])
            raise self._fault(key, message)
        return plan

    def _hosts(self, tables: object) -> Iterator[tuple[int, Host]]:
        """Each with the number of the table that names it."""
        if not isinstance(tables, list):
            raise self._fault(("hosts",), "begin each host with [[hosts]], in double brackets.")
        for index, table in enumerate(tables):
            host = self._table(("hosts", index), table, Host)
            if not host.name:
                raise self._fault(("hosts", index), 'this host has no name. Add name = "node1".')
            try:
                names = expand_names(host.name)
            except RoostError as error:
                raise self._fault(("hosts", index, "name"), str(error)) from None
            if names[1:] and (single := "ssh" if host.ssh else "address" if host.address else ""):
                raise self._fault(("hosts", index, single), f"`{single}` is for one host, not for a range.")
            yield from ((index, replace(host, name=name)) for name in names)

    def _table(self, key: Key, table: object, kind: type[T]) -> T:
        if not isinstance(table, dict):
            header = "[[hosts]]" if key[0] == "hosts" else f"[{key[0]}]"
            raise self._fault(key, f"{key[0]} must be a table. Write {header} on a line of its own.")
        values = {each.name: _default(each) for each in fields(kind)}  # type: ignore[arg-type]
        self._check_keys(key, table, list(values))
        for name, value in table.items():
            values[name] = self._typed((*key, name), value, values[name])
        return kind(**values)

    def _typed(self, key: Key, value: object, like: object) -> object:
        if isinstance(like, dict):
            return self._settings(key, value)
        if isinstance(like, tuple):
            if isinstance(value, list) and all(isinstance(each, str) for each in value):
                return tuple(dict.fromkeys(value))
            raise self._fault(key, f'{key[-1]} takes a list of names in quotes, such as ["one", "two"].')
        if type(value) is not type(like):
            wanted = "text in quotes" if isinstance(like, str) else "a whole number, with no quotes"
            raise self._fault(key, f"{key[-1]} takes {wanted}.")
        if isinstance(value, str) and key[-1] in ("path", "software", "state", "commands", "prefix"):
            return value.rstrip("/") or value
        return value

    def _settings(self, key: Key, table: object) -> dict[str, str]:
        if not isinstance(table, dict):
            raise self._fault(key, "settings must be a table, such as settings = { NUM_CPUS = 4 }.")
        for name, value in table.items():
            if not isinstance(value, str | int | float):
                advice = "Write text or a number, and put a name that has a dot in quotes."
                raise self._fault((*key, name), f"{name} has no value that a setting can take. {advice}")
        return {name: each if isinstance(each, str) else json.dumps(each) for name, each in table.items()}

    def _check_keys(self, key: Key, table: Mapping[str, object], known: list[str]) -> None:
        for name in table:
            if re.search(r"pass(word|phrase)", name, re.I):
                raise self._fault((*key, name), "a plan holds no secret. Delete this line, and Roost asks.")
            if name not in known:
                where = f"[{key[0]}]" if key else "a plan"
                raise self._fault((*key, name), f"{where} has no key {name!r}. {suggest(name, known)}")

    def _fault(self, key: Key, message: str) -> SourceError:
        """At the line of the key, or else of the nearest table around it."""
        lines = dict(reversed(list(_lines(read_text(self._path)))))
        line = next((lines[key[:size]] for size in range(len(key), 0, -1) if key[:size] in lines), None)
        return SourceError(message, str(self._path), line)


def _lines(text: str) -> Iterator[tuple[Key, int]]:
    """Where keys are set. The TOML parser does not say."""
    table: Key = ()
    hosts = -1
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = _dotted(header[2])
            hosts += table == ("hosts",)
            yield table[:1], number
            table = ("hosts", hosts, *table[1:]) if table[0] == "hosts" else table
            yield table, number
        elif "=" in line:
            yield (*table, *_dotted(line.partition("=")[0])), number


def _dotted(name: str) -> Key:
    return tuple(part.strip(" \t\"'") for part in name.split("."))
