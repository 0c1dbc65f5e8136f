"""How a machine reads in a table and in the grid."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import lru_cache

from rich.text import Text

from roost import display
from roost.admin.nodes import problems_of
from roost.tui.columns import Column, attribute_cell
from roost.tui.drawing import SIGNS, badge, fitted, meaning_of, meter, roughly, stacked_bar
from roost.tui.rows import Row
from roost.tui.widgets.row_list import GUTTER, Layout
from roost.why.words import sentence
from roostd.ads import integer_of, number_of
from roostd.lang.classad import Ad
from roostd.lang.units import KB, MB, format_size

OWNERS_LOAD, JOBS_LOAD = ("═", "machines.owner"), ("━", "machines.claimed")
_WIDEST_TILE = 30
_STOPPED = {
    "Paused": ("‖", "activity.suspended"),
    "Reclaimed": ("◆", "machines.owner"),
    "Set aside": ("!", "bad"),
    "Unapproved": ("?", "warning"),
}


def look_of(state: str, activity: str) -> tuple[str, str]:
    """A sign and a style: the state's, unless the activity is out of the ordinary."""
    unusual = f"activity.{activity.lower()}"
    meaning = unusual if unusual in SIGNS and state != "Silent" else meaning_of("machines", state)
    return SIGNS.get(meaning, "?"), meaning


def sign_of(machine: Ad) -> tuple[str, str]:
    state = display.machine_state(machine)
    return _STOPPED.get(state) or look_of(state, display.text_of(machine, "Activity"))


def meaning(style: str) -> str:
    """Of a sign's style, for a legend."""
    named = {_STOPPED[state][1]: state.lower() for state in ("Unapproved", "Set aside")}
    return named.get(style) or style.rpartition(".")[2]


def state_badge(machine: Ad) -> Text:
    state = display.machine_state(machine)
    look = _STOPPED.get(state)
    text = Text(f"{look[0]} {state}", look[1]) if look else badge("machines", state)
    return Text.assemble(text, (" !", "bad")) if problems_of(machine) and state != "Set aside" else text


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


def memory_claimed(machine: Ad, width: int) -> Text:
    total = number_of(machine, "TotalMemory")
    return _megabytes(total - number_of(machine, "Memory"), total, width, "accent")


def memory_in_use(machine: Ad, width: int) -> Text:
    """By anyone, out of all that the computer has, which may be more than it offers."""
    total = number_of(machine, "DetectedMemory")
    return _megabytes(total - number_of(machine, "MemoryAvailable", total), total, width, "calm")


def _megabytes(part: float, whole: float, width: int, style: str) -> Text:
    figures = (format_size(max(part, 0) * MB), (f" / {format_size(whole * MB)}", "muted"))
    return Text.assemble(meter(part, whole, width, style), " ", *figures)


def keyboard_idle(machine: Ad) -> str:
    seconds = display.number(machine, "KeyboardIdle")
    return "" if seconds is None or machine.get("KeyboardSource") == "" else roughly(seconds)


def sensing(machine: Ad) -> Text:
    """What tells that its owner is there."""
    if source := display.text_of(machine, "KeyboardSource"):
        return Text.assemble(("sensed by ", "muted"), source)
    if "KeyboardSource" not in machine:
        return Text("sensed by means that it does not name", "muted")
    problem = display.text_of(machine, "KeyboardProblem")
    return Text(f"cannot be sensed, so the desktop preset starts no job. {problem}".strip(), "warning")


def speed(machine: Ad) -> Text:
    measured = [name for name in ("Mips", "KFlops") if name in machine]
    return Text(" · ".join(f"{number_of(machine, name):,.0f} {name}" for name in measured))


def checkpointing(machine: Ad) -> Text:
    if machine.get("HasCheckpointing") is True:
        return Text("can checkpoint any program")
    problem = display.text_of(machine, "CheckpointProblem")
    return Text(f"self-made checkpoints only. {sentence(problem)}" if problem else "", "muted")


