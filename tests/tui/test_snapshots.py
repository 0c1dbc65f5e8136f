"""Every screen against its stored text. `UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py` stores anew.

The pool and the clock stand still, and a test waits until the screen has become its snapshot.
"""

import asyncio
import difflib
import os
import time
from pathlib import Path

import pytest

from roost.folders import bundled
from roostd.dagman.progress import Progress, State
from tests.support.console import PATIENCE, open_console
from tests.support.still_pool import NOW, StillPool
from tests.support.workflows import StillWorkflow, chain, jobs

pytestmark = pytest.mark.slow
SNAPSHOTS = Path(__file__).with_name("snapshots")
_QUEUE, _MACHINES = ("2", "its input"), ("3", "Timeline")
# The way to each screen: keys, and what shows once they have been answered.
SCREENS = {
    "overview": [("1", "is silent")],
    "queue": [_QUEUE, ("\n", "└ 7.0"), ("j", "Job 7.3 · folding")],
    "why": [_QUEUE, ("jw", "A machine that")],
    "describe": [_QUEUE, ("jd", "RequestMemory")],
    "log": [_QUEUE, ("l", "following")],
    "remove": [_QUEUE, ("x", "Remove 5 jobs?")],
    "help": [_QUEUE, ("?", "Keys")],
    "machines": [_MACHINES],
    "grid": [_MACHINES, ("v", "ash Claimed/Busy")],
    "machine": [_MACHINES, ("\n", "esc Back")],
    "history": [("5", "3 jobs")],
    "daemons": [("6", "4 daemons")],
    "settings": [("7", "2 settings")],
    "pools": [("8", "2 pools")],
    "submit": [("9/bin/echo 'at rate' {rate}\nrate = 0.5..2 step 0.5\n\n\n2GB", "4 jobs ·")],
    "workflows": [("W", "✗ align2")],
    "workflow": [("W", "✗ align2"), ("\n", "Stderr")],
    "application": [(":submit switch\n", "Load per port"), ("\n\n0.3, 0.9\nall", "6 jobs ·")],
}


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    monkeypatch.setattr(time, "localtime", lambda when=NOW: time.gmtime(when))
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("ROOST_FORMS", str(bundled("sample_pool") / "forms"))


def pool_for(screen):
    if not screen.startswith("workflow"):
        return StillPool()
    text = jobs("fetch index notes merge plot archive report") + "FINAL tidy node.sub\n"
    for part in range(4):
        text += chain([f"align{part}", f"sort{part}"])
        text += f"PARENT index CHILD align{part}\nPARENT sort{part} CHILD merge\n"
    text += (
        "PARENT fetch CHILD index notes\nPARENT merge CHILD plot archive\nPARENT plot notes CHILD report\n"
    )
    progress = {
        **dict.fromkeys(("fetch", "index", "align0", "sort0", "align1"), Progress(State.DONE)),
        "notes": Progress(State.POST),
        "sort1": Progress(State.QUEUED, cluster=31),
        "align2": Progress(State.FAILED, detail="job 27.0 exited with code 2", cluster=27, result=2),
        "align3": Progress(State.PRE),
    }
    return StillWorkflow(text, progress, b"reading\nno such file: chr7.fa\n")


def in_front(console):
    """A dialog alone, since whether the view shows through depends on who painted last."""
    if not (boxes := console.app.screen.query(".dialog")):
        return console.lines()
    box = boxes.first().region
    return [strip.crop(box.x, box.right).text for strip in console.strips()[box.y : box.bottom]]


async def visit(console, screen):
    for keys, sign in SCREENS[screen]:
        await console.type(keys)
        await console.shows(sign)


@pytest.mark.parametrize(
    "screen", ["overview", "queue", "why", "log", "help", "grid", "machine", "daemons", "workflow"]
)
async def test_a_screen_outlasts_a_terminal_that_is_too_small(screen):
    async with open_console(pool_for(screen), (80, 24)) as console:
        await visit(console, screen)
        for height in range(1, 20, 3 if screen != "overview" else 1):
            await console.pilot.resize_terminal(1 + 4 * (height - 1), height)
        await console.pilot.resize_terminal(80, 24)
        await console.shows(SCREENS[screen][-1][1])


@pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids="{0[0]}x{0[1]}".format)
@pytest.mark.parametrize("screen", SCREENS)
async def test_a_screen_looks_as_stored(screen, size):
    snapshot = SNAPSHOTS / f"{screen}-{size[0]}x{size[1]}.txt"
    async with open_console(pool_for(screen), size, folder=Path("/tmp")) as console:
        await visit(console, screen)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await asyncio.sleep(1.5)
            snapshot.write_text("".join(f"{line}\n" for line in in_front(console)), encoding="utf-8")
        stored = snapshot.read_text(encoding="utf-8").splitlines()
        deadline = time.monotonic() + PATIENCE
        while (shown := in_front(console)) != stored:
            assert time.monotonic() < deadline, "\n".join(difflib.unified_diff(stored, shown, lineterm=""))
            await asyncio.sleep(0.05)
