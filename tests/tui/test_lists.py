"""The grammar that every list shares, tried on the history."""

import re

import pytest

from roostd.jobs import JobId
from tests.support.console import open_console, submit

pytestmark = pytest.mark.slow


@pytest.fixture
async def finished(pool, lab):
    for name, code, weight in (("alpha", 0, 20), ("beta", 2, 30), ("gamma", 0, 10)):
        cluster = await submit(
            pool, lab.folder, f"exit {code}", f"batch_name = {name}", f"+Weight = {weight}"
        )
        async for _ in pool.progress((str(JobId(cluster)),)):
            pass
    return pool


@pytest.fixture
async def console(finished):
    async with open_console(finished, size=(110, 30)) as console:
        await console.press("5")
        await console.shows("History · 3 jobs")
        yield console


def in_order(*ids):
    return re.compile(r"[^\n]*\n│ [▌ ][+ ]".join(map(re.escape, ids)))


async def test_history_shows_the_newest_first_with_exit_and_memory(console):
    await console.shows(in_order("3.0", "2.0", "1.0"), "✗ exit 2", "✓ exit 0", "Peak memory")


async def test_a_filter_is_text_or_a_constraint_and_escape_clears_it(console):
    await console.type("/BET")
    await console.shows("1 job · /BET")
    await console.selects("beta")
    await console.press("ctrl+u")
    await console.type("Weight <")
    await console.shows(re.compile(r"/ Weight < +✗ "))
    await console.type(" 25\n")
    await console.shows("2 jobs", in_order("3.0", "1.0"))
    await console.type("/ && false\n")
    await console.shows("Nothing matches")
    await console.press("escape")
    await console.shows("History · 3 jobs")


async def test_the_usual_slips_in_a_constraint_get_advice(console):
    await console.type("/JobBatchName = beta")
    await console.shows("Write == to compare.")
    await console.press("ctrl+u")
    await console.type("JobBatchName == beta && ExitBySignal == false\n")
    await console.shows('Text goes in quotes: JobBatchName == "beta" && ExitBySignal == false')


async def test_any_attribute_can_be_a_column_and_an_order_and_both_are_remembered(finished):
    async with open_console(finished, size=(110, 30)) as console:
        await console.press("5")
        await console.selects("3.0")
        await console.type("cweight\nowner\n\x1bsweight\n")
        await console.shows("Weight▲", in_order("3.0", "1.0", "2.0"))
        await console.press("S")
    async with open_console(finished, size=(110, 30)) as console:
        await console.press("5")
        await console.shows("Weight▼", in_order("2.0", "1.0", "3.0"))
        assert "Owner" not in console.text()
        await console.type("cusual\n\x1b")
        await console.shows("Owner", "by Weight▼")


async def test_the_mouse_sorts_selects_marks_opens_and_changes_view(console):
    await console.click("Name")
    await console.shows(in_order("1.0", "2.0", "3.0"))
    await console.click("gamma")
    await console.selects("gamma")
    await console.click("  2.0")
    await console.shows("1 marked")
    await console.click("beta", times=2)
    await console.shows("Job 2.0 · stdout")
    await console.click("Daemons")
    await console.shows("negotiator")


async def test_describe_lists_every_attribute_and_escape_goes_back_step_by_step(console):
    await console.press("down", "d")
    await console.type("/weight\n")
    await console.shows("Job 2.0 · beta · 1 attribute", "Weight = 30")
    await console.press("escape", "escape")
    await console.selects("beta")
    await console.press("escape")
    await console.shows("Throughput")


async def test_resubmitting_all_of_the_history_leaves_the_queue_alone(console, finished, lab):
    await submit(finished, lab.folder, "true", "hold = true")
    await console.press("ctrl+a", "R")
    await console.shows("Resubmit 3 jobs?")
    await console.press("y")
    await console.shows("Resubmitted 3 jobs.")
