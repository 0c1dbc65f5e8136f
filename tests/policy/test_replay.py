"""Policies replayed over made-up owners, whose yield can be worked out by hand."""

import pytest

from roost.install.policies import PRESETS, RULES
from roost.policy.replay import Replay
from roostd.lang import classad, config
from roostd.presence import WEEK, Spell
from tests.support.owners import office_spells

MONDAY = 4 * 86400 + 2000 * WEEK
HOUR = 3600
MACHINE = {"TotalCpus": 2, "Cpus": 2, "KeyboardSource": "terminals"}


@pytest.fixture
def replay(tmp_path):
    def run(preset, spells, **changes):
        (tmp_path / "conf").write_text(
            "".join(f"{k} = {v}\n" for k, v in (PRESETS[preset] | changes).items())
        )
        settings = config.Config.load(tmp_path / "conf")
        rules = {name: classad.parse(settings.get(name)) for name in RULES}
        replay = Replay(rules, MACHINE, spells[0].start, spells[-1].end)
        list(replay.through(spells))
        assert sum(replay.result.by_time) == pytest.approx(replay.result.core_hours)
        return replay.result

    return run


def spell(start, end, last_key, load=0.0):
    """In hours since Monday began."""
    start, end, last_key = (int(MONDAY + hours * HOUR) for hours in (start, end, last_key))
    return Spell(start, end, last_key, last_key, load, 0)


def test_a_desktop_is_borrowed_around_a_visit_and_a_dedicated_machine_through_it(replay):
    day = [spell(0, 9, -1), spell(9, 24, 11)]
    desktop, always = replay("desktop", day), replay("always", day)
    assert desktop.core_hours == pytest.approx(2 * (24 - 2.25), abs=0.1)
    assert (desktop.suspensions, desktop.evictions, desktop.hours_in_the_way) == (1, 1, 0)
    assert (always.core_hours, always.evictions) == (pytest.approx(48), 0)
    assert always.hours_in_the_way == pytest.approx(2, abs=0.05)


def test_a_short_visit_suspends_a_job_and_evicts_none(replay):
    result = replay("desktop", [spell(0, 9, -1), spell(9, 24, 9.02)])
    assert (result.suspensions, result.evictions) == (1, 0)


def test_the_owners_load_keeps_jobs_away_and_a_silent_machine_yields_nothing(replay):
    assert replay("desktop", [spell(0, 5, -1, load=1.0)]).core_hours == 0
    assert replay("always", [spell(0, 1, -1), spell(9, 10, -1)]).core_hours == pytest.approx(4)


def test_nights_yield_all_but_the_office_hours_of_a_week(replay):
    result = replay("nights", [spell(0, 168, -1)])
    assert (result.core_hours, result.evictions) == (pytest.approx(2 * (168 - 50)), 5)


@pytest.mark.parametrize("seed", range(3))
def test_a_shorter_wait_yields_more_over_a_recorded_office_day(replay, seed):
    spells = office_spells(seed, MONDAY, MONDAY + 24 * HOUR)
    eager, patient = (replay("desktop", spells, START_IDLE_TIME=wait) for wait in (120, 2 * HOUR))
    assert eager.core_hours > patient.core_hours
    assert eager.suspensions >= patient.suspensions
