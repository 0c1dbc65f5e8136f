import getpass
import re
import time

import pytest

from roost.pools.base import Sample
from roost.tui.view import View
from roost.tui.widgets import chart
from roost.usage.graphs import GRAPHS, JOBS, USERS
from roostd.lang import submit
from tests.support.console import open_console

pytestmark = pytest.mark.slow


class OneChart(View):
    def __init__(self, graph):
        super().__init__()
        self.chart = chart.Chart(graph)

    def compose(self):
        yield self.chart


async def chart_in(console, graph):
    page = OneChart(graph)
    await console.until(lambda: console.app.view and console.app.view.is_mounted)
    console.app.open_page(page)
    await console.until(lambda: page.chart.size.height)
    return page.chart


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_a_young_pools_job_shows_in_all_four_graphs(pool, tmp_path, size):
    await pool.submit(submit.parse("executable = /bin/sleep\narguments = 600\nqueue", cwd=tmp_path))
    async with open_console(pool, size) as console:
        await console.press("4")
        titles = [graph.title for graph in GRAPHS]
        await console.shows(*titles, "Claimed 1", "Busy 1", "Running 1", f"{getpass.getuser()} 1", "█" * 4)


async def test_periods_zoom_pan_and_enlarging(pool):
    async with open_console(pool, (80, 24)) as console:
        await console.type(":graphs week\n")
        await console.shows("samples begin", "Unclaimed")
        await console.press("y", "+", "+")
        await console.shows("the last 91d 06h")
        await console.press("left", "left")
        await console.shows("91d 06h up to", "No samples from this time")
        await console.press("right", "right", "-")
        await console.shows("the last 182d 12h", "Unclaimed")
        await console.press("down", "down", "enter")
        await console.hides("Machines by state")
        await console.shows("Jobs by status")
        await console.press("escape")
        await console.shows("Machines by state")


async def test_layers_are_stacked_to_scale_with_textures_and_a_gap_is_left_open(pool):
    series = {"jobs.Running": 1, "jobs.Held": 2}
    async with open_console(pool, (62, 23)) as console:
        (await chart_in(console, JOBS)).show([Sample(0, 20, series), Sample(40, 20, series)], 0, 60)
        await console.shows("██ Running 1  ▓▓ Held 2")
        rows = [line[2:] for line in console.lines()[1:19]]
        assert rows[:12] == ["▓" * 20 + " " * 20 + "▓" * 20] * 12
        assert rows[12:] == ["█" * 20 + " " * 20 + "█" * 20] * 5 + ["█" * 20 + "·" * 20 + "█" * 20]
        assert re.findall(r"(?m)^(\S)┤", console.text()) == ["3", "2", "1"]


async def test_names_stay_text_and_the_same_picture_is_not_drawn_twice(pool, monkeypatch):
    drawn, draw = [], chart._draw
    monkeypatch.setattr(
        chart, "_draw", lambda picture: drawn.append(picture.legend[0].plain) or draw(picture)
    )
    now = time.time()
    async with open_console(pool, (80, 24)) as console:
        widget = await chart_in(console, USERS)
        for cores in (1, 1, 1, 2):
            widget.show([Sample(now, 2, {"user.[b]x\x1b[2J": cores})], now - 3600, now + 2, fit=True)
            await console.shows(f"[b]x\\x1b[2J {cores}", "█" * 70)
            await console.pilot.pause()
        assert len([legend for legend in drawn if "[b]" in legend]) == 2
