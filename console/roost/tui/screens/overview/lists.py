"""The overview's short lists. A click on a line leads to the thing."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from itertools import groupby

from rich.text import Text
from textual.geometry import Size

from roost import display
from roost.pools.base import Pool
from roost.tui.drawing import badge, fitted, spread
from roost.tui.rows import Row
from roost.tui.screens.jobs import cells as job_cells
from roost.tui.screens.jobs.labels import label_siblings
from roost.tui.screens.machines import cells as machine_cells
from roostd.ads import integer_of
from roostd.lang.classad import Ad
from roostd.query import Query, Table

Link = Callable[[Text, str, str], Text]  # makes a text lead to a view, and to a subject in it

_LONGEST_NAME = 16
_LEAST_BAR = 6


async def read_machines(pool: Pool, room: Size) -> list[Ad]:
    wanted = Query(attrs=machine_cells.GridLayout.attributes, limit=room.area)
    return (await pool.query(Table.MACHINES, wanted)).rows


async def read_batches(pool: Pool, room: Size) -> list[Ad]:
    """Those that run, and then the newest."""
    busiest, newest = await asyncio.gather(
        *(
            pool.query(Table.BATCHES, Query(sort=by, limit=room.height))
            for by in ("-JobsRunning", "-ClusterId")
        )
    )
    running = [batch for batch in busiest.rows if integer_of(batch, "JobsRunning")]
    running.sort(key=lambda batch: integer_of(batch, "ClusterId"))  # or they would keep changing places
    return list({display.job_id(batch): batch for batch in running + newest.rows}.values())[: room.height]


async def read_finished(pool: Pool, room: Size) -> list[Ad]:
    return (await pool.query(Table.HISTORY, Query(limit=room.height))).rows


def machines(ads: Sequence[Ad], link: Link, width: int, height: int) -> list[Text]:
    """Each with a bar of its cores if all fit so, or else as its sign alone."""
    if not ads:
        return [Text("No machine has reported yet.", "muted")]
    names = [display.text_of(ad, "Name").partition(".")[0] for ad in ads]
    name_width, across = min(max(map(len, names)), _LONGEST_NAME), -(-len(ads) // height)
    tile_width = (width + 2) // across - 2
    if tile_width < name_width + _LEAST_BAR + 10:
        return _signs(ads, width, height)
    tiles = [
        link(fitted(_machine(ad, name, name_width, tile_width), tile_width), "machines", str(ad["Name"]))
        for ad, name in zip(ads, names, strict=True)
    ]
    return [Text("  ").join(tiles[start : start + across]) for start in range(0, len(tiles), across)]


def _machine(ad: Ad, name: str, name_width: int, width: int) -> Text:
    sign, style = machine_cells.sign_of(ad)
    state = f"{display.machine_state(ad)}/{display.text_of(ad, 'Activity')}".ljust(20) * (width > 50)
    label = Text.assemble((f"{sign} ", style), fitted(Text(name), name_width + 1), (state, style))
    return label.append(machine_cells.cores(ad, width - label.cell_len - 6))


def _signs(ads: Sequence[Ad], width: int, height: int) -> list[Text]:
    gap = " " * (2 * len(ads) <= (width - 1) * height)
    across, looks = width // (1 + len(gap)), [machine_cells.sign_of(ad) for ad in ads]
    lines = []
    for start in range(0, len(looks), across):
        runs = groupby(looks[start : start + across])
        lines.append(Text.assemble(*(((sign + gap) * len(list(run)), style) for (sign, style), run in runs)))
    return lines


def batches(ads: Sequence[Ad], link: Link, width: int, height: int) -> list[Text]:
    lines = [link(_batch(ad, width), "queue", display.job_id(ad)) for ad in ads]
    return lines or [Text("No batch is queued or lately finished.", "muted")]


def _batch(batch: Ad, width: int) -> Text:
    name = Text.assemble((f"{display.job_id(batch):>3} ", "muted"), display.batch_name(batch))
    count = f" {job_cells.finished_in(batch):,}/{integer_of(batch, 'TotalSubmitProcs'):,}"
    note = job_cells.time_left(batch) or job_cells.state_of(batch).lower()
    name_width = min(26, width // 3)
    bar = job_cells.progress_bar(batch, max(4, width - name_width - 22))
    return spread(Text.assemble(fitted(name, name_width), " ", bar, count), Text(f" {note}", "muted"), width)


def finished(ads: Sequence[Ad], link: Link, width: int, height: int) -> list[Text]:
    rows = [Row(display.job_id(ad), ad) for ad in ads]
    label_siblings(rows)
    id_width = max((len(row.key) for row in rows), default=0)
    lines = [link(_finished(row, id_width, width), "history", row.key) for row in rows]
    return lines or [Text("No job has finished yet.", "muted")]


def _finished(row: Row, id_width: int, width: int) -> Text:
    job = row.ad
    sign = badge("jobs", job_cells.state_of(job))[:1]
    took = display.duration(display.run_seconds(job, 0))
    end = Text(f" {job_cells.machine_of(job)}  {display.exit_text(job)} {took:>7}", "muted")
    start = Text.assemble(sign, (f" {row.key:<{id_width}} ", "muted"))
    return spread(start.append(job_cells.name_within(row, width - start.cell_len - end.cell_len)), end, width)
