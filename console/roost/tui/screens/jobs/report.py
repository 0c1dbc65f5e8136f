"""What is known about one job, and how each part of it is drawn."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence

from rich.text import Text

from roost import display
from roost.identity import id_of
from roost.pools.base import Chunk, JobEvent, Pool, Stream
from roost.tui.drawing import badge, fitted, heading, labelled, meter, spread
from roost.tui.output import screen_lines
from roost.tui.screens.jobs.cells import memory_use, state_of
from roost.tui.screens.jobs.notes import MILESTONES
from roost.why import Clause, Explanation, explain
from roostd.ads import integer_of, number_of
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad, unparse
from roostd.lang.units import KB, format_size

Wrap = Callable[[Text, int], list[Text]]
ON_A_MACHINE = ("Running", "Transferring", "Suspended")
_TAIL_BYTES = 8 * KB
_EXPLANATION_SECONDS = 20  # explaining an idle job reads every slot, so it is not done at each change


class JobReport:
    def __init__(self, job: Ad) -> None:
        self.job = job
        self.id = id_of(job)
        self.explanation: Explanation | None = None
        self.note = ""  # the short reason, which stands in until there is an explanation
        self._events: list[JobEvent] = []
        self._tails: dict[Stream, Chunk | str] = {}  # or why it cannot be read
        self._explained: tuple[list[object], float] = [], 0.0

    async def read_output(self, pool: Pool) -> bool:
        """True if there is more than last time."""

        async def tail(stream: Stream) -> Chunk | str:
            try:
                return await pool.output(self.id, stream, -_TAIL_BYTES, _TAIL_BYTES)
            except PoolUnavailable:
                raise
            except RoostError as error:
                return str(error)

        before = dict(self._tails)
        if self.has_started:
            self._tails["stdout"], self._tails["stderr"] = await asyncio.gather(
                tail("stdout"), tail("stderr")
            )
        return self._tails != before

    @property
    def story_is_stale(self) -> bool:
        known, when = self._explained
        return known != self._milestones() or time.monotonic() - when > _EXPLANATION_SECONDS

    async def read_story(self, pool: Pool) -> None:
        if self.story_is_stale:
            milestones = self._milestones()
            self._events, self.explanation = await asyncio.gather(
                pool.events(self.id), explain(pool, self.id)
            )
            self._explained = milestones, time.monotonic()

    def _milestones(self) -> list[object]:
        return [self.job.get(name) for name in MILESTONES]

    @property
    def has_started(self) -> bool:
        return "JobStartDate" in self.job

    def headline(self, width: int) -> Text:
        job = self.job
        where = f" on {display.place(job)}" if display.place(job) else ""
        spent = display.duration(display.run_seconds(job, time.time())) if self.has_started else ""
        facts = " · ".join(filter(None, (display.exit_text(job), spent, display.text_of(job, "Owner"))))
        return spread(Text.assemble(badge("jobs", state_of(job)), where), Text(f" {facts}", "muted"), width)

    def why(self, width: int, wrap: Wrap, remedy_key: str, *, brief: bool = False) -> list[Text]:
        """`remedy_key` is empty where the remedy cannot be applied."""
        found = self.explanation
        if found is None:
            return [Text(display.safe(self.note) or "Finding out…", "muted")]
        lines = wrap(Text(display.safe(found.headline), "bold"), width)
        if found.remedy and remedy_key:
            lines += wrap(
                Text.assemble((f" {remedy_key} ", "lit"), " ", display.safe(found.remedy.label)), width
            )
        if brief:
            return lines
        for detail in found.details:
            lines += wrap(Text(display.safe(detail)), width) or [Text()]
        return [*lines, Text(), *_clauses(found.clauses, min(width, 90))] if found.clauses else lines

    def output(self, width: int, height: int, wrap: Wrap) -> list[Text]:
        """The ends of both streams. Standard error takes room only if there is any."""
        if not self.has_started:
            return [Text("No output: the job has not started.", "muted")]
        if not self._tails:
            return []
        stdout, stderr = self._tails["stdout"], self._tails["stderr"]
        plain = (
            wrap(Text(display.safe(stdout), "muted"), width)
            if isinstance(stdout, str)
            else _lines(stdout, width)
        )
        errors = [] if isinstance(stderr, str) or stderr == stdout else _lines(stderr, width)
        if not errors:
            waiting = state_of(self.job) in ON_A_MACHINE
            return plain[-height:] or [Text("No output yet." if waiting else "It wrote nothing.", "muted")]
        errors = errors[-max(1, height // 3, height - len(plain) - 1) :]
        room = height - len(errors) - 1
        return [*(plain[-room:] if room > 0 else []), heading("stderr", width), *errors]

    def events(self, width: int, height: int) -> list[Text]:
        return [
            fitted(Text.assemble((_clock(event.time), "muted"), "  ", display.safe(event.text)), width)
            for event in self._events[-height:]
        ]

    def use(self, width: int) -> list[Text]:
        job, bar = self.job, max(5, min(24, width - 42))
        cpus = number_of(job, "RequestCpus", 1)
        if "AllRemoteHosts" in job:  # a wide job's request is for each node
            cpus = number_of(job, "CpusProvisioned", cpus)
        cores = display.counted(int(cpus), "core")
        cpu_seconds = number_of(job, "RemoteUserCpu") + number_of(job, "RemoteSysCpu")
        disk, disk_asked = number_of(job, "DiskUsage") * KB, number_of(job, "RequestDisk") * KB
        lines = [labelled("Memory", memory_use(job, bar))]
        if self.has_started:
            busy = min(cpu_seconds / max(_latest_run_seconds(job), 1), 9999)
            lines += [
                labelled("CPU", meter(busy, cpus, bar, "calm"), f" {busy:.2f}", (f" / {cores}", "muted")),
                labelled(
                    "Disk",
                    meter(disk, disk_asked, bar, "calm"),
                    f" {format_size(disk)}",
                    (f" / {format_size(disk_asked)}" if disk_asked else "", "muted"),
                ),
            ]
        else:
            lines.append(labelled("CPU", (f"asks {cores}", "muted")))
        if gpus := integer_of(job, "RequestGPUs"):
            lines.append(labelled("GPUs", f"{gpus} {display.text_of(job, 'AssignedGPUs')}"))
        starts = display.counted(integer_of(job, "NumJobStarts"), "start")
        priority = f"priority {integer_of(job, 'JobPrio')}"
        return [*lines, labelled("Totals", f"{display.duration(cpu_seconds)} of CPU · {starts} · {priority}")]

    def attributes(self, width: int) -> list[Text]:
        return [
            fitted(
                Text.assemble((display.safe(name), "muted"), " ", display.safe(unparse(value)[:width])), width
            )
            for name, value in sorted(self.job.items(), key=lambda item: item[0].lower())
        ]


def _latest_run_seconds(job: Ad) -> float:
    began = number_of(job, "JobCurrentStartDate")
    ended = time.time() if state_of(job) in ON_A_MACHINE else number_of(job, "EnteredCurrentStatus")
    return ended - began


def _lines(chunk: Chunk, width: int) -> list[Text]:
    return [Text(line.text) for line in screen_lines(chunk, width)[-200:]]


def _clock(when: float) -> str:
    today = time.localtime(when)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S", time.localtime(when)) if today else display.timestamp(when)


def _clauses(clauses: Sequence[Clause], width: int) -> list[Text]:
    """How many machines pass each condition, alone and together with those above it."""
    lines = [spread(Text("A machine that…", "heading"), Text("  Machines  With above", "heading"), width)]
    for clause in clauses:
        sign = ("✓ ", "good") if clause.passing else ("✗ ", "bad")
        counts = Text.assemble(f"{clause.passing:>10,}", (f"{clause.remaining:>12,}", "muted"))
        lines.append(spread(Text.assemble(sign, display.safe(clause.text)), counts, width))
    return lines
