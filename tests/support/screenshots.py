"""Photographs the console on the demo pool: `python -m tests.support.screenshots [SECONDS]`.

The pool first works for SECONDS, so that the graphs have something to show.
Needs rsvg-convert and the DejaVu fonts.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from roost import demo
from tests.support.console import open_console, submit

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


async def photograph(sample, seconds):
    pool = sample.pool
    await demo.keep_busy(sample)
    await submit(pool, sample.folder, "./assemble genome.fq", "batch_name = assembly", "request_memory = 2TB")
    await submit(pool, sample.folder, "./plot results", "batch_name = figures", "hold = true", count=4)
    await asyncio.sleep(seconds)
    async with open_console(pool, size=(132, 38), folder=sample.folder) as console:

        async def take(name, *signs_of_life):
            await console.shows(*signs_of_life)
            await asyncio.sleep(1.5)
            console.png(IMAGES / f"{name}.png", zoom=1.5)

        await take("overview", "held in")
        await console.type("2/JobStatus == 2\n\n")
        await console.shows("▾")
        await console.press("down", "escape")
        await take("queue", "needs 2 TB", "Output")
        await console.pilot.resize_terminal(172, 30)
        await console.press("3")
        await take("machines", "Timeline")
    return 0


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["ROOST_HOME"] = home
        wait = float(sys.argv[1]) if len(sys.argv) > 1 else 150
        asyncio.run(demo.run(lambda sample: photograph(sample, wait)))
