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
from tests.support.usage import record_an_hour_a_day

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


async def test_periods_zoom_pan_and_enlarging(lab):
    record_an_hour_a_day(lab, 10, {"user.ana": 2})
    async with lab.pool() as pool, open_console(pool, (80, 24)) as console:
        await console.type(":graphs year\n")
        await console.shows("samples begin", "ana")
        await console.press("+")
        await console.shows(re.compile("the last [45]d"), "██ ana")
        await console.press(*["left"] * 10)
        await console.shows("up to", "No samples from this time")
        await console.press("end", "-")
        await console.shows(re.compile("the last (9|10)d"), "██ ana")
        await console.press("down", "down", "enter")
        await console.hides("Machines by state")
        await console.shows("Jobs by status")
        await console.press("escape")
        await console.shows("Machines by state")


async def test_layers_are_stacked_to_scale_with_textures_and_a_gap_is_left_open(pool):
    series = {"jobs.Running": 1, "jobs.Held": 4}
    async with open_console(pool, (62, 23)) as console:
        (await chart_in(console, JOBS)).show([Sample(0, 20, series), Sample(40, 20, series)], 0, 60)
        await console.shows("██ Running 1  ▓▓ Held 4")
        rows = [line[2:] for line in console.lines()[1:19]]
        assert rows[:15] == [""] * 3 + ["▓" * 20 + " " * 20 + "▓" * 20] * 12
        assert rows[15:] == ["█" * 20 + " " * 20 + "█" * 20] * 2 + ["█" * 20 + "·" * 20 + "█" * 20]
        assert re.findall(r"(?m)^(\S)┤", console.text()) == list("654321")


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


async def test_a_low_chart_merges_light_users_to_keep_room_for_the_graph(pool):
    series = {f"user.u{cores}": cores for cores in range(1, 9)}
    async with open_console(pool, (80, 12)) as console:
        (await chart_in(console, USERS)).show([Sample(0, 60, series)], 0, 60)
        await console.shows("██ u8 8  ▓▓ u7 7  ▒▒ u6 6  ░░ (others) 15")
        await console.pilot.resize_terminal(80, 24)
        await console.shows("u1 1")
