"""`-l`: Torque's `nodes`, PBS Pro's `select`, and the limits that both have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.classad import quote
from roostd.lang.macros.table import Line, Notice, shorten
from roostd.lang.pbs.directives import Option, unquoted
from roostd.lang.submit.slips import closest
from roostd.lang.units import KB, MB, format_size, size_or_none

_CORES, _GPUS = ("ppn", "ncpus", "procs"), ("gpus", "ngpus")
_READ = ("walltime", "mem", "pmem", "file", "nodes", "select", "host", *_CORES, *_GPUS)
_INSTEAD = {
    "vmem": "Only the memory in use is limited, by `mem`.",
    "pvmem": "Only the memory in use is limited, by `pmem`.",
    "mpiprocs": "PBS_NODEFILE has a line for each core.",
    "cput": "Only `walltime` is limited.",
    "pcput": "Only `walltime` is limited.",
}
_WORD_BYTES = 8


class Resource(NamedTuple):
    name: str
    value: str
    place: Line

    def error(self, problem: str) -> SourceError:
        return self.place.error(f"{self} {problem}")

    def __str__(self) -> str:
        return f"`{shorten('='.join(filter(None, (self.name, self.value))), 60)}`"


class Resources:
    """What a job asks of each of its nodes, as submit commands."""

    def __init__(self, options: Iterable[Option], notices: list[Notice]) -> None:
        self.commands: dict[str, Line] = {}
        self.nodes = 1
        self.threads = 0
        self._notices = notices
        self._amounts: dict[str, int] = {}
        asked = {each.name: each for option in options for each in _listed(option)}
        for name, resource in asked.items():
            if name not in _READ:
                self._pass_over(resource)
        # The last one wins, so that the command line can replace a script's `nodes` with `select`.
        if layouts := [asked[name] for name in ("nodes", "select") if name in asked]:
            self._lay_out(max(layouts, key=lambda each: each.place.line or float("inf")))
        for name in asked.keys() & {"ppn", *_GPUS}:
            self._of_a_node(asked[name], [])
        for name in asked.keys() & {"ncpus", "procs"}:
            self._at_least("request_cpus", -(-_count(asked[name]) // self.nodes), asked[name])
        if mem := asked.get("mem"):
            self._at_least("request_memory", -(-self._size(mem, MB) // self.nodes), mem, "MB")
        if pmem := asked.get("pmem"):
            self._at_least("request_memory", self._size(pmem, MB) * self.cores, pmem, "MB")
        if file := asked.get("file"):
            self._at_least("request_disk", self._size(file, KB), file, "KB")
        if host := asked.get("host"):
            self._only_on([host.value], host)
        self.walltime = 0
        if walltime := asked.get("walltime"):
            self.walltime = _seconds(walltime)
            self._at_least("allowed_execute_duration", self.walltime, walltime)

    @property
    def cores(self) -> int:
        return self._amounts.get("request_cpus", 1)

    def _lay_out(self, layout: Resource) -> None:
        self.nodes, kinds = 0, set()
        hosts: list[str] = []
        chunks = layout.value.split("+")
        for chunk in chunks:
            first, *parts = (part.strip() for part in chunk.split(":"))
            if not first:
                raise layout.error("is not complete. Write nodes=2:ppn=4, or select=2:ncpus=4.")
            if "=" in first:
                parts.insert(0, first)
            elif layout.name == "nodes" and re.match("[A-Za-z]", first):
                hosts.append(first)
                first = "1"
            self.nodes += 1 if "=" in first else _count(layout._replace(value=first))
            listed = [_resource(part, layout.place) for part in parts if part]
            for each in listed:
                self._of_a_node(each, listed)
            hosts += [each.value for each in listed if each.name == "host"]
            kinds.add(frozenset(each[:2] for each in listed if each.name != "host"))
        if len(kinds) > 1:
            self._warn(layout, "has nodes of several sizes. Each gets the most that any asks for.")
        if self.nodes > 1:
            self.commands["universe"] = layout.place._replace(text="parallel")
            self._at_least("machine_count", self.nodes, layout)
        if len(hosts) == len(chunks):
            self._only_on(hosts, layout)
        elif hosts:
            self._warn(layout, "names only some of its hosts, so the job may run on any.")

    def _of_a_node(self, resource: Resource, beside: list[Resource]) -> None:
        if resource.name in _CORES:
            self._at_least("request_cpus", _count(resource), resource)
        elif resource.name in _GPUS:
            self._at_least("request_gpus", _count(resource, least=0), resource)
        elif resource.name == "mem":
            self._at_least("request_memory", self._size(resource, MB), resource, "MB")
        elif resource.name == "ompthreads":
            self.threads = _count(resource)
        elif resource.name == "mpiprocs":
            if _count(resource) != next((_count(each) for each in beside if each.name in _CORES), 1):
                self._warn(resource, "is not honoured: PBS_NODEFILE has a line for each core.")
        elif resource.name != "host":
            self._pass_over(resource)

    def _at_least(self, command: str, amount: int, resource: Resource, unit: str = "") -> None:
        if amount > self._amounts.get(command, 0):
            self._amounts[command] = amount
            self.commands[command] = resource.place._replace(text=f"{amount}{unit}")

    def _only_on(self, hosts: list[str], resource: Resource) -> None:
        if not all(re.fullmatch(r"[\w.-]+", host) for host in hosts):
            raise resource.error("does not name a host.")
        # A pool may know a host by its long name, and a script by the short one.
        either = (f"regexp({quote('^' + host.replace('.', '[.]') + '([.]|$)')}, Machine)" for host in hosts)
        self.commands["requirements"] = resource.place._replace(text=" || ".join(either))

    def _size(self, resource: Resource, unit: int) -> int:
        """A bare number is in bytes."""
        in_words = resource.value.lower().endswith("w")
        size = size_or_none(resource.value[:-1] + "b" if in_words else resource.value, 1)
        if size is None:
            raise resource.error(f"is not a size. Write {resource.name}=2gb, or {resource.name}=500mb.")
        if resource.value.isdecimal() and 0 < size < MB:
            self._warn(resource, f"means {format_size(size)}. Write {size}mb or {size}gb if you meant that.")
        return -(-size * (_WORD_BYTES if in_words else 1) // unit)

    def _pass_over(self, resource: Resource) -> None:
        if not resource.value:
            fix = "Choose machines with requirements=… after the script's name."
        elif resource.name in _READ:
            fix = "Put a comma before it, not a colon."
        elif resource.name in _INSTEAD:
            fix = _INSTEAD[resource.name]
        else:
            fix = f"Did you mean {similar}?" if (similar := closest(resource.name, _READ)) else ""
        self._warn(resource, f"is not honoured. {fix}".rstrip())

    def _warn(self, resource: Resource, problem: str) -> None:
        self._notices.append(resource.place.notice(f"{resource} {problem}"))


def _listed(option: Option) -> Iterator[Resource]:
    for item in option.items():
        resource = _resource(item, option.place)
        if resource.name in _READ and not resource.value:
            raise resource.error(f"needs a value, with no space before it: {resource.name}=…")
        if resource.name[:1].isdigit():  # as in mem=1,5gb
            raise option.error(f"has `{shorten(item)}` where a name should be. Commas separate resources.")
        yield resource


def _resource(text: str, place: Line) -> Resource:
    name, _, value = text.partition("=")
    return Resource(name.strip().lower(), unquoted(value).strip(), place)


def _count(resource: Resource, least: int = 1) -> int:
    if not re.fullmatch("[0-9]{1,9}", resource.value) or int(resource.value) < least:
        raise resource.error(f"needs a whole number, {least} or more.")
    return int(resource.value)


def _seconds(walltime: Resource) -> int:
    found = re.fullmatch(r"((?:[0-9]{1,9}:){0,3}[0-9]{1,9})(?:\.[0-9]*)?", walltime.value)
    if found is None:
        raise walltime.error("is not a length of time. Write hours:minutes:seconds, as in 2:30:00.")
    parts = map(int, reversed(found[1].split(":")))
    return sum(part * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
