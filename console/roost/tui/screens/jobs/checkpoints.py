"""The jobs that make checkpoints: their images, what is kept and lost, and the room that is left."""

from __future__ import annotations

import time
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from roost import display
from roost.identity import id_of
from roost.operations import work_at_risk
from roost.operations.checkpoints import CHECKPOINTING
from roost.pools.base import Capability, Outcome
from roost.tui.columns import Column
from roost.tui.drawing import meter, roughly, spread, stacked_bar
from roost.tui.filters import both
from roost.tui.list_view import ListView
from roost.tui.rows import PoolSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.jobs import acting, cells, steering
from roost.tui.screens.jobs.why import WhyView
from roost.tui.screens.log import JobLogView
from roost.tui.widgets.canvas import Canvas
from roostd.ads import number_of
from roostd.ckpt.images import IN_PLACE, Image, checkpoint_kind, images_of, takes_orders
from roostd.errors import RoostError
from roostd.jobs import Action
from roostd.lang.classad import Ad
from roostd.lang.units import format_size
from roostd.query import Query, Table

_TOTALS_SECONDS = 2.0
_STORES_SHOWN = 4
_NEARLY_FULL = 0.9
_KINDS = {
    "transparent": "Frozen as it is. It has no network, and files outside its sandbox are not rolled back.",
    "self-made": "It writes its own state, and the pool keeps that for its next run.",
}


def _size(image: Image) -> str:
    return "" if image["Server"] == IN_PLACE else format_size(image["Size"])


def _age(image: Image) -> str:
    return f"{roughly(max(time.time() - image['Time'], 0))} ago"


def _newest(row: Row) -> Text:
    images = images_of(row.ad)
    cell = (
        Text(f"#{images[-1]['Number']} {_age(images[-1])}") if images else Text("no checkpoint yet", "muted")
    )
    return cell.append(" ✗ failed", "bad") if row.ad.get("LastCheckpointError") else cell


def _seconds(seconds: float, style: str) -> Text:
    return Text(display.duration(seconds) if seconds >= 1 else "", style)


def _at_risk(job: Ad) -> float:
    return work_at_risk.unsaved(job, time.time())


COLUMNS = (
    cells.ID,
    cells.NAME._replace(
        cell=lambda row: display.batch_name(row.ad), brief=None, widest=24, narrowest=8, need=7
    ),
    cells.OWNER._replace(need=2),
    cells.STATUS,
    cells.MACHINE._replace(name="RemoteHost", need=6),
    Column("LastCkptTime", "Newest image", _newest, widest=28, need=10, ticks=True),
    Column(
        "Size", "Size", lambda row: "".join(map(_size, images_of(row.ad)[-1:])), sort="-", right=True, need=4
    ),
    Column("LastCkptServer", "Kept in", lambda row: display.text_of(row.ad, "LastCkptServer"), need=3),
    Column(
        "CommittedTime",
        "Kept",
        lambda row: _seconds(number_of(row.ad, "CommittedTime"), "good"),
        right=True,
        need=8,
    ),
    Column(
        "UnsavedSince", "Unsaved", lambda row: _seconds(_at_risk(row.ad), "warning"), right=True, ticks=True
    ),
    Column(
        "LostTime", "Lost", lambda row: _seconds(number_of(row.ad, "LostTime"), "bad"), right=True, need=8
    ),
)


def _work(kept: float, unsaved: float, lost: float, width: int) -> list[Text]:
    parts = ((kept, "kept", "━", "good"), (unsaved, "unsaved", "▸", "warning"), (lost, "lost", "✗", "bad"))
    words = [
        Text(f"{display.duration(amount)} {word}", style) for amount, word, _, style in parts if amount >= 1
    ]
    if not words:
        return [Text("No work done yet.", "muted")]
    bar = stacked_bar([(amount, sign, style) for amount, _, sign, style in parts if amount >= 1], 0, width)
    return [bar, Text(" · ", "muted").join(words)]


