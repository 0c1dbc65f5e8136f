"""The collector's directory of machines, and its store of samples."""

import sqlite3

import pytest

from roostd.collector.core import Directory, Transition
from roostd.collector.samples import Stretch, thinned
from roostd.collector.store import DAY, TIERS, TRANSITIONS_KEPT, UsageStore


def report(name, *claims, cpus=4, state="Unclaimed", load=0.0):
    ad = {"Machine": name, "State": state, "Activity": "Idle", "Cpus": cpus - len(claims), "LoadAvg": load}
    slots = [{"State": s, "Activity": a, "Cpus": 1, "RemoteOwner": "ana"} for s, a in claims]
    return {"ad": ad, "claims": slots, "interval": 5, "job_attributes": []}


def test_a_machine_falls_silent_after_three_missed_reports_and_is_forgotten_at_its_lifetime():
    directory = Directory()
    directory.machine_reported(report("a"), 0)
    assert directory.expire(900, 15) == []
    assert directory.expire(900, 16) == ["a"]
    assert (directory.totals()["machines"], directory.slots()) == ({"Silent": 1}, [])
    assert directory.expire(900, 900) == []
    assert directory.expire(900, 901) == ["a"]
    assert directory.machines == {}


def test_a_machine_is_shown_as_its_busiest_slot_and_counted_by_cores():
    directory = Directory()
    directory.machine_reported(report("a", ("Matched", "Idle"), ("Claimed", "Busy")), 0)
    directory.machine_reported(report("b", ("Claimed", "Suspended"), cpus=1), 0)
    totals = directory.totals()
    assert totals["activity"] == {"Busy": 1, "Suspended": 1}
    assert totals["cores"] == {"Unclaimed": 2, "Matched": 1, "Claimed": 2}
    assert totals["slots"] == {"Unclaimed": 1, "Matched": 1, "Claimed": 2}


def test_new_readings_alone_are_not_a_change():
    directory = Directory()
    reports = [report("a"), report("a", load=3.0), report("a", state="Owner")]
    assert [directory.machine_reported(each, now) for now, each in enumerate(reports)] == [True, False, True]
    assert [(change.time, change.state) for change in directory.transitions] == [
        (0, "Unclaimed"),
        (2, "Owner"),
    ]


def test_machines_are_listed_as_people_count():
    directory = Directory()
    for name in ("lab10", "lab2", "lab1"):
        directory.machine_reported(report(name), 0)
    assert [slot["Machine"] for slot in directory.slots()] == ["lab1", "lab2", "lab10"]


def steady(start, seconds, value):
    return Stretch(start, start + seconds, seconds, {"jobs.Running": value * seconds})


def test_thinning_averages_over_the_time_observed_and_leaves_gaps():
    stretches = [steady(0, 10, 4), steady(10, 30, 0), steady(300, 10, 7)]
    assert [(s.start, s.averages()["jobs.Running"]) for s in thinned(stretches, 0, 400, 4)] == [
        (0, 1),
        (300, 7),
    ]


@pytest.fixture
def store(tmp_path):
    store = UsageStore(tmp_path / "usage.db")
    yield store
    store.close()


def test_old_samples_are_thinned_and_the_oldest_dropped(store, tmp_path):
    now = 800 * DAY
    times = [*range(0, now - DAY, DAY // 2), *range(now - DAY, now, 60)]
    for time in times:
        store.add(steady(time, 60, 2))
    hour, month, ever = (store.stretches(now - span, now, now) for span in (3600, 30 * DAY, now))
    assert {s.observed for s in hour} == {60}
    assert max(s.observed for s in month) == 900
    assert min(s.start for s in ever) == pytest.approx(now - 730 * DAY, abs=DAY)
    assert {s.averages()["jobs.Running"] for s in hour + month + ever} == {2}
    database = sqlite3.connect(tmp_path / "usage.db")
    ages = database.execute("SELECT step, ? - min(start) FROM samples GROUP BY step", (now,)).fetchall()
    database.close()
    assert all(age <= tier.kept for (_, age), tier in zip(ages, TIERS, strict=True))


def test_a_timeline_begins_with_the_state_in_force_and_is_capped(store):
    store.add_transitions([Transition("b", 1, "Owner", "Idle")])
    store.add_transitions([Transition("a", n * 10, "Claimed", str(n)) for n in range(TRANSITIONS_KEPT + 50)])
    assert store.timeline("a", 1005)[:2] == [(1000, "Claimed", "100"), (1010, "Claimed", "101")]
    assert (len(store.timeline("a", 0)), len(store.timeline("b", 0))) == (TRANSITIONS_KEPT, 1)
