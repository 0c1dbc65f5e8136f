"""What holds in every view: keys, help, read-only, themes and the connection."""

import asyncio
import re

import pytest

from roost.folders import settings_folder
from roost.pools.base import Capability
from roost.tui.palette import load_palette
from tests.support.console import open_console, statuses, submit

pytestmark = pytest.mark.slow


def save(name, text):
    path = settings_folder() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def grounds(console):
    styles = (segment.style for strip in console.strips() for segment in strip)
    return {style.bgcolor.name for style in styles if style and style.bgcolor}


async def test_views_are_reached_by_number_by_name_and_through_the_finder(pool):
    async with open_console(pool) as console:
        await console.press("6")
        await console.shows("Daemons · ")
        await console.type(":mach\n")
        await console.shows("Machines · 1 machine")
        await console.press("ctrl+p")
        await console.type("finished\n")
        await console.shows("No job has finished yet.")
        await console.press("q")
        assert console.app.return_code == 0


async def test_keys_typed_in_one_burst_submit_a_job_and_show_its_output(pool, lab):
    async with open_console(pool, size=(80, 24), folder=lab.folder) as console:
        await console.press(*":submit", "enter", *"expr 6 + 399", "backspace", "ctrl+s")
        await console.selects("Completed")
        await console.shows("│ 45 ")


async def test_an_answer_typed_ahead_reaches_a_question_that_waits_for_the_pool(pool, lab, monkeypatch):
    await submit(pool, lab.folder, "sleep 600", "hold = true")
    query = pool.query

    async def from_afar(*arguments):
        await asyncio.sleep(0.1)
        return await query(*arguments)

    async with open_console(pool) as console:
        await console.press("2")
        await console.selects("Held")
        monkeypatch.setattr(pool, "query", from_afar)
        await console.type("xy")
        await console.shows("Removed 1 job.")


async def test_a_remapped_key_works_and_shows_in_the_footer_and_the_help(pool, lab):
    save("keys.toml", '[keys]\nrelease = "u"\n')
    await submit(pool, lab.folder, "sleep 600", "hold = true")
    async with open_console(pool, size=(130, 50)) as console:
        await console.press("2")
        await console.shows("u Release")
        await console.press("?")
        await console.shows(re.compile(r" u +Release held jobs"))
        await console.press("escape", "u")
        await console.selects("Running")


async def test_a_faulty_keymap_is_reported_and_the_default_keys_work(pool):
    save("keys.toml", '[keys]\nview_qeue = "u"\n')
    async with open_console(pool) as console:
        await console.press("2")
        await console.shows("Using the default keys", "view_queue?", "The queue is empty.")


async def test_readonly_removes_every_action_that_changes_something(pool, lab):
    await submit(pool, lab.folder, "true", "hold = true")
    async with open_console(pool, size=(130, 50), readonly=True) as console:
        offered = set()
        for key in "123456789":
            await console.press(key)
            offered |= {offer.command for offer in console.app.keyboard.offers()}
        assert len(offered) > 25 and not any(command.changes_things for command in offered)
        await console.press("2")
        await console.selects("Held")
        await console.press("r", "x", "y", "?")
        await console.shows("Describe: every attribute")
        assert not re.search("Release|Remove|Submit a", console.text())
        await console.type("\x1b:submit\n")
        await console.shows("This console is read-only")
    assert await statuses(pool) == {"1.0": "Held"}


async def test_what_a_pool_cannot_do_is_refused_with_its_reason(pool, lab):
    await submit(pool, lab.folder, "true", "hold = true")
    pool.missing = {Capability.ACT: "Ask the admin for write access."}
    async with open_console(pool) as console:
        await console.press("2")
        await console.selects("Held")
        await console.press("r")
        await console.shows("Ask the admin for write access.")
    assert await statuses(pool) == {"1.0": "Held"}


async def test_an_own_theme_reloads_when_saved_and_falls_back_while_it_is_broken(pool):
    save("themes/mine.toml", '[colors]\nbackground = "#102030"\n')
    async with open_console(pool) as console:
        await console.press("6", "T")
        await console.type("mine\n")
        await console.until(lambda: "#102030" in grounds(console))
        save("themes/mine.toml", '[colors]\nbackground = "nope"\n')
        await console.shows("Using the default theme", "'nope' is not")
        await console.until(lambda: load_palette("dark").colors["background"] in grounds(console))
        save("themes/mine.toml", '[colors]\nbackground = "#302010"\n\n')
        await console.until(lambda: "#302010" in grounds(console))
    async with open_console(pool) as console:
        await console.until(lambda: "#302010" in grounds(console))


async def test_a_lost_pool_shows_a_banner_over_its_last_data_and_comes_back(pool, lab):
    await submit(pool, lab.folder, "true", "hold = true", "batch_name = before")
    async with open_console(pool) as console:
        await console.press("2")
        await console.selects("before")
        lab.roost("down")
        await console.shows(re.compile(r"Connection lost\. What you see is [1-9]\d*s old"), "before")
        lab.roost("up")
        await console.hides("Connection lost")
        await submit(pool, lab.folder, "true", "hold = true", "batch_name = after")
        await console.shows("after")