def reservation(machine: Ad) -> Text:
    if "ReservedFrom" not in machine:
        return Text()
    start = number_of(machine, "ReservedFrom")
    return Text("for a parallel job" + (f", from about {display.timestamp(start)}" if start else ""))


def java(machine: Ad) -> Text:
    if machine.get("HasJava") is True:
        return Text(
            " · ".join(filter(None, (display.text_of(machine, n) for n in ("JavaVersion", "JavaVendor"))))
        )
    return _lacking(machine, "JavaProblem")


def containers(machine: Ad) -> Text:
    """HTCondor's machines have an attribute for each runtime."""
    named = (
        display.text_of(machine, n) for n in ("ContainerRuntimes", "SingularityVersion", "DockerVersion")
    )
    return Text(", ".join(filter(None, named))) or _lacking(machine, "ContainerProblem")


def _lacking(machine: Ad, attribute: str) -> Text:
    problem = display.text_of(machine, attribute)
    return Text(f"no: {problem}" if problem else "", "muted")


def _users(row: Row) -> str:
    users = row.ad.get("Users")
    return ", ".join(map(display.value_text, users)) if isinstance(users, list) else ""


def _load(row: Row) -> Text:
    return Text.assemble(load_bar(row.ad, 6), f" {number_of(row.ad, 'LoadAvg'):.1f}")


def _since(row: Row) -> Text:
    name = "LastHeardFrom" if row.ad.get("State") == "Silent" else "EnteredCurrentActivity"
    return Text(roughly(time.time() - number_of(row.ad, name, time.time())), "muted")


def _if_heard(cell: Callable[[Row], Text | str]) -> Callable[[Row], Text | str]:
    """A silent machine's last readings say nothing of the present."""
    return lambda row: "" if row.ad.get("State") == "Silent" else cell(row)


COLUMNS = (
    Column("Name", "Machine", attribute_cell("Name", "bold"), narrowest=12, need=10),
    Column("State", "State", lambda row: state_badge(row.ad), need=10),
    Column("Activity", "Activity", _if_heard(attribute_cell("Activity")), need=8),
    Column("EnteredCurrentActivity", "For", _since, right=True, need=4, ticks=True),
    Column("Cpus", "Cores", lambda row: cores(row.ad, 6), need=7),
    Column("LoadAvg", "Load", _if_heard(_load), need=7),
    Column("Memory", "Memory claimed", lambda row: memory_claimed(row.ad, 6), widest=28, need=3),
    Column("MemoryAvailable", "Memory in use", lambda row: memory_in_use(row.ad, 6), widest=28),
    Column("Disk", "Free disk", lambda row: format_size(number_of(row.ad, "Disk") * KB), right=True),
    Column("KeyboardIdle", "Keys idle", _if_heard(lambda row: keyboard_idle(row.ad)), right=True, need=5),
    Column("RunningJobs", "Jobs", attribute_cell("RunningJobs"), right=True, need=2),
    Column("Users", "Users", _users, sort="-", narrowest=8, need=1),
)


class GridLayout(Layout):
    """As many machines as will fit: with their cores if there is room, else names, else signs alone."""

    attributes = ("Name", "State", "Activity", "Cpus", "TotalCpus", "Paused", "Reclaimed", "SetAside")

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
        room = self._tile - GUTTER - 2
        name = _short_name(row) if room > 0 else ""
        counts = (integer_of(row.ad, "Cpus"), integer_of(row.ad, "TotalCpus"))
        return _tile(
            *sign_of(row.ad), name, self._longest_name, counts if room > self._longest_name else None
        )


@lru_cache(maxsize=4096)
def _tile(sign: str, style: str, name: str, name_width: int, free_and_all: tuple[int, int] | None) -> Text:
    if not name:
        return Text(sign, style)
    named = Text.assemble((f"{sign} ", style), fitted(Text(name, style), name_width))
    if free_and_all is None:
        return named
    free, total = free_and_all
    return Text.assemble(named, " ", fitted(cores({"Cpus": free, "TotalCpus": total}, 6), 12))


def _short_name(row: Row) -> str:
    return display.safe(row.key).partition(".")[0]
