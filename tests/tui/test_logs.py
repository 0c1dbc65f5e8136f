import os
import re

import pytest

from tests.support.console import open_console, submit

pytestmark = pytest.mark.slow


@pytest.fixture
async def console(pool):
    async with open_console(pool, size=(80, 24)) as console:
        await console.press("2")
        yield console


async def test_a_log_is_followed_scrolled_searched_and_switched_to_stderr(console, pool, lab):
    await submit(pool, lab.folder, "seq -f 'line %g.' 40000; echo trouble >&2; sleep 600")
    await console.selects("Running")
    await console.press("l")
    await console.shows("stdout", "line 40000.", "following")
    with open(lab.folder / "1.0.out", "a") as log:
        log.write("one more\n")
    await console.shows("one more")
    await console.press("g")
    await console.shows("line 1.", "0% of")
    await console.press(*["pagedown"] * 3, "down")
    await console.shows(re.compile(r"╮\n│ line 62\."))
    await console.type("/9999.\n")
    await console.shows(re.compile(r"╮\n│ line 9999\."))
    await console.press("n")
    await console.shows(re.compile(r"╮\n│ line 19999\."))
    await console.press("up")
    await console.shows(re.compile(r"╮\n│ line 19998\."))
    await console.type("/absent\n")
    await console.shows("not found")
    await console.press("e")
    await console.shows("stderr", "│ trouble")


async def test_a_gigabyte_of_binary_output_shows_both_its_ends(console, pool, lab):
    await submit(pool, lab.folder, "echo the beginning")
    await console.selects("Completed")
    os.truncate(lab.folder / "1.0.out", 1 << 30)
    with open(lab.folder / "1.0.out", "ab") as log:
        log.write(bytes(range(256)) + b"\nthe end\n")
    await console.press("l")
    await console.shows("│ the end", "1 GB")
    await console.press("g")
    await console.shows("│ the beginning", "." * 70)
    assert "".join(console.lines()).isprintable()
