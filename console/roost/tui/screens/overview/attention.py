"""What an admin should look at. Each line names the view and the thing that it leads to."""

from __future__ import annotations

import asyncio

from roost import display
from roost.admin.managers import leadership
from roost.admin.nodes import is_master, problems_of
from roost.pools.base import Pool
from roost.troubles import troubles_of
from roost.tui.drawing import ago
from roost.tui.rows import Row
from roost.tui.screens.jobs.notes import Spokesjobs
from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_MOST_OF_A_KIND = 20
# A host's trouble is told once: by its master's row, or if it runs jobs and is silent, by its machine's.
_TROUBLED_DAEMONS = Query(
    constraint="""State == "Silent"
        ? Approved && isList(Roles) && !member("execute", Roles)
        : Restarts > 0 || State == "Waiting" || State == "Off" || size(Problems) > 0
            || size(Troubles) > 0 || (Approved =?= false && isList(Problems))"""
)
_LEADER = Query(constraint="Leads =?= true", limit=1)
_TROUBLED_MACHINES = Query(
    constraint='State != "Silent" && State != "Unapproved"'
    ' && (State == "Drained" || Paused =?= true || Reclaimed =?= true || isList(Problems))',
    attrs=("Name", "State", "Paused", "Reclaimed", "Problems", "SetAside"),
    limit=_MOST_OF_A_KIND,
)


def queues_down(pool: Pool) -> list[Ad]:
    return [
        _line("daemons", f"schedd@{host}", f"{host}'s queue is down", cause, "queue")
        for host, cause in pool.queues_down.items()
    ]


async def manager_troubles(pool: Pool) -> list[Ad]:
    found = leadership((await pool.query(Table.DAEMONS, _LEADER)).rows)
    if found and found.has_failed_over:
        what, detail = f"standby {found.leader} leads", f"until {found.other} is back and in step"
    elif found and not found.in_step:
        what, detail = f"standby {found.other} is out of step", "it may be unable to take over"
    else:
        return []
    return [_line("daemons", f"collector@{found.leader}", what, detail, "standby")]


async def daemon_troubles(pool: Pool) -> list[Ad]:
    page = await pool.query(Table.DAEMONS, _TROUBLED_DAEMONS)
    named = {f"schedd@{host}" for host in pool.queues_down}
    lines = []
    for ad in page.rows:
        name, said = str(ad["Name"]), troubles_of([ad])
        if name not in named:
            lines += [_line("daemons", name, each.heading, each.text, each.kind) for each in said]
            if not said or ad["State"] == "Off" or problems_of(ad):
                lines.append(_line("daemons", name, *_of_daemon(ad)))
    return lines


def _of_daemon(daemon: Ad) -> tuple[str, str]:
    name, state = daemon["Name"], daemon.get("State")
    if state == "Silent":
        return f"{daemon['Host']} is silent", "the manager no longer hears from it"
    if state == "Off":
        return f"{name} is switched off", ""
    if is_master(daemon) and daemon.get("Approved") is False:
        return f"{daemon['Host']} waits for approval", "it gets no jobs until then"
    if problems := problems_of(daemon):
        return f"{name} is cut off", " ".join(problems)
    restarts = display.counted(integer_of(daemon, "Restarts"), "time")
    last_exit = f"{display.text_of(daemon, 'LastExit')}, {ago(number_of(daemon, 'LastExitTime'))}"
    return f"{name} is down" if state == "Waiting" else f"{name} restarted {restarts}", last_exit


async def machine_troubles(pool: Pool) -> list[Ad]:
    page = await pool.query(Table.MACHINES, _TROUBLED_MACHINES)
    lines = []
    for machine in page.rows:
        name, problems = str(machine["Name"]), " ".join(problems_of(machine))
        what = "has a problem" if problems else f"is {display.machine_state(machine).lower()}"
        what = "is set aside" if "SetAside" in machine else what
        detail = (
            problems or f"it takes no jobs until it is {'lent' if machine.get('Reclaimed') else 'resumed'}"
        )
        lines.append(_line("machines", name, f"{name} {what}", detail, "" if problems else "held"))
    if more := page.total - len(lines):
        everything = f"/{_TROUBLED_MACHINES.constraint}"
        lines.append(_line("machines", everything, f"{more:,} more machines take no jobs, or not all", ""))
    return lines


async def silent_machines(pool: Pool) -> list[Ad]:
    silent = Query(constraint='State == "Silent"', attrs=("Name", "LastHeardFrom"), limit=_MOST_OF_A_KIND)
    page = await pool.query(Table.MACHINES, silent)
    lines = [
        _line(
            "machines",
            str(ad["Name"]),
            f"{ad['Name']} is silent",
            f"last heard {ago(number_of(ad, 'LastHeardFrom'))}",
        )
        for ad in page.rows
    ]
    if more := page.total - len(lines):
        lines.append(_line("machines", f"/{silent.constraint}", f"{more:,} more machines are silent", ""))
    return lines


async def troubled_jobs(pool: Pool, spokesjobs: Spokesjobs, held: int) -> list[Ad]:
    """`held` is the number of held jobs in the whole queue."""

    async def worst(count: str) -> list[Ad]:
        page = await pool.query(Table.BATCHES, Query(sort=f"-{count}", limit=_MOST_OF_A_KIND))
        return [batch for batch in page.rows if integer_of(batch, count)]

    async def held_line(batch: Ad) -> Ad:
        job = await spokesjobs.of(Row(display.job_id(batch), batch)) or batch
        return _batch_line(batch, "JobsHeld", "held", display.text_of(job, "HoldReason"))

    holding = await worst("JobsHeld") if held else []
    lines = list(await asyncio.gather(*map(held_line, holding)))
    more = held - sum(integer_of(batch, "JobsHeld") for batch in holding)
    if more > 0 and len(holding) == _MOST_OF_A_KIND:
        lines.append(_line("queue", "/JobStatus == 5", f"{more:,} more jobs are held", ""))
    return lines + [_batch_line(batch, "JobsFailed", "failed", "") for batch in await worst("JobsFailed")]


def _batch_line(batch: Ad, count: str, state: str, detail: str) -> Ad:
    jobs = display.counted(integer_of(batch, count), "job")
    what = f"{jobs} {state} in {display.batch_name(batch)} ({display.job_id(batch)})"
    return _line("queue", display.job_id(batch), what, detail, state)


def _line(view: str, subject: str, what: str, detail: str, kind: str = "") -> Ad:
    name = f"{view} {subject} {kind}"
    return {"Name": name, "View": view, "Subject": subject, "Kind": kind, "What": what, "Detail": detail}
