"""Photographs the console on the demo pool: `python -m tests.support.screenshots [SECONDS]`.

The pool first works for SECONDS, so that the graphs have something to show.
Needs rsvg-convert and the DejaVu fonts.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from roost import demo
from roost.display import job_id
from roostd.query import Query, Table
from tests.support.console import open_console, submit

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


async def photograph(sample, seconds):
    pool, folder = sample.pool, sample.folder
    await asyncio.sleep(seconds / 8)  # so that the graphs begin with an idle pool
    await demo.keep_busy(sample)
    await submit(pool, folder, "./assemble genome.fq", "batch_name = assembly", "request_memory = 2TB")
    await submit(pool, folder, "./plot results", "batch_name = figures", "hold = true", count=4)
    await asyncio.sleep(seconds)
    async with open_console(pool, size=(140, 40), folder=folder) as console:

        async def take(name, *signs_of_life):
            await console.shows(*signs_of_life)
            await asyncio.sleep(1.5)
            console.png(IMAGES / f"{name}.png")

        await take("overview", "held in")
        await console.pilot.resize_terminal(150, 34)
        latest = Query(constraint="JobStatus == 2", sort="-JobCurrentStartDate", limit=3)
        await console.type(f":queue {job_id((await pool.query(Table.JOBS, latest)).rows[-1])}\n")
        await take("queue", "no machine fits", "cycle")
        await console.pilot.resize_terminal(100, 34)
        await console.press("3")
        await take("machines", "Timeline")
    return 0


if __name__ == "__main__":
    if not shutil.which("rsvg-convert"):
        sys.exit("This needs rsvg-convert: on Debian and Ubuntu, install librsvg2-bin.")
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["ROOST_HOME"] = home
        wait = float(sys.argv[1]) if len(sys.argv) > 1 else 60
        asyncio.run(demo.run(lambda sample: photograph(sample, wait)))
