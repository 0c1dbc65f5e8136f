"""What the pool's own daemons can tell, to anyone who may read it."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from roost.admin.daemons import host_of, list_daemons
from roost.admin.doctor import borrowing
from roost.admin.doctor.findings import Finding, Level, failed, passed, warning
from roost.admin.doctor.managers import check_managers
from roost.admin.nodes import is_master, problems_of
from roost.display import counted, duration
from roost.operations.settings import read_settings
from roost.pools.catalog import PERSONAL
from roost.troubles import troubles_of, why_down
from roostd.ads import integer_of, number_of, text_of
from roostd.errors import RoostError
from roostd.lang.units import KB, format_size
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

_DAY = 86400
_EXPIRY_TO_MENTION = 150 * _DAY  # a master has its certificate renewed well before this
_RECENT_EXIT = _DAY
_LITTLE_DISK_KB = 1 << 20
_ESSENTIAL = {"collector": "finds machines", "negotiator": "matches jobs", "schedd": "keeps a queue"}
_OF_MACHINES = ("Name", "State", "Paused", "Problems", "SetAside", "TotalDisk", "LastHeardFrom", "Start")


async def examine(pool: Pool, *, alone: bool = False) -> list[Finding]:
    """`alone` says that nobody will look at the hosts themselves."""
    found: list[Finding] = []
    try:
        settings = await read_settings(pool, lambda slip: found.append(warning("settings", "", slip)))
        found.append(passed("settings", f"{counted(len(settings.listed), 'setting')} were read."))
    except RoostError as error:
        if pool.name == PERSONAL:  # its settings are read from its files
            return [failed("settings", "", str(error))]
        return [failed("daemons", "", str(error), "If the host is up, start its roost service.")]
    try:
        daemons = await list_daemons(pool)
        found += [*check_daemons(daemons, time.time()), *check_certificates(daemons, time.time())]
        found += check_storage(daemons)
        found += check_managers(daemons)
        if alone and any("Host" in daemon for daemon in daemons):
            text = "Clocks, names, ports, mounts and accounts are checked by logging in to each host."
            fix = "For those, run a plain `roost doctor` where `roost install` ran, or on the manager."
            found.append(Finding("ssh", Level.SKIPPED, text, fix=fix))
        approved = settings.get("APPROVED_HOSTS")
        found += check_absent(daemons, approved.value.replace(",", " ").split() if approved else [])
        machines = await pool.query(Table.MACHINES, Query(attrs=(*_OF_MACHINES, *borrowing.OF_MACHINES)))
        listed = {text_of(daemon, "Machine") for daemon in daemons}  # a removed one lingers, as silent
        present = [ad for ad in machines.rows if ad["State"] != "Silent" or ad["Name"] in listed]
        found += check_machines(present, time.time())
        found += await _check_queues(pool, daemons)
        found += await borrowing.examine(pool, daemons, present)
    except RoostError as error:
        found.append(failed("daemons", "", str(error)))
    return found


def check_daemons(daemons: Sequence[Ad], now: float) -> Iterator[Finding]:
    hosts = {host_of(daemon) for daemon in daemons if is_master(daemon)}
    yield passed("daemons", f"{counted(len(daemons), 'daemon')} run on {counted(len(hosts), 'host')}.")
    for daemon in daemons:
        name, host, state = text_of(daemon, "Name"), host_of(daemon), text_of(daemon, "State")
        kind, see_log = name.partition("@")[0], f"`roost daemon log {name}` says why."
        last_words = next((each.text for each in troubles_of([daemon]) if each.kind == "down"), "")
        if is_master(daemon):
            yield from _check_master(daemon)
        elif last_words and state != "Off":
            yield failed("daemons", host, f"The {kind} is down. {last_words}")
        elif state == "Off":
            report = failed if kind in _ESSENTIAL else warning
            yield report("daemons", host, f"The {kind} is switched off.", f"Run `roost daemon start {name}`.")
        elif state == "Waiting":
            yield failed("daemons", host, f"The {kind} is down: {text_of(daemon, 'LastExit')}.", see_log)
        elif integer_of(daemon, "Restarts") and now - number_of(daemon, "LastExitTime") < _RECENT_EXIT:
            times = counted(integer_of(daemon, "Restarts"), "time")
            yield warning("daemons", host, f"The {kind} has died {times}.", see_log)
    kinds = {text_of(daemon, "Name").partition("@")[0] for daemon in daemons}
    # A host that is cut off lists only its own, and a standby does not know what a lost manager ran.
    if not any(
        problems_of(each) or (each.get("Leads") is False and each["State"] == "Silent") for each in daemons
    ):
        for kind in sorted(_ESSENTIAL.keys() - kinds):
            yield failed(
                "daemons", "", f"No {kind} {_ESSENTIAL[kind]}.", f"Add {kind.upper()} to DAEMON_LIST."
            )
    releases = Counter(text_of(daemon, "RoostVersion") for daemon in daemons if "RoostVersion" in daemon)
    for daemon in daemons if len(releases) > 1 else ():
        if (own := text_of(daemon, "RoostVersion")) not in ("", usual := releases.most_common(1)[0][0]):
            text = f"It runs Roost {own}, and most hosts run {usual}."
            yield warning("daemons", host_of(daemon), text, "Run `roost install` with the pool's plan.")


def check_storage(daemons: Sequence[Ad]) -> Iterator[Finding]:
    troubles = troubles_of(daemons)
    # A daemon that is down may be so for a damaged file, which it names in another layer.
    if any("Troubles" in daemon for daemon in daemons) and all(each.kind != "down" for each in troubles):
        yield passed("storage", "No disk is full, and no database has shown damage.")
    for trouble in troubles:
        if trouble.kind not in ("down", "images"):  # other layers have those
            report = warning if trouble.kind in ("usage", "log", "output") else failed
            yield report("storage", trouble.host, trouble.text)


def _check_master(master: Ad) -> Iterator[Finding]:
    host = host_of(master)
    if master["State"] == "Silent":
        fix = "Wake it, or start its roost service. `roost node remove` drops any host but the manager."
        yield failed("daemons", host, "The manager no longer hears from it.", fix)
    elif master.get("Approved") is False:
        fix = f"If it belongs in the pool, run `roost node approve {host}`."
        yield warning("daemons", host, "It waits for approval, and gets no jobs.", fix)
    for problem in problems_of(master):
        yield failed("daemons", host, problem, "Check that the manager is up, and that its collector runs.")


def check_absent(daemons: Sequence[Ad], approved: Sequence[str]) -> Iterator[Finding]:
    """The collector forgets a host that stays away, but the list of approved ones does not."""
    present = {host_of(daemon).lower() for daemon in daemons}
    if not any(map(problems_of, daemons)):
        for host in approved:
            if host.lower() not in present and not set(host) & set("*?["):
                fix = "Wake it, or start its roost service. Its master.log says if it is turned away."
                yield failed("daemons", host, "It belongs to the pool, and has not reported.", fix)


def check_certificates(daemons: Sequence[Ad], now: float) -> Iterator[Finding]:
    left = {
        host_of(ad): number_of(ad, "CertificateExpires") - now
        for ad in daemons
        if ad.get("CertificateExpires")
    }
    if left:
        yield passed("certificates", f"The first to expire has {min(left.values()) // _DAY:.0f} days left.")
    for host, seconds in left.items():
        if seconds <= 0:
            yield failed("certificates", host, "It has expired.", "Run `roost install` with the pool's plan.")
        elif seconds < _EXPIRY_TO_MENTION:
            text = f"It expires in {seconds // _DAY:.0f} days, and should have been renewed."
            yield warning(
                "certificates", host, text, f"`roost daemon log master@{host}` says why it was not."
            )


def check_machines(machines: Sequence[Ad], now: float) -> Iterator[Finding]:
    if not machines:
        yield failed("machines", "", "No machine has reported.", "See `roost daemon list startd`.")
    yield passed("machines", f"{counted(len(machines), 'machine')} in order.")
    for machine in machines:
        name, state = text_of(machine, "Name"), text_of(machine, "State")
        if state == "Silent":
            text = f"It has been silent for {duration(now - number_of(machine, 'LastHeardFrom'))}."
            yield warning("machines", name, text, f"See `roost daemon list {name}`.")
            continue
        if machine.get("Paused") or state == "Drained":
            text = f"It is {'paused' if machine.get('Paused') else 'drained'}, and takes no jobs."
            yield warning("machines", name, text, f"Run `roost node resume {name}`.")
        elif machine.get("Start") is False:
            fix = "Change it with `roost config set START`."
            yield warning("machines", name, "Its START is false, so it takes no jobs.", fix)
        if (free := number_of(machine, "TotalDisk", _LITTLE_DISK_KB)) < _LITTLE_DISK_KB:
            text = f"It has only {format_size(free * KB)} for the scratch files of jobs."
            yield warning("machines", name, text, "Make room in its state folder.")
        for problem in problems_of(machine):
            fix = "Mend the mount or the account there, and it takes those jobs again by itself."
            if problem == machine.get("SetAside"):
                fix = f"See `roost why` of a job that failed there. Mend it, then `roost node resume {name}`."
            yield failed("machines", name, problem, fix)


async def _check_queues(pool: Pool, daemons: Sequence[Ad]) -> list[Finding]:
    """A schedd can run and report, and yet be out of its users' reach."""

    async def check(schedd: Ad) -> list[Finding]:
        host = text_of(schedd, "Host")
        try:
            await pool.query(Table.JOBS, Query((f"0@{host}" if host else "0",), limit=0))
        except RoostError as error:
            fix = "Open its SCHEDD_PORT to the other hosts." if host else ""
            return [failed("daemons", host, f"Its queue does not answer. {error}", fix)]
        return []

    running = [ad for ad in daemons if ad["State"] == "Running" and ad.get("Approved") is not False]
    schedds = [ad for ad in running if text_of(ad, "Name").partition("@")[0] == "schedd"]
    schedds = [ad for ad in schedds if not why_down("schedd", [ad])]  # it runs only between two failed starts
    return [finding for found in await asyncio.gather(*map(check, schedds)) for finding in found]
