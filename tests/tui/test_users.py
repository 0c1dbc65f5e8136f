import getpass
import re

import pytest

from tests.support.console import open_console, submit
from tests.support.pools import eventually

pytestmark = pytest.mark.slow
ME = getpass.getuser()


async def test_a_users_share_shows_and_their_factor_and_usage_are_changed(pool, lab):
    async with open_console(pool, (80, 24)) as console:
        await console.type(":users\n")
        await console.shows("Nobody has used the pool yet")
        await submit(pool, lab.folder, count=3)
        await console.shows("Holds 2 cores of a share of 2, and waits for 1 more")
        assert "Uid" not in console.text()

        await console.type("fmuch\n")
        await console.shows("A priority factor is a number")
        await console.press("ctrl+u")
        await console.type("4\n")
        await console.shows(re.compile(rf"▌ {ME} +2.00 +0.50 +4 +2 +2 +1"))

        await console.press("enter")
        await console.shows(f'Owner == "{ME}"', "2 running")
        await console.type("x")
        await console.shows("Remove 3 jobs?")
        await console.type("y\x1b:users\n")
        await console.shows(re.compile(rf"▌ {ME} +2.00 +0.50 +4 +0 +0 +0"))
        await console.type("r")
        await console.shows(f"Forget what {ME} has used?")
        await console.type("y")
        await console.hides("Forget")
        await eventually(lambda: is_forgotten(pool))


async def is_forgotten(pool):
    return not (await pool.priorities())[0]["WeightedAccumulatedUsage"]


async def test_a_read_only_console_shows_priorities_and_offers_no_change(pool):
    await pool.set_priority_factor("[b]mia", 7)
    async with open_console(pool, readonly=True) as console:
        await console.type(":users\n")
        await console.selects("[b]mia")
        assert not {"set_factor", "reset_usage"} & {
            each.command.name for each in console.app.keyboard.offers()
        }
