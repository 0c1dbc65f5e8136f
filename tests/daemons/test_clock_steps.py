"""The cores, when their host's clock is set or another host's is wrong."""

import pytest

from roostd.collector.core import Directory
from roostd.collector.store import DAY, UsageStore
from roostd.jobs import JobStatus
from roostd.schedd.core import LEASE_MARGIN
from roostd.wire.runs import exited
from tests.daemons.test_collector import report, steady
from tests.daemons.test_schedd import LEASE, claim
from tests.support.cores import Schedd

TODAY = 1000 * DAY
steps = pytest.mark.parametrize("step", [30 * DAY, -30 * DAY])


@pytest.fixture
def schedd(tmp_path):
    schedd = Schedd(tmp_path / "queue.db", lease=LEASE)
    yield schedd
    schedd.store.close()


def success(started):
    return exited({"started": started, "attributes": {"ExitCode": 0}})


@steps
def test_a_lost_runs_lease_ends_neither_early_nor_late(schedd, step):
    job = schedd.submit({}, [{}]).jobs[0]
    claim(schedd, TODAY)
    schedd.core.clock_was_set(step)
    schedd.core.expire_leases(TODAY + step + LEASE + LEASE_MARGIN)
    assert job.status == JobStatus.RUNNING
    schedd.core.expire_leases(TODAY + step + LEASE + LEASE_MARGIN + 1)
    assert job.status == JobStatus.IDLE


@steps
def test_a_run_and_its_suspension_keep_their_length_over_a_step_and_a_restart(schedd, step):
    schedd.submit({}, [{}])
    run = claim(schedd, TODAY)
    schedd.core.used(run, {"started": TODAY, "attributes": {}}, False, TODAY)
    schedd.core.suspended(run, True, TODAY + 10)
    schedd.commit(TODAY + 10)
    schedd.core.clock_was_set(step)
    schedd.commit(TODAY + step + 20)
    schedd.restart(TODAY + step + 20)
    job = schedd.core.runs[run]
    schedd.core.suspended(run, False, TODAY + step + 30)
    schedd.core.ended("desk", "c", run, success(TODAY), False, TODAY + step + 50)
    assert (job.own["RemoteWallClockTime"], job.own["CumulativeSuspensionTime"]) == (50, 20)


def test_a_machine_whose_clock_is_behind_adds_nothing_to_a_run_time(schedd):
    job = schedd.submit({}, [{}]).jobs[0]
    schedd.core.ended("desk", "c", claim(schedd, TODAY), success(TODAY - DAY), False, TODAY + 50)
    assert job.own["RemoteWallClockTime"] == 50


@steps
def test_a_machine_falls_silent_neither_early_nor_late(step):
    directory = Directory()
    directory.machine_reported(report("a"), TODAY)
    directory.clock_was_set(step)
    assert [directory.expire(900, TODAY + step + seconds) for seconds in (15, 16)] == [[], ["a"]]


@pytest.mark.parametrize(("lead", "words"), [(3 * DAY, "3 days ahead of"), (-600, "10 minutes behind")])
def test_a_wrong_clock_is_named_once_and_its_dates_are_put_right(lead, words):
    directory, news = Directory(), []
    for now, delay in ((TODAY, 0), (TODAY + 5, 1)):
        said = report("a", ("Claimed", "Busy"))
        said["ad"]["MyCurrentTime"] = now + lead - delay
        said["claims"][0]["JobStart"] = TODAY + lead - 60
        news.append(directory.machine_reported(said, now))
    whole, claimed = directory.slots()
    assert (news, claimed["JobStart"]) == ([True, False], TODAY - 60)
    assert whole["Problems"] == [f"Its clock is {words} the manager's."]


def test_a_moment_with_a_date_years_ahead_wipes_out_no_samples(tmp_path):
    store = UsageStore(tmp_path / "usage.db")
    for start in (TODAY, TODAY + 5000 * DAY):
        store.add(steady(start, 60, 2))
    assert [each.start for each in store.stretches(TODAY, TODAY + 60, TODAY + 60)] == [TODAY]
    store.close()
