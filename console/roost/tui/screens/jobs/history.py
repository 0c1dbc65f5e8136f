"""Finished jobs."""

from __future__ import annotations

from rich.text import Text

from roost.tui.rows import PoolSource, Source
from roost.tui.screens.jobs import cells
from roost.tui.screens.jobs.listing import JobListView
from roostd.jobs import JobId
from roostd.lang.classad import quote
from roostd.query import Table


class HistoryView(JobListView):
    label = "History"
    tables = frozenset({Table.HISTORY})
    job_tables = (Table.HISTORY,)
    known_columns = (
        *(
            cells.ID,
            cells.NAME._replace(narrowest=18),
            cells.OWNER,
            cells.EXIT,
            cells.TIME,
            cells.MEMORY_METER,
            cells.MACHINE,
        ),
        *(cells.SUBMITTED, cells.FINISHED, cells.REASON._replace(need=3)),
    )
    hidden_columns = (cells.SUBMITTED.name,)
    newest_first = True
    reverse_order = "CompletionDate"
    example_filter = "ExitCode != 0"

    def make_source(self) -> Source:
        return PoolSource(self.pool, Table.HISTORY)

    def when_empty(self) -> Text:
        return self.hint("No job has finished yet.\nPress", "view_queue", "to see the queue.")

    def not_found(self, subject: str) -> None:
        if job := JobId.parse(subject):
            proc = "" if job.proc is None else f" && ProcId == {job.proc}"
            host = f" && ScheddName == {quote(job.host)}" if job.host else ""
            self.set_filter(f"ClusterId == {job.cluster}{proc}{host}")
        else:
            super().not_found(subject)

    def suits(self, action: str) -> bool:
        return action != "open" and super().suits(action)

    async def do_open(self) -> None:
        await self.do_logs()
