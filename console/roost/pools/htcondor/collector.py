"""The pool's slots, machines and daemons, as its collector lists them."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from roost.pools.base import Page
from roost.pools.htcondor.constraints import all_of, any_of
from roost.pools.htcondor.dialect import one_line, plain
from roost.pools.htcondor.pacing import Source
from roost.pools.htcondor.schedd import selecting
from roost.pools.htcondor.tools import Call, Tools
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, is_name, parse, references
from roostd.query import Query, Table
from roostd.tables import natural, page, projection, select, window

KINDS = ("master", "shared_port", "collector", "negotiator", "schedd", "startd", "kbdd", "credd", "defrag")
_TYPES = {"DaemonMaster": "master", "Collector": "collector", "Negotiator": "negotiator"}
_TYPES |= {"Scheduler": "schedd", "Machine": "startd"}
_OF_DAEMONS = (
    *(
        "MyType",
        "Name",
        "Machine",
        "MyAddress",
        "DaemonStartTime",
        "MonitorSelfResidentSetSize",
        "CondorVersion",
    ),
    *(f"{kind.upper()}_StartTime" for kind in KINDS),
)
_ONE_AD_A_DAEMON = (
    'member(MyType, {"DaemonMaster", "Collector", "Negotiator", "Scheduler"}) '
    '|| MyType == "Machine" && SlotID == 1 && DynamicSlot =!= true'
)
_STANDING = (
    *("Name", "Machine", "SlotType", "State", "Activity", "EnteredCurrentState", "EnteredCurrentActivity"),
    *("Cpus", "Memory", "Disk", "GPUs", "RemoteOwner", "JobId", "OpSys", "Arch", "Draining"),
)
_SEARCHED = ("Name", "State", "Activity", "RemoteOwner", "Users", "JobId", "JobIds", "OpSys", "Arch")
_BUSIEST_FIRST = ("Busy", "Retiring", "Suspended", "Vacating", "Killing")
_IN_USE = ("Claimed", "Preempting", "Matched")
_MOST_NAMED = 200


class Collector(Source):
    def __init__(self, tools: Tools) -> None:
        super().__init__()
        self.tools = tools

    async def page(self, table: Table, query: Query) -> Page:
        if table is Table.DAEMONS:
            return Page(**page(select(await self.daemons(), query, ("Name", "State", "Machine")), query))
        if table is Table.SLOTS and not (query.text or query.sort):
            own = plain(query.constraint) if query.constraint.strip() else ""
            slots = await self._slots(
                all_of(_on(query.names), own), query.attrs and (*query.attrs, *_STANDING)
            )
            return Page(**page(select(slots, Query(query.names), ()), query))
        # First what chooses and orders the rows, and then the rest of those in the window.
        read = {*(references(parse(query.constraint)) if query.constraint else ()), query.sort.lstrip("-")}
        attrs = (*_STANDING, *sorted(filter(is_name, {*read, *query.attrs})))
        rows_of = machines_of if table is Table.MACHINES else list[Ad]
        rows = select(rows_of(await self._slots(_on(query.names), attrs)), query, _SEARCHED)
        shown = list(window(rows, query))
        if shown and not query.attrs:
            whole = await self._slots(_on([text_of(row, "Machine") for row in shown]), ())
            by_name = {text_of(row, "Name"): row for row in rows_of(whole)}
            shown = [by_name.get(text_of(row, "Name"), row) for row in shown]
        return Page(list(map(projection(query.attrs), shown)), len(rows))

    async def standing(self, *, fresh: bool = False) -> list[Ad]:
        """Every slot, with the few attributes that say what it is doing."""
        return await self._slots("", _STANDING, fresh=fresh)

    async def daemon_ads(self, *, fresh: bool = False) -> list[Ad]:
        return await self._read(self._call("-any", *selecting(_ONE_AD_A_DAEMON, _OF_DAEMONS)), fresh)

    async def pulse(self) -> object:
        slots, ads = await asyncio.gather(self.standing(fresh=True), self.daemon_ads(fresh=True))
        return slots, daemons_of(ads)

    async def daemons(self) -> list[Ad]:
        return daemons_of(await self.daemon_ads())

    async def _slots(self, constraint: str, attrs: Sequence[str], *, fresh: bool = False) -> list[Ad]:
        slots = await self._read(self._call(*selecting(constraint, attrs)), fresh)
        for slot in slots:  # HTCondor writes these counts as 2.0
            slot |= {name: integer_of(slot, name) for name in ("TotalCpus", "TotalSlotCpus") if name in slot}
        return sorted(
            slots, key=lambda slot: natural(f"{slot.get('Machine')} {slot.get('Name')}".replace("@", " "))
        )

    async def _read(self, call: Call, fresh: bool) -> list[Ad]:
        return await (
            self.tools.ads(call) if fresh else self.answers.to(call.script, partial(self.tools.ads, call))
        )

    def _call(self, *arguments: str) -> Call:
        return Call.of(["condor_status", *arguments], "the collector", self.pace.charge)


def _on(names: Sequence[str]) -> str:
    """Passes at least the slots of these slots' or machines' hosts."""
    hosts = sorted({name.rpartition("@")[2].partition(".")[0] for name in names})
    if not 0 < len(hosts) <= _MOST_NAMED:
        return ""
    return any_of([f'split(Machine, ".")[0] == {one_line(host)}' for host in hosts])


def machines_of(slots: Iterable[Ad]) -> list[Ad]:
    by_machine: defaultdict[str, list[Ad]] = defaultdict(list)
    for slot in slots:
        by_machine[text_of(slot, "Machine")].append(slot)
    return [_machine(name, own) for name, own in by_machine.items()]


def _machine(name: str, slots: Sequence[Ad]) -> Ad:
    """Its first slot's ad, with what is free on all of them and the state of the busiest."""
    whole = [slot for slot in slots if slot.get("SlotType") != "Dynamic"] or slots
    free = [slot for slot in whole if slot.get("State") not in _IN_USE]
    busiest = min(slots, key=_busyness)
    jobs = [slot["JobId"] for slot in slots if slot.get("JobId") and slot.get("State") in _IN_USE]
    users = (text_of(slot, "RemoteOwner").partition("@")[0] for slot in slots)
    return {
        **whole[0],
        **{each: sum(integer_of(slot, each) for slot in free) for each in ("Cpus", "Memory", "Disk", "GPUs")},
        **{each: busiest.get(each) for each in ("Activity", "EnteredCurrentState", "EnteredCurrentActivity")},
        "Name": name,
        "State": "Drained" if whole[0].get("Draining") else busiest.get("State"),
        "RunningJobs": len(jobs),
        "JobIds": jobs,
        "Users": list(dict.fromkeys(filter(None, users))),
    }


