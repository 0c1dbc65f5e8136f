"""Drives the console as a person would: by keys, and by reading the screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

import pytest
from textual.events import Key
from textual.keys import _character_to_key

from roost import display
from roost.tui.app import ConsoleApp
from roostd.lang import submit as submit_files
from roostd.query import Query, Table
from tests.support.picture import write_png

PATIENCE = 30
_KEY_NAMES = {"\n": "enter", "\t": "tab", "\x1b": "escape"}


class Console:
    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot

    async def press(self, *keys):
        """Sends the keys in one burst, as a fast typist's terminal does."""
        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            event = Key(_character_to_key(key) if len(key) == 1 else key, character)
            event.set_sender(self.app)
            self.app.keyboard.press(event)
        await asyncio.wait_for(self.app.keyboard.caught_up(), PATIENCE + len(keys))  # each key redraws

    async def type(self, text):
        await self.press(*(_KEY_NAMES.get(character, character) for character in text))

    async def click(self, text, times=1):
        """Clicks on the first place where `text` shows."""
        await self.shows(text)
        y, line = next((y, line) for y, line in enumerate(self.lines()) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)

    def strips(self):
        return self.app.screen._compositor.render_strips()

    def lines(self):
        return [strip.text.rstrip() for strip in self.strips()]

    def text(self):
        return "\n".join(self.lines())

    async def until(self, condition, what="the condition"):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            if self.app._exception:
                raise self.app._exception
            if time.monotonic() > deadline:
                pytest.fail(f"Waited in vain for {what}. The screen:\n{self.text()}", pytrace=False)
            await asyncio.sleep(0.03)
        return result

    async def shows(self, *texts):
        """Waits until every text, or compiled pattern, is on the screen at once."""
        patterns = [re.compile(re.escape(text)) if isinstance(text, str) else text for text in texts]

        def all_there():
            screen = self.text()
            return all(pattern.search(screen) for pattern in patterns)

        await self.until(all_there, texts)

    async def hides(self, text):
        await self.until(lambda: text not in self.text(), f"{text!r} to go")

    async def selects(self, text):
        """Waits until the row under the cursor has `text` in it."""
        await self.shows(re.compile(f"▌[^│\n]*{re.escape(text)}"))

    def png(self, path, zoom=1):
        write_png(self.strips(), path, zoom)


@asynccontextmanager
async def open_console(pool, size=(120, 36), **options):
    app = ConsoleApp(pool, **options)
    async with app.run_test(size=size, notifications=True) as pilot:
        yield Console(app, pilot)


async def submit(pool, folder, command="sleep 600", *lines, count=1):
    """Queues a shell command, with any further lines of a submit file, and returns its cluster."""
    arguments = submit_files.arguments_value(["-c", command])
    files = "output = $(Cluster).$(Process).out\nerror = $(Cluster).$(Process).err"
    text = "\n".join(["executable = /bin/sh", f"arguments = {arguments}", files, *lines, f"queue {count}"])
    return (await pool.submit(submit_files.parse(text, cwd=folder))).cluster


async def statuses(pool):
    """The label of each queued job's status, by its ID."""
    jobs = (await pool.query(Table.JOBS, Query())).rows
    return {display.job_id(job): display.status_label(job) for job in jobs}
