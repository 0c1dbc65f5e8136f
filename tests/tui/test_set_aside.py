import re

import pytest

from roostd.query import Table
from tests.support.console import open_console
from tests.support.pools import eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow


async def test_a_machine_that_is_set_aside_needs_attention_until_it_is_resumed(lab):
    lab.configure(DAEMON_LIST="COLLECTOR, NEGOTIATOR, SCHEDD, STARTD.ash, STARTD.elm", NUM_CPUS=1)
    program = lab.write("sweep.sh", '#!/bin/sh\ntest "$1" != elm && sleep 0.05\n')
    sweep = lab.describe(f"executable = {program}\narguments = $$(Machine)\nqueue 30\n")
    async with lab.pool() as pool:

        async def sweep_and_look():
            await settled(pool, str((await pool.submit(sweep)).cluster))
            return await rows(pool, Table.MACHINES, "isString(SetAside)")

        assert [machine["Name"] for machine in await eventually(sweep_and_look)] == ["elm"]
        doctor = lab.roost("doctor")
        assert doctor.returncode == 1 and "`roost node resume elm`" in " ".join(doctor.stdout.split())
        async with open_console(pool) as console:
            await console.shows("elm is set aside")
            await console.type(":machines elm\n")
            await console.selects("! Set aside")
            await console.shows(re.compile("in a row failed here"))
            await console.press("r")
            await rows_when(pool, "isString(SetAside)", 0, Table.MACHINES)