def _busyness(slot: Ad) -> tuple[int, bool]:
    activity = slot.get("Activity")
    rank = _BUSIEST_FIRST.index(activity) if activity in _BUSIEST_FIRST else len(_BUSIEST_FIRST)
    return rank, slot.get("State") not in _IN_USE


def totals_of(slots: Sequence[Ad]) -> dict[str, Counter[str]]:
    machines = machines_of(slots)
    totals = {
        "machines": Counter(text_of(machine, "State") for machine in machines),
        "activity": Counter(text_of(machine, "Activity") for machine in machines),
        "slots": Counter[str](),
        "cores": Counter[str](),
    }
    for slot in slots:
        if cores := integer_of(slot, "Cpus"):  # a partitionable slot with none left is not a free slot
            totals["slots"][text_of(slot, "State")] += 1
            totals["cores"][text_of(slot, "State")] += cores
    return totals


def kind_of(daemon: Ad) -> str:
    return _TYPES.get(text_of(daemon, "MyType"), "")


def daemons_of(ads: Sequence[Ad]) -> list[Ad]:
    """A master lists its daemons, but is slow to say that one has stopped. That one withdraws its own ad."""
    own = {(text_of(ad, "Machine"), kind_of(ad)): ad for ad in ads}
    rows = []
    for host in sorted({host for host, _ in own}, key=natural):
        started = {name.lower(): value for name, value in own.get((host, "master"), {}).items()}
        for kind in KINDS:
            ad, since = own.get((host, kind)), started.get(f"{kind}_starttime")
            if ad is None and since is None:
                continue
            is_up = ad is not None if kind in _TYPES.values() else bool(since)
            row: Ad = {"Name": f"{kind}@{host}", "Machine": host, "Host": host}
            row["State"] = "Running" if is_up else "Off"
            if is_up:
                row["DaemonStartTime"] = ad.get("DaemonStartTime", since) if ad else since
            if ad:
                row["ResidentSetSize"] = ad.get("MonitorSelfResidentSetSize")
                row["Address"] = text_of(ad, "MyAddress").strip("<>").partition("?")[0]
                row["CondorVersion"] = ad.get("CondorVersion")
            rows.append(row)
    return rows
