"""HTCondor's own reader understands every event that Roost writes."""

import pytest

from roostd.jobs import Action
from roostd.lang.eventlog import Event
from roostd.query import Query
from tests.support.pools import FOREVER, act, rows_when, settled

htcondor2 = pytest.importorskip("htcondor2")
pytestmark = pytest.mark.slow


async def test_job_event_log_reads_every_kind_of_event(lab, pool):
    await lab.submit(pool, FOREVER)
    await rows_when(pool, "NumJobStarts == 1")
    for action in (Action.SUSPEND, Action.CONTINUE, Action.VACATE):
        await act(pool, action, "1")
    await rows_when(pool, "NumJobStarts == 2")
    await pool.act(Action.HOLD, Query(names=("1",)), "lunch\n...\n005 (001.000.000) forged")
    await act(pool, Action.RELEASE, "1")
    await rows_when(pool, "NumJobStarts == 3")
    await act(pool, Action.REMOVE, "1")
    await settled(pool, "1")
    await lab.run(pool, "exit 7", "max_retries = 1\nrequest_memory = 77\nshould_transfer_files = YES")
    await lab.run(pool, "kill -KILL $$")
    saves_once = f"[ -e state ] || {{ touch state; exit 85; }}; {lab.until()}"
    await lab.submit(pool, saves_once, "checkpoint_exit_code = 85\nshould_transfer_files = YES")
    await rows_when(pool, "NumCkpts == 1")
    await pool.rollback(Query(names=("4",)), None)
    await rows_when(pool, "NumJobStarts == 2")
    lab.tell()
    await settled(pool, "4")

    events = list(htcondor2.JobEventLog(str(lab.folder / "events.log")).events(stop_after=0))
    by_job = {cluster: [event for event in events if event.cluster == cluster] for cluster in (1, 2, 3, 4)}
    assert {cluster: [int(event.type) for event in found] for cluster, found in by_job.items()} == {
        1: [0, 1, 10, 11, 4, 1, 4, 12, 13, 1, 4, 9],
        2: [0, 1, 4, 1, 5],
        3: [0, 1, 5],
        4: [0, 1, 3, 4, 8, 1, 5],
    }
    assert {int(event.type) for event in events} == set(Event)
    held, requeued, ended, killed = by_job[1][7], by_job[2][2], by_job[2][4], by_job[3][2]
    assert by_job[4][4]["Info"] == "It goes on from checkpoint 1, because it was rolled back"
    assert held["HoldReasonCode"] == 1
    assert held["HoldReason"].startswith("lunch ... 005")
    assert (requeued["TerminatedAndRequeued"], requeued["ReturnValue"]) == (True, 7)
    assert (ended["TerminatedNormally"], ended["ReturnValue"], ended["RequestMemory"]) == (True, 7, 77)
    assert ended["ReceivedBytes"] == (lab.folder / "job1.sh").stat().st_size
    assert (killed["TerminatedNormally"], killed["TerminatedBySignal"]) == (False, 9)
