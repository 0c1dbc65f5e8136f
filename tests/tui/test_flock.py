import pytest

from tests.support.console import open_console

pytestmark = pytest.mark.slow


async def test_with_no_friends_the_bottom_line_offers_to_add_one(pool):
    async with open_console(pool, (80, 24)) as console:
        await console.type(":flock\n")
        await console.shows("No friends yet", "a Add")
        assert "x Remove" not in console.text()
