"""What the console shows of a manager and its standby."""

import re

import pytest

from roostd.query import Table
from tests.support import still_pool
from tests.support.console import open_console

pytestmark = pytest.mark.slow


def collector(host, leader, in_step):
    standing = {"Managers": ["ash", "elm"], "Leads": host == leader, "InStep": in_step}
    return {"Name": f"collector@{host}", "Host": host, "State": "Running", "Restarts": 0, **standing}


@pytest.mark.parametrize(
    ("leader", "in_step", "attention", "states"),
    [
        ("ash", False, "standby elm is out of step", ("● Leads", "! Out of step")),
        ("elm", True, "standby elm leads", ("● In step", "● Leads")),
    ],
)
async def test_a_standby_that_leads_or_is_out_of_step_needs_attention(
    monkeypatch, leader, in_step, attention, states
):
    rows = [collector(host, leader, in_step) for host in ("ash", "elm")]
    monkeypatch.setitem(still_pool._TABLES, Table.DAEMONS, rows)
    async with open_console(still_pool.StillPool()) as console:
        await console.selects(attention)
        await console.press("enter")
        await console.shows(
            re.compile(f"collector@ash +{states[0]}"), re.compile(f"collector@elm +{states[1]}")
        )