class CheckpointsView(ListView):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    CheckpointsView #images { height: 1fr; }
    CheckpointsView #stores { height: 1fr; max-height: 10; }
    CheckpointsView .beside { layout: horizontal; }
    CheckpointsView .beside > * { width: 1fr; }
    .-wide CheckpointsView .beside { layout: vertical; }
    """

    label = "Checkpoints"
    noun = "job"
    tables = frozenset({Table.JOBS})
    every = 10.0  # nothing announces a change in the stores' room
    known_columns = COLUMNS
    reverse_order = "-ClusterId"
    example_filter = "LostTime > 600"

    def __init__(self) -> None:
        super().__init__()
        self.add_class("split")
        self._job = Canvas("Images", classes="panel", id="images")
        self._totals = Canvas("All jobs", classes="panel", id="stores")
        self._stores: list[Ad] = []
        self._started: list[Ad] = []
        self._totalled_at = float("-inf")

    def compose(self) -> ComposeResult:
        yield from (self.list, Vertical(self._job, self._totals, classes="beside"))

    def make_source(self) -> Source:
        return PoolSource(self.pool, Table.JOBS)

    @property
    def query_now(self) -> Query:
        return replace(self.filter, constraint=both(self.filter.constraint, CHECKPOINTING), sort=self.sort)

    def when_empty(self) -> Text:
        advice = self.pool.missing.get(Capability.CHECKPOINT) or (
            "With universe = standard a job is frozen as it is, and moves without losing work.\n"
            "With checkpoint_exit_code it saves its own state."
        )
        return Text(f"No job in the queue makes checkpoints.\n{advice}", "muted")

    async def load(self) -> None:
        await super().load()
        if Capability.CHECKPOINT in self.pool.missing:
            return
        if time.monotonic() - self._totalled_at < _TOTALS_SECONDS and self.list.total > len(
            self.list.rows_on_screen
        ):
            return
        self._totalled_at = time.monotonic()
        attrs = ("CommittedTime", "LostTime", *work_at_risk.ATTRS)
        started = Query(constraint=both("NumJobStarts > 0", CHECKPOINTING), attrs=attrs)
        async with aclosing(self.pool.scan(Table.JOBS, started)) as batches:
            self._started = [job async for batch in batches for job in batch]
        self._stores = await self.pool.image_stores()
        self._totals.show(self._draw_totals)

    def selection_changed(self, row: Row | None) -> None:
        self._job.title(f"Job {row.key} · {display.batch_name(row.ad)}" if row else "Images")
        self._job.show(self._draw_job)

    def tick(self) -> None:
        self.list.rows_changed()
        self._job.redraw()
        self._totals.redraw()

    def _draw_job(self, width: int, height: int) -> list[Text]:
        if self.list.selected is None:
            return [Text("The selected job's images show here.", "muted")]
        job = self.list.selected.ad
        lines = _work(number_of(job, "CommittedTime"), _at_risk(job), number_of(job, "LostTime"), width)
        for image in reversed(images_of(job)):
            left = Text.assemble((f"#{image['Number']} ", "bold"), _age(image), " ", (_size(image), "muted"))
            lines.append(spread(left, Text(f" in {display.safe(image['Server'])}", "muted"), width))
        if not images_of(job):
            lines.append(Text("No checkpoint yet.", "muted"))
        notes = [Text(text, style) for text, style in _notes(job) if text]
        return [*lines, *(line for note in notes for line in (Text(), *self._job.wrapped(note, width)))][
            :height
        ]

    def _draw_totals(self, width: int, _: int) -> list[Text]:
        kept, lost = (
            sum(number_of(job, name) for job in self._started) for name in ("CommittedTime", "LostTime")
        )
        lines = _work(kept, sum(map(_at_risk, self._started)), lost, width)
        stores = sorted(self._stores, key=lambda store: number_of(store, "Free"))[:_STORES_SHOWN]
        lines += [_store(store, width) for store in self._stores if store in stores]
        if more := len(self._stores) - len(stores):
            lines.append(Text(f"and {more} with more room", "muted"))
        return lines

    # Keys

    def suits(self, action: str) -> bool:
        jobs = [row.ad for row in self.chosen_rows]
        running = [job for job in jobs if "RemoteHost" in job]
        suited = {
            "checkpoint": any(map(takes_orders, running)),
            "vacate": bool(running),
            "roll_back_job": any(map(images_of, jobs)),
            "prune": any(len(images_of(job)) > 1 for job in jobs),
            "why": len(running) < len(jobs),
        }
        return suited.get(action, super().suits(action))

    def _selection(self) -> acting.Selection:
        if not (rows := self.chosen_rows):
            raise RoostError("There is no job here to act on.")
        marked = Query(names=tuple(row.key for row in rows))
        return acting.Selection(
            replace(self.query_now, sort="") if self.list.all_marked else marked, (Table.JOBS,), rows[0].ad
        )

    async def _finish(self, doing: Awaitable[Outcome | None]) -> None:
        if await doing:
            self.clear_marks()

    def do_checkpoint(self) -> None:
        steering.checkpoint(self.app, self._selection())
        self.clear_marks()

    def do_migrate(self) -> Awaitable[None]:
        return self._finish(steering.migrate(self.app, self._selection()))

    def do_roll_back_job(self) -> Awaitable[None]:
        return self._finish(steering.roll_back(self.app, self._selection()))

    def do_prune(self) -> Awaitable[None]:
        return self._finish(steering.prune(self.app, self._selection()))

    def do_vacate(self) -> Awaitable[None]:
        return self._finish(acting.act(self.app, Action.VACATE, self._selection()))

    def do_logs(self) -> None:
        self.app.open_page(JobLogView(id_of(self._selection().sample)))

    def do_why(self) -> None:
        self.app.open_page(WhyView(self._selection().sample))

    def do_describe(self) -> None:
        job = self._selection().sample
        self.app.open_page(
            DescribeView(f"Job {id_of(job)} · {display.batch_name(job)}", job, str(id_of(job)), (Table.JOBS,))
        )


def _notes(job: Ad) -> list[tuple[str, str]]:
    error, machine = display.text_of(job, "LastCheckpointError"), display.text_of(job, "MigrateTo")
    return [
        (error and f"✗ The latest checkpoint failed: {error}", "bad"),
        (display.text_of(job, "WaitingForCheckpoint"), "warning"),
        (machine and f"On its way to {machine}.", "accent"),
        (_KINDS.get(checkpoint_kind(job) or "", ""), "muted"),
    ]


def _store(store: Ad, width: int) -> Text:
    used, free = number_of(store, "Used"), number_of(store, "Free")
    name = "spool" if store["Kind"] == "spool" else display.text_of(store, "Name")
    bar = meter(used, used + free, 6, "bad" if used >= _NEARLY_FULL * (used + free) else "accent")
    room = Text.assemble(" ", bar, f" {format_size(used)}", (f", {format_size(free)} free", "muted"))
    return spread(Text(name), room, width)
