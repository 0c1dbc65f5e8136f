"""One machine in full: beside the list on a wide screen, and on a page of its own."""

from __future__ import annotations

import asyncio
import time
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.admin.nodes import problems_of
from roost.identity import id_of
from roost.policy.explaining import Account, explain
from roost.policy.situation import job_in, situation_among
from roost.pools.base import StateChange
from roost.tui.drawing import ago, fitted, heading, labelled, roughly, spread
from roost.tui.screens.install.text import wrap
from roost.tui.screens.machines import cells
from roost.tui.screens.machines.diagram import state_diagram
from roost.tui.screens.machines.keys import MachineActions
from roost.tui.screens.policy.lines import account_lines
from roost.tui.widgets.canvas import Sheet
from roostd.ads import integer_of, number_of, text_of
from roostd.lang.classad import Ad
from roostd.lang.units import KB, MB, format_size
from roostd.query import Query, Table

_SPANS = (300, 900, 3600, 6 * 3600, 24 * 3600)  # of the timeline: the shortest that holds what is known
_TWO_COLUMNS = 156
_DIAGRAM_WIDTH = 76
_LABEL = 10  # columns
_TALL = 26  # lines


class MachineSheet(Sheet):
    def __init__(self) -> None:
        super().__init__("Machine")
        self._machine: Ad = {}
        self._claims: list[Ad] = []
        self._job_names: dict[str, str] = {}
        self._changes: list[StateChange] = []
        self._account: Account | None = None

    async def read(self, name: str) -> Ad:
        named = Query(names=(name,))
        machines, slots, changes = await asyncio.gather(
            self.pool.query(Table.MACHINES, named),
            self.pool.query(Table.SLOTS, named),
            self.pool.timeline(name, time.time() - _SPANS[-1]),
        )
        machine = next((ad for ad in machines.rows if ad["Name"] == name), {})
        self._account = explain(await situation_among(self.pool, machine, slots.rows)) if machine else None
        self._machine = machine
        self._claims = [slot for slot in slots.rows if slot.get("JobId")]
        self._changes = changes
        self._job_names = await self._name_jobs()
        self.title(display.safe(name))
        self.redraw()
        return self._machine

    async def _name_jobs(self) -> dict[str, str]:
        """By `job_in`: each job's ID as the queue shows it, and its name."""
        ids = tuple(map(job_in, self._claims))
        named = Query(names=ids, attrs=("ClusterId", "ProcId", "ScheddName", "JobBatchName", "Cmd"))
        jobs = (await self.pool.query(Table.JOBS, named)).rows if ids else []
        return {
            str(id_of(job)._replace(host=text_of(job, "ScheddName"))): (
                f"{display.job_id(job):<8} {display.batch_name(job)}"
            )
            for job in jobs
        }

    def page(self, width: int) -> Sequence[Text]:
        machine = self._machine
        if not machine:
            return [Text("The selected machine shows here, for as long as the pool lists it.", "muted")]
        diagram = state_diagram(display.text_of(machine, "State"), display.text_of(machine, "Activity"))
        gap = [Text()] if self.size.height > _TALL else []
        if width < _TWO_COLUMNS:
            head = [*self._vitals(width), *gap, *self._timeline(width), *gap, *self._jobs(width), *gap]
            if len(head) + len(diagram) <= self.size.height or self.can_focus:  # half of it would only puzzle
                head += [*diagram, *gap]
            return [*head, *self._latest_changes(width)]
        half = width - _DIAGRAM_WIDTH - 4
        top = _side_by_side([*self._vitals(half), *self._facts()], diagram, half + 4)
        bottom = _side_by_side(self._jobs(half), self._latest_changes(_DIAGRAM_WIDTH), half + 4)
        return [*top, Text(), *self._timeline(width, thickness=3), Text(), *bottom]

    def _vitals(self, width: int) -> list[Text]:
        machine, bar = self._machine, max(8, min(40, width - 48))
        state, (owner, jobs) = display.text_of(machine, "State"), cells.loads(machine)
        if state == "Silent":
            doing = f" · last heard {ago(number_of(machine, 'LastHeardFrom'))}"
        else:
            since = roughly(time.time() - number_of(machine, "EnteredCurrentActivity", time.time()))
            doing = f" · {display.text_of(machine, 'Activity')} for {since}"
        keys = Text(f"keyboard idle {cells.keyboard_idle(machine) or 'unknown'}", "muted")
        return [
            spread(Text.assemble(cells.state_badge(machine), doing), keys, width),
            *(
                line
                for problem in problems_of(machine)
                for line in Text(f"! {display.safe(problem)}", "bad").wrap(self.app.console, max(width, 1))
            ),
            *self._reasons(width),
            labelled(
                "Load",
                cells.load_bar(machine, bar),
                (f" {cells.JOBS_LOAD[0]} jobs {jobs:.2f}", cells.JOBS_LOAD[1]),
                (f"  {cells.OWNERS_LOAD[0]} owner {owner:.2f}", cells.OWNERS_LOAD[1]),
            ),
            labelled("Cores", cells.cores(machine, bar), (" claimed", "muted")),
            labelled("Memory", cells.memory_claimed(machine, bar), (" claimed", "muted")),
            labelled("", cells.memory_in_use(machine, bar), (" in use by anyone", "muted")),
            *self._labelled("Reserved", cells.reservation(machine), width),
            *self._labelled("Owner", cells.sensing(machine), width),
            *self._labelled("Speed", cells.speed(machine), width) * self._is_roomy,
            *self._labelled("Images", cells.checkpointing(machine), width) * self._is_roomy,
            *self._labelled("Java", cells.java(machine), width) * self._is_roomy,
            *self._labelled("Container", cells.containers(machine), width) * self._is_roomy,
        ]

    @property
    def _is_roomy(self) -> bool:
        return self.can_focus or self.size.height > _TALL

    def _reasons(self, width: int) -> list[Text]:
        if self._account is None:
            return []
        if self._is_roomy:
            return account_lines(self._account, width, _LABEL)
        return self._labelled("Why", Text(self._account.why), width)

    def _labelled(self, label: str, text: Text, width: int) -> list[Text]:
        if not text:
            return []
        lead = Text(label.ljust(_LABEL), "muted")
        return wrap(text, width, lead) if self._is_roomy else [fitted(Text.assemble(lead, text), width)]

    def _facts(self) -> list[Text]:
        machine = self._machine
        free = f"{format_size(number_of(machine, 'Memory') * MB)} of memory, "
        free += f"{format_size(number_of(machine, 'Disk') * KB)} of disk, "
        free += display.counted(integer_of(machine, "GPUs"), "GPU")
        return [
            Text(),
            labelled("On offer", free),
            labelled("System", f"{display.text_of(machine, 'OpSys')} on {display.text_of(machine, 'Arch')}"),
            labelled("Starts if", display.text_of(machine, "Start")),
        ]

    def _timeline(self, width: int, thickness: int = 1) -> list[Text]:
        now, changes = time.time(), self._changes
        span = next((each for each in _SPANS if changes and now - changes[0].time <= each), _SPANS[-1])
        times, strip = [change.time for change in changes], Text()
        seen: dict[tuple[str, str], str] = {}
        for column in range(1, width + 1):
            index = bisect_right(times, now - span + span * column / width) - 1
            if index < 0:
                strip.append("·", "border")
            else:
                _, state, activity = changes[index]
                look = cells.look_of(state, activity)
                seen[look] = activity if look[1].startswith("activity") else state
                strip.append(*look)
        legend = Text("  ").join(
            Text(f"{sign} {display.safe(name)}", style) for (sign, style), name in seen.items()
        )
        axis = spread(
            Text.assemble((f"{roughly(span)} ago   ", "muted"), legend), Text(" now", "muted"), width
        )
        return [heading("Timeline", width), *[strip] * thickness, axis]

    def _jobs(self, width: int) -> list[Text]:
        lines = [heading(f"Jobs ({len(self._claims)})", width)]
        for slot in self._claims:
            sign, style = cells.sign_of(slot)
            job = self._job_names.get(job_in(slot)) or display.safe(job_in(slot))
            size = f" {display.text_of(slot, 'RemoteOwner')}"
            size += f" · {display.counted(integer_of(slot, 'Cpus'), 'core')}"
            size += f" · {format_size(number_of(slot, 'Memory') * MB)}"
            size += f" · {roughly(time.time() - number_of(slot, 'JobStart', time.time()))}"
            lines.append(spread(Text.assemble((f"{sign} ", style), job), Text(size, "muted"), width))
        return lines if self._claims else [*lines, Text("None is running here.", "muted")]

    def _latest_changes(self, width: int) -> list[Text]:
        lines = []
        for change, following in list(pairwise([*self._changes[-12:], None]))[::-1]:
            if change:
                sign, style = cells.look_of(change.state, change.activity)
                what = (display.safe(f"{sign} {change.state} / {change.activity}"), style)
                lasted = display.duration(following.time - change.time) if following else "until now"
                when = Text.assemble((f"{display.timestamp(change.time)}  ", "muted"), what)
                lines.append(spread(when, Text(lasted, "muted"), width))
        return [heading("Latest changes", width), *lines]


def _side_by_side(left: list[Text], right: list[Text], at: int) -> list[Text]:
    height = max(len(left), len(right))
    left, right = (lines + [Text()] * (height - len(lines)) for lines in (left, right))
    return [Text.assemble(fitted(one, at - 4), "    ", other) for one, other in zip(left, right, strict=True)]


class MachineView(MachineActions):
    tables = frozenset({Table.MACHINES})
    every = 5

    def __init__(self, machine: Ad) -> None:
        super().__init__()
        self._machine = machine
        self._sheet = MachineSheet()

    def machine(self) -> Ad:
        return self._machine

    def suits(self, action: str) -> bool:
        return self.suits_machines(action, [self._machine])

    def compose(self) -> ComposeResult:
        yield self._sheet

    async def load(self) -> None:
        self._machine = await self._sheet.read(str(self._machine["Name"])) or self._machine
