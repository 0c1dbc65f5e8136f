import re

import pytest

from roostd.query import Table
from tests.support.console import open_console, submit
from tests.support.pools import FIRST, rows_when

pytestmark = pytest.mark.slow

SAVER = "trap 'echo x >>state; exit 85' USR1; while :; do sleep 0.05; done"
COMMANDS = ("checkpoint_exit_code = 85", "checkpoint_sig = SIGUSR1", "should_transfer_files = YES")


@pytest.fixture(autouse=True)
def _two_machines(lab):
    lab.configure(DAEMON_LIST="COLLECTOR, NEGOTIATOR, SCHEDD, STARTD.east, STARTD.west")


async def start_on_east(pool, lab, *commands):
    await rows_when(pool, "true", 2, Table.MACHINES)
    await submit(pool, lab.folder, SAVER, 'rank = Machine == "east"', *commands)
    await rows_when(pool, "NumJobStarts == 1")


@pytest.mark.parametrize("size", [(80, 24), (160, 40)])
async def test_a_job_is_checkpointed_moved_pruned_and_rolled_back(pool, lab, size):
    async with open_console(pool, size) as console:
        await console.press("0")
        await console.shows("No job in the queue makes checkpoints")
        await start_on_east(pool, lab, *COMMANDS)
        await console.shows("no checkpoint yet", "spool")
        await console.type("C")
        await console.shows(re.compile(r"#1 \S+ ago \S+ ?\S*B +in the spool"))

        await console.type("m")
        await console.shows("Move to which machine?", "west")
        await console.type("\n")
        await console.shows("Move 1 job to west?")
        await console.type("y")
        await rows_when(pool, 'NumJobStarts == 2 && regexp("west", RemoteHost)')
        await console.shows("#2 ", "#1 ")

        await console.type("P")
        await console.shows("Drop 1 older image?")
        await console.type("y")
        await console.hides("#1 ")

        await console.type("u")
        await console.shows("Roll back to", "The start")
        await console.press("down", "enter")
        await console.shows("Roll back 1 job?", "gives up")
        await console.type("y")
        await console.shows("no checkpoint yet")
    assert (await pool.job(FIRST))["CommittedTime"] == 0


async def test_the_owner_is_told_what_a_reclaim_loses_and_the_job_moves(pool, lab):
    await start_on_east(pool, lab)
    async with open_console(pool) as console:
        await console.press("3")
        await console.selects("east")
        await console.type("R")
        await console.shows("Reclaim east?", re.compile("los(e|t)"))
        await console.type("y")
        await rows_when(pool, 'NumJobStarts == 2 && regexp("west", RemoteHost)')
        await console.type("L")
        await console.shows("Lent east")
        await rows_when(pool, 'Machine == "east" && State == "Unclaimed"', 1, Table.MACHINES)
