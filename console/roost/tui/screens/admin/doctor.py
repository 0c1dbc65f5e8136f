"""What `roost doctor` finds, with the selected finding and its fix in full."""

from __future__ import annotations

from rich.text import Text

from roost import display
from roost.admin.doctor import Level, examine
from roost.admin.plans import plan_file
from roost.tui.columns import Column, attribute_cell
from roost.tui.list_view import NotedListView
from roost.tui.rows import Row
from roost.tui.screens.admin.errand import ErrandView
from roostd.lang.classad import Ad

_STYLES = {Level.FAILED: "bad", Level.WARNING: "warning", Level.SKIPPED: "muted", Level.OK: "good"}


def _layer(row: Row) -> Text:
    level = Level(row.ad["Level"])
    return Text(f"{level.sign} {row.ad['Layer']}", _STYLES[level])


class DoctorView(ErrandView, NotedListView):
    label = "Doctor"
    noun = "finding"
    searched = ("Layer", "Level", "Text", "Fix")
    example_filter = 'Level != "ok"'
    known_columns = (
        Column("Layer", "Layer", _layer, need=10),
        Column("Text", "Finding", attribute_cell("Text"), widest=100, narrowest=40, need=9),
        Column("Fix", "Fix", attribute_cell("Fix", "accent"), widest=80, narrowest=40),
    )
    do_mark = do_mark_all = None  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self._note.styles.height = 7  # on a narrow screen, a finding and its fix both wrap

    def when_idle(self) -> Text:
        return self.hint("Press", "refresh", "to check the pool.")

    def note(self, row: Row) -> Text:
        return Text.assemble(
            display.text_of(row.ad, "Text"), "\n", (display.text_of(row.ad, "Fix"), "accent")
        )

    def enter(self) -> None:
        super().enter()
        self.do_refresh()

    def do_refresh(self) -> None:
        if not self.is_busy:
            self.send("Checking every layer…", self._examine)

    async def _examine(self) -> list[Ad]:
        path = plan_file(self.pool.name)
        findings = await examine(self.pool, (path, self.app.fleet) if path else None)
        findings.sort(key=lambda finding: list(Level).index(finding.level))
        return [
            {**each.ad(), "Name": f"{each.layer} {each.sentence}", "Text": each.sentence} for each in findings
        ]
