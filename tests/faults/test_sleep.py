"""A suspend to RAM, as the daemons see it: the date and CLOCK_BOOTTIME leap, and CLOCK_MONOTONIC does not."""

import time

import pytest

from roostd.query import Table
from tests.support.pools import eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow

NIGHT = 8 * 3600
# libfaketime cannot tell the two monotonic clocks apart, so the daemons' Python is given this at its start.
SLEEPY_CLOCKS = """
import os, time
date, reading = time.time, time.clock_gettime
def slept():
    return {night} if os.path.exists({mark!r}) else 0
time.time = lambda: date() + slept()
time.clock_gettime = lambda clock: reading(clock) + (slept() if clock == time.CLOCK_BOOTTIME else 0)
"""


@pytest.fixture
def sleepy(lab, monkeypatch):
    clocks = lab.write(
        "site/sitecustomize.py", SLEEPY_CLOCKS.format(night=NIGHT, mark=str(lab.folder / "slept"))
    )
    monkeypatch.setenv("PYTHONPATH", str(clocks.parent))
    lab.configure(POLLING_INTERVAL=0.5)
    return lab


async def test_jobs_go_on_when_a_laptop_wakes_with_their_queue_on_it(sleepy, pool):
    await sleepy.submit(pool, sleepy.until())
    await rows_when(pool, "NumJobStarts == 1")
    await sleepy.submit(pool, "true", f"hold = true\nperiodic_remove = time() - QDate > {NIGHT // 2}")
    sleepy.tell("slept")
    await rows_when(pool, "ClusterId == 2", 1, Table.HISTORY)  # so the schedd has looked at its leases since

    async def has_reported():
        return any(row["MyCurrentTime"] > time.time() + NIGHT / 2 for row in await rows(pool, Table.MACHINES))

    await eventually(has_reported)
    assert (await sleepy.run(pool, "sleep 1.5"))["ExitCode"] == 0  # longer than a starter ever waits
    sleepy.tell()
    await settled(pool, "1")
    assert sleepy.event_codes() == [0, 1, 5]
