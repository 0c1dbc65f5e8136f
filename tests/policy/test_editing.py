"""Reading, trying and changing a real pool's policy, from the console and the command line."""

import json
import os
import re

import pytest

from roostd.query import Table
from tests.support.console import open_console, submit
from tests.support.pools import eventually, rows_when

pytestmark = pytest.mark.slow
HERE = os.uname().nodename


@pytest.fixture(autouse=True)
def _keyboard(lab):
    """One that was touched a moment ago, and never again."""
    lab.configure(KEYBOARD_DEVICES=lab.write("keyboard", ""), POLLING_INTERVAL=0.5)


def in_force(lab):
    return json.loads(lab.roost("policy", "--json").stdout)


async def test_a_preset_is_tuned_applied_explained_and_taken_back_in_the_console(pool, lab):
    async with open_console(pool, (140, 40)) as console:
        await console.type(":policy\n")
        await console.shows("Policy of", "Unclaimed")
        await console.press("left", "left")
        await console.shows("not applied yet", "Start after", "minutes idle")
        await console.press("down")
        await console.type("\n")
        await console.press("ctrl+u")
        await console.type("soon\n")
        await console.shows("Write a whole number from 1 to 1440")
        await console.press("ctrl+u")
        await console.type("20\n")
        await console.shows("KeyboardIdle > 1200", "Replayed")
        assert in_force(lab)["preset"] == "always"

        await console.type("a")
        await console.shows("Apply this policy (Desktop)")
        await console.type("y")
        await console.shows("The policy is in force", re.compile(r"now · \S* ?Owner"))
        assert in_force(lab)["settings"]["START_IDLE_TIME"] == "1200"

        await console.type("x")
        await console.shows("Take back the policy")
        await console.type("y")
        await rows_when(pool, 'State == "Unclaimed"', table=Table.MACHINES)
        assert in_force(lab)["preset"] == "always"


async def test_a_raw_rule_shows_its_live_values_and_esc_drops_the_draft(pool, lab):
    async with open_console(pool, (140, 40)) as console:
        await console.type(":policy\n")
        await console.shows("Unclaimed")
        await console.type("\t\n")
        await console.press("ctrl+u")
        await console.type("TotalCpus > 5 || KeybordIdle > 9")
        await console.shows(re.compile("○ TotalCpus > 5 +is 2"), "Did you mean KeyboardIdle?")
        await console.type("\n")
        await console.shows("Custom", "not applied yet")
        await console.press("escape")
        await console.shows("The changes were dropped")
        await console.hides("TotalCpus > 5")
    assert in_force(lab)["rules"]["START"] == "true"


async def test_setting_a_policy_says_what_it_does_to_running_jobs_and_then_does_it(pool, lab):
    await submit(pool, lab.folder)
    await rows_when(pool, "NumJobStarts == 1")
    await rows_when(pool, 'State == "Claimed"', table=Table.MACHINES)
    done = lab.roost("policy", "set", "PREEMPT=true", "START=false", "--yes")
    assert done.returncode == 0
    assert "it evicts 1 job and closes 1 machine" in done.stdout
    await rows_when(pool, "JobStatus == 1")
    assert lab.roost("policy", "reset", "--yes").returncode == 0
    await rows_when(pool, "NumJobStarts == 2")


async def test_a_policy_is_tried_over_the_pools_own_record_and_nothing_changes(pool, lab):
    async def has_a_record():
        return sum(spell.end - spell.start for spell in await pool.presence(HERE, 0)) >= 2

    await eventually(has_a_record)
    tried = json.loads(lab.roost("policy", "try", "desktop", "--json").stdout)
    assert tried["present"]["core_hours"] > 0 == tried["new"]["core_hours"]
    assert in_force(lab)["preset"] == "always"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["laptop"], "there is no preset 'laptop'"),
        (["desktop", "START_IDLE_TIM=5"], "START_IDLE_TIME"),
        (["desktop", "START_IDLE_TIME=soon"], "takes a number of seconds"),
        (["nights", "OFFICE_OPENS=19"], "must close after it opens"),
        (["always", "HIGH_LOAD=2"], "Name a preset that does"),
        (["START=KeyboardIdle >"], "START"),
    ],
)
def test_a_bad_change_is_refused_by_name(lab, words, message):
    refused = lab.roost("policy", "set", *words, "--yes")
    assert refused.returncode and message in refused.stderr and "Traceback" not in refused.stderr
