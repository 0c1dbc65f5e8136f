"""What an admin should look at. Each line names the view and the thing that it leads to."""

from __future__ import annotations

import asyncio

from roost import display
from roost.pools.base import Pool
from roost.tui.drawing import ago
from roost.tui.rows import Row
from roost.tui.screens.jobs.notes import Spokesjobs
from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_MOST_OF_A_KIND = 20


async def daemon_troubles(pool: Pool) -> list[Ad]:
    page = await pool.query(Table.DAEMONS, Query(constraint='Restarts > 0 || State == "Waiting"'))
    return [
        _line(
            "daemons",
            str(daemon["Name"]),
            f"{daemon['Name']} is down"
            if daemon.get("State") == "Waiting"
            else f"{daemon['Name']} restarted {display.counted(integer_of(daemon, 'Restarts'), 'time')}",
            f"{display.text_of(daemon, 'LastExit')}, {ago(number_of(daemon, 'LastExitTime'))}",
        )
        for daemon in page.rows
    ]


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
