"""Steering jobs' checkpoints: say what it would cost, ask, act, and say what came of it."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from roost import display
from roost.operations import work_at_risk
from roost.operations.checkpoints import destinations
from roost.pools.base import Outcome
from roost.tui.dialogs import Choice, Pick
from roost.tui.screens.jobs import cells
from roost.tui.screens.jobs.acting import Selection, report
from roostd.ads import number_of
from roostd.ckpt.images import IN_PLACE, images_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.lang.units import format_size
from roostd.query import Table

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp


def checkpoint(app: ConsoleApp, selection: Selection) -> None:
    """In the background, since a big image takes a while."""

    async def take() -> None:
        try:
            report(app, "Checkpointed", await app.pool.checkpoint(selection.query))
        except RoostError as error:
            app.notify(str(error), severity="error")

    app.notify(f"Checkpointing: {selection}…", timeout=2)
    app.run_worker(take(), group="checkpoint")


async def migrate(app: ConsoleApp, selection: Selection) -> Outcome | None:
    jobs = await _read(app, selection)
    here = {cells.machine_of(job) if "RemoteHost" in job else "" for job in jobs}
    places = {
        each.machine: each for each in await destinations(app.pool, selection.query) if {each.machine} != here
    }
    if not places:
        raise RoostError("There is no other machine to move to.")
    ranked = sorted(places.values(), key=lambda each: (not each.fits, bool(each.obstacle)))
    choices = [
        Choice(each.machine, each.machine, each.obstacle or "free", dim=not each.fits) for each in ranked
    ]
    if (machine := await app.ask(Pick("Move to which machine?", choices))) is None:
        return None
    if not places[machine].fits:
        raise RoostError(f"Nothing was moved to {machine}: {places[machine].obstacle}.")
    question = f"Move {display.counted(len(jobs), 'job')} to {machine}?"
    if not await app.confirm(
        question, f"{selection}. {await work_at_risk.of_jobs(app.pool, selection.query)}", "Move"
    ):
        return None
    return report(app, f"Sent to {machine}:", await app.pool.migrate(selection.query, machine))


async def roll_back(app: ConsoleApp, selection: Selection) -> Outcome | None:
    jobs = [job for job in await _read(app, selection) if images_of(job)]
    if not jobs:
        raise RoostError("There is no checkpoint yet to roll back to.")
    choices = [Choice("", "The newest image", _loss(jobs, None))]
    if len(jobs) == 1:
        choices += [
            Choice(str(image["Number"]), f"Image {image['Number']}", _loss(jobs, image["Number"]))
            for image in reversed(images_of(jobs[0])[:-1])
        ]
    if all(images_of(job)[-1]["Server"] != IN_PLACE for job in jobs):
        choices.append(Choice("0", "The start", _loss(jobs, 0)))
    if (chosen := await app.ask(Pick("Roll back to", choices))) is None:
        return None
    number = int(chosen) if chosen else None
    detail = (
        f"{selection}. This {_loss(jobs, number)}, and any newer images. A job that is running starts again."
    )
    if not await app.confirm(f"Roll back {display.counted(len(jobs), 'job')}?", detail, "Roll back"):
        return None
    return report(app, "Rolled back", await app.pool.rollback(selection.query, number))


async def prune(app: ConsoleApp, selection: Selection) -> Outcome | None:
    older = [image for job in await _read(app, selection) for image in images_of(job)[:-1]]
    if not older:
        raise RoostError("There are no older images to prune.")
    freed = format_size(sum(image["Size"] for image in older))
    detail = f"{selection}. It frees {freed}. Each job keeps its newest, but has none to fall back on."
    if not await app.confirm(f"Drop {display.counted(len(older), 'older image')}?", detail, "Prune"):
        return None
    return report(app, "Pruned", await app.pool.prune(selection.query))


async def _read(app: ConsoleApp, selection: Selection) -> list[Ad]:
    attrs = ("CheckpointImages", "CommittedTime", "RemoteHost", *work_at_risk.ATTRS)
    return [
        job
        async for batch in app.pool.scan(Table.JOBS, replace(selection.query, attrs=attrs))
        for job in batch
    ]


def _loss(jobs: list[Ad], number: int | None) -> str:
    def of(job: Ad) -> float:
        kept = [image["Work"] for image in images_of(job) if number is None or image["Number"] <= number]
        return number_of(job, "CommittedTime") - max(kept, default=0) + work_at_risk.unsaved(job, time.time())

    return f"gives up {display.duration(sum(map(of, jobs)))} of work"
