"""The collector's record of what owners did."""

import random
import sqlite3
import time

import pytest

from roostd.collector.core import Directory, Transition
from roostd.collector.recorder import TYPING_PAUSE, Recorder, thinned
from roostd.collector.store import DAY, SCHEMA, SPELL_LIFETIME, SPELLS_KEPT, THINNING_SECONDS, UsageStore
from roostd.presence import Spell, clock_of, day_and_minute
from roostd.shell.database import open_database

T = 1_750_000_000


def ad(now, idle, load=0.0, **more):
    day, minute = day_and_minute(0, now)
    keys = {"KeyboardIdle": idle, "ConsoleIdle": now, "ClockDay": day, "ClockMin": minute}
    return {**keys, "LoadAvg": load + 2, "CondorLoadAvg": 2, **more}


def recorded(seconds, keys=(), load=lambda _: 0.0):
    recorder = Recorder()
    for passed in range(0, seconds + 1, 5):
        last_key = max((key for key in keys if key <= passed), default=-1000)
        recorder.observe("desk", ad(T + passed, passed - last_key, load(passed)), T + passed)
    return [spell for _, spell in recorder.take_unsaved()]


def test_a_quiet_night_is_one_spell_and_a_stretch_of_typing_another():
    night, work = recorded(30000, keys=range(20002, 23000, 20))
    assert (night.start, night.end, night.last_key) == (T, T + 20000, T - 1000)
    assert (work.start, work.end, work.last_key) == (T + 20000, T + 30000, T + 22982)


def test_a_late_report_is_not_taken_for_a_key():
    recorder = Recorder()
    for passed, lag in ((0, 0), (5, 0), (10, 4), (15, 0)):
        recorder.observe("desk", ad(T + passed, 500 + passed), T + passed + lag)
    assert [spell.last_key for _, spell in recorder.take_unsaved()] == [T - 500]


def test_the_owners_load_is_told_from_the_jobs_and_its_noise_is_averaged():
    spells = recorded(3000, load=lambda passed: 1.0 if 1000 < passed <= 2000 else 0.04 * (passed % 10 == 0))
    assert [(spell.start - T, round(spell.load, 2)) for spell in spells] == [
        (0, 0.02),
        (1000, 1),
        (2000, 0.02),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_record_gives_back_the_idle_time_to_within_a_pause_in_typing(seed):
    chance = random.Random(seed)
    keys = sorted(chance.sample(range(6000), 60))
    spells = recorded(6000, keys, load=lambda _: chance.random())
    assert [spell.start for spell in spells[1:]] == [spell.end for spell in spells[:-1]]
    for spell in spells:
        for now in range(spell.start + 5, spell.end + 1, 5):
            real = now - T - max((key for key in keys if key <= now - T), default=-1000)
            replayed = max(now - spell.last_key, 0)
            assert replayed == real or max(real, replayed) < TYPING_PAUSE


def test_time_in_which_a_machine_was_silent_or_reclaimed_is_left_out():
    directory = Directory()

    def report(passed, **more):
        machine = ad(T + passed, 0, Machine="desk", State="Owner", Activity="Idle", **more)
        directory.machine_reported(
            {"ad": machine, "claims": [], "interval": 5, "job_attributes": []}, T + passed
        )

    for passed in range(0, 40, 5):
        report(passed, Reclaimed=passed in (15, 20))
        if passed == 35:
            directory.machine_lost("desk", T + passed)
    report(50, KeyboardSource="")
    report(55, KeyboardSource="")
    spells = [spell for _, spell in directory.recorder.take_unsaved()]
    assert [(s.start - T, s.end - T, s.last_key is None) for s in spells] == [
        (0, 10, False),
        (25, 35, False),
        (50, 55, True),
    ]


@pytest.mark.parametrize("hours", [0, 5.75, -8])
def test_a_machines_own_clock_is_recovered(hours):
    def local(when):
        there = time.gmtime(when + hours * 3600)
        return (there.tm_wday + 1) % 7, there.tm_hour * 60 + there.tm_min

    clock = clock_of(*local(T), T + 3)
    assert all(day_and_minute(clock, when) == local(when) for when in range(T, T + 8 * DAY, 7001))


def minutes(count, keys):
    """Spells of a minute each, whose loads alternate."""
    return [Spell(T + 60 * n, T + 60 * (n + 1), T + 60 * n * keys, T, n % 2, 0) for n in range(count)]


def test_thinning_averages_old_loads_before_it_forgets_anything():
    spells = minutes(100, keys=False)
    kept = thinned(spells, 75)
    assert (len(kept), kept[0].start, kept[0].load) == (75, T, pytest.approx(0.5))
    assert kept[1:] == spells[26:]
    assert thinned(minutes(100, keys=True), 75) == minutes(100, keys=True)[25:]


def test_the_store_caps_each_machine_and_forgets_one_that_is_gone(tmp_path):
    store, spells = UsageStore(tmp_path / "usage.db"), minutes(SPELLS_KEPT + 1, keys=True)
    now = spells[-1].end
    store.add_spells([("gone", spells[0]), *(("desk", spell) for spell in spells)], now)
    assert store.spells("desk", 0) == spells[-(SPELLS_KEPT * 3 // 4) :]
    assert store.spells("desk", now - 61) == spells[-2:]
    store.add_spells([("desk", spells[-1]._replace(end=now + 5))], now + THINNING_SECONDS)
    assert (store.spells("desk", now)[0].end, store.spells("gone", 0)) == (now + 5, spells[:1])
    store.close()
    store = UsageStore(tmp_path / "usage.db")
    store.add_spells([], T + 61 + SPELL_LIFETIME)
    assert (store.spells("gone", 0), len(store.spells("desk", 0))) == ([], SPELLS_KEPT * 3 // 4)
    store.close()


def test_a_store_of_the_first_format_is_migrated_with_all_that_it_held(tmp_path):
    old = open_database(tmp_path / "usage.db", SCHEMA, durable=False)
    old.execute("INSERT INTO transitions VALUES (?, ?, ?, ?)", Transition("desk", 5, "Owner", "Idle"))
    old.execute("""INSERT INTO samples VALUES (60, 0, 0, 60, 60, '{"jobs.Idle": 120}')""")
    old.close()
    store = UsageStore(tmp_path / "usage.db")
    store.add_spells([("desk", minutes(1, keys=True)[0])], T)
    assert store.timeline("desk", 0) == [(5, "Owner", "Idle")]
    assert store.stretches(0, 60, 60)[0].averages() == {"jobs.Idle": 2}
    assert store.spells("desk", 0) == minutes(1, keys=True)
    store.close()
    database = sqlite3.connect(tmp_path / "usage.db")
    assert database.execute("PRAGMA user_version").fetchone() == (2,)
    database.close()
