"""Jobs that save their own state: `checkpoint_exit_code` and its companions."""

import pytest

from roostd.jobs import Action
from roostd.query import Query
from tests.support.pools import FIRST, FOREVER, act, eventually, rows_when, settled

pytestmark = pytest.mark.slow

ONE = Query(names=("1",))
SAVES = "checkpoint_exit_code = 85\n"
SANDBOX = "should_transfer_files = YES\n"
both_places = pytest.mark.parametrize("place", [SANDBOX, ""], ids=["in a sandbox", "in place"])


def in_steps(lab):
    """Saves after each of two steps, and then prints and waits."""
    return f"""
        step=$(cat state 2>/dev/null || echo 0)
        echo step $step
        [ $step -lt 2 ] && echo $((step + 1)) >state && touch litter && exit 85
        [ -e litter ] && echo littered; touch '{lab.folder}/there'; {lab.until()}
    """


def on_request(lab):
    return f"""
        n=$(cat state 2>/dev/null || echo 0)
        trap 'echo $n >state; exit 85' USR1
        until [ -e '{lab.folder}/go' ]; do echo $((n += 1)); sleep 0.01; done
    """


async def finish(lab, pool):
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 1
    return await pool.job(FIRST)


@both_places
async def test_a_job_goes_on_from_its_state_and_its_output_from_there(lab, pool, place):
    await lab.submit(pool, in_steps(lab), SAVES + place)
    await eventually((lab.folder / "there").exists)
    await act(pool, Action.VACATE, "1")
    await rows_when(pool, "NumJobStarts == 2")
    job = await finish(lab, pool)

    assert lab.read("out.0") == "step 0\nstep 1\nstep 2\nlittered\n"
    assert (job["NumCkpts"], lab.event_codes()) == (2, [0, 1, 3, 3, 4, 1, 5])


async def test_only_the_named_files_are_kept_and_a_rollback_takes_older_ones(lab, pool):
    await lab.submit(pool, in_steps(lab), f"{SAVES}{SANDBOX}transfer_checkpoint_files = state")
    await eventually((lab.folder / "there").exists)
    await act(pool, Action.HOLD, "1")
    await rows_when(pool, "RemoteHost is undefined")
    assert (await pool.rollback(ONE, 2)).done == 1
    await act(pool, Action.RELEASE, "1")
    await finish(lab, pool)
    assert lab.read("out.0") == "step 0\nstep 1\nstep 2\n"


@both_places
async def test_a_signal_asks_for_a_checkpoint_on_demand_and_on_vacate(lab, pool, place):
    await lab.submit(pool, on_request(lab), f"{SAVES}{place}checkpoint_sig = SIGUSR1")
    await rows_when(pool, "NumJobStarts == 1")
    assert (await pool.checkpoint(ONE)).done == 1
    printed = (await pool.output(FIRST, "stdout")).size

    async def has_grown():
        return (await pool.output(FIRST, "stdout")).size > printed

    await eventually(has_grown)
    await act(pool, Action.VACATE, "1")
    await rows_when(pool, "NumJobStarts == 2 && NumCkpts == 2")
    await finish(lab, pool)
    numbers = lab.read("out.0").split()
    assert numbers == [str(n + 1) for n in range(len(numbers))]


async def test_a_job_with_no_signal_cannot_be_asked(lab, pool):
    await lab.submit(pool, FOREVER, SAVES)
    await rows_when(pool, "NumJobStarts == 1")
    refused = lab.roost("checkpoint", "now", "1")
    assert refused.returncode == 1
    assert "checkpoint_sig" in refused.stderr


async def test_a_state_file_that_is_missing_fails_the_checkpoint_and_not_the_job(lab, pool):
    script = f"[ -e again ] || {{ touch again; exit 85; }}; {lab.until()}"
    await lab.submit(pool, script, f"{SAVES}{SANDBOX}transfer_checkpoint_files = state")
    (job,) = await rows_when(pool, "LastCheckpointError isnt undefined")
    assert "state" in job["LastCheckpointError"]
    await finish(lab, pool)
    assert lab.event_codes() == [0, 1, 8, 5]
