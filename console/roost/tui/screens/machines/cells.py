"""How a machine reads in a table and in the grid."""

from __future__ import annotations

import time
from collections.abc import Sequence

from rich.text import Text

from roost import display
from roost.tui.columns import Column, attribute_cell
from roost.tui.drawing import SIGNS, badge, fitted, meaning_of, meter, roughly, stacked_bar
from roost.tui.rows import Row
from roost.tui.widgets.row_list import GUTTER, Layout
from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.lang.units import KB, MB, format_size

OWNERS_LOAD, JOBS_LOAD = ("═", "machines.owner"), ("━", "machines.claimed")
_WIDEST_TILE = 30


def look_of(state: str, activity: str) -> tuple[str, str]:
    """A sign and a style: the state's, unless the activity is out of the ordinary."""
    unusual = f"activity.{activity.lower()}"
    meaning = unusual if unusual in SIGNS and state != "Silent" else meaning_of("machines", state)
    return SIGNS.get(meaning, "?"), meaning


def sign_of(machine: Ad) -> tuple[str, str]:
    return look_of(display.text_of(machine, "State"), display.text_of(machine, "Activity"))


def loads(machine: Ad) -> tuple[float, float]:
    """The owner's and the jobs'."""
    jobs = number_of(machine, "CondorLoadAvg")
    return max(0.0, number_of(machine, "LoadAvg") - jobs), jobs


def load_bar(machine: Ad, width: int) -> Text:
    owner, jobs = (round(load, 1) for load in loads(machine))
    return stacked_bar([(jobs, *JOBS_LOAD), (owner, *OWNERS_LOAD)], number_of(machine, "TotalCpus", 1), width)


def cores(machine: Ad, width: int) -> Text:
    total = integer_of(machine, "TotalCpus")
    claimed = total - integer_of(machine, "Cpus")
    return Text.assemble(meter(claimed, total, width), f" {claimed}", (f"/{total}", "muted"))


def memory(machine: Ad, width: int) -> Text:
    total = number_of(machine, "TotalMemory")
    used = max(0.0, total - number_of(machine, "MemoryAvailable", total))
    figures = Text.assemble(format_size(used * MB), (f" / {format_size(total * MB)}", "muted"))
    return Text.assemble(meter(used, total, width, "calm"), " ", figures)


def keyboard_idle(machine: Ad) -> str:
    seconds = display.number(machine, "KeyboardIdle")
    return "" if seconds is None else roughly(seconds)


def _users(row: Row) -> str:
    users = row.ad.get("Users")
    return ", ".join(map(display.value_text, users)) if isinstance(users, list) else ""


def _load(row: Row) -> Text:
    return Text.assemble(load_bar(row.ad, 6), f" {number_of(row.ad, 'LoadAvg'):.1f}")


def _since(row: Row) -> Text:
    name = "LastHeardFrom" if row.ad.get("State") == "Silent" else "EnteredCurrentActivity"
    return Text(roughly(time.time() - number_of(row.ad, name, time.time())), "muted")


COLUMNS = (
    Column("Name", "Machine", attribute_cell("Name", "bold"), narrowest=12, need=10),
    Column("State", "State", lambda row: badge("machines", display.text_of(row.ad, "State")), need=10),
    Column("Activity", "Activity", attribute_cell("Activity"), need=8),
    Column("EnteredCurrentActivity", "For", _since, right=True, need=4),
    Column("Cpus", "Cores", lambda row: cores(row.ad, 6), need=7),
    Column("LoadAvg", "Load", _load, need=7),
    Column("MemoryAvailable", "Memory", lambda row: memory(row.ad, 6), widest=28, need=3),
    Column("Disk", "Free disk", lambda row: format_size(number_of(row.ad, "Disk") * KB), right=True),
    Column("KeyboardIdle", "Keys idle", lambda row: keyboard_idle(row.ad), right=True, need=5),
    Column("RunningJobs", "Jobs", attribute_cell("RunningJobs"), right=True, need=2),
    Column("Users", "Users", _users, sort="-", narrowest=8, need=1),
)


class GridLayout(Layout):
    """As many machines as will fit: with their cores if there is room, else names, else signs alone."""

    attributes = ("Name", "State", "Activity", "Cpus", "TotalCpus")

    def __init__(self) -> None:
        self._tile = _WIDEST_TILE
        self._longest_name = 8

    def measure(self, rows: Sequence[Row]) -> None:
        self._longest_name = min(20, max((len(_short_name(row)) for row in rows), default=8))

    def reshape(self, total: int, width: int, height: int) -> None:
        named = GUTTER + 2 + self._longest_name
        tiles = (named + 13, named, GUTTER + 1)
        self._tile = next((tile for tile in tiles if (width // tile) * height >= total), tiles[-1])
        self.across = max(1, width // self._tile)

    def entry(self, row: Row) -> Text:
        sign, style = sign_of(row.ad)
        room = self._tile - GUTTER - 2
        if room < 1:
            return Text(sign, style)
        name = Text.assemble((f"{sign} ", style), fitted(Text(_short_name(row), style), self._longest_name))
        return Text.assemble(name, " ", fitted(cores(row.ad, 6), 12)) if room > self._longest_name else name


def _short_name(row: Row) -> str:
    return display.safe(row.key).partition(".")[0]
