"""What a manager and its standby make of each other's settings and priorities."""

import random
import sqlite3
from contextlib import closing

import pytest

from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.master.settings_history import merged, stamped
from roostd.negotiator.ledger import Ledger
from roostd.negotiator.rules import read_rules
from roostd.negotiator.store import LedgerStore
from roostd.stored_settings import store
from tests.support.cores import settings_of

DAY = 86400


class Copy:
    def __init__(self, folder):
        self._layout = Layout(folder, folder)
        folder.mkdir()
        self.text = stamped("", 0)

    def set(self, name, value, now):
        self._layout.pool_file.write_text(self.text)
        store(self._layout, name, value, self._layout.pool_file)
        self.text = stamped(self._layout.pool_file.read_text(), now)


@pytest.fixture
def copies(tmp_path):
    return Copy(tmp_path / "first"), Copy(tmp_path / "standby")


def meet(one, other):
    assert merged(one.text, other.text) == merged(other.text, one.text)
    one.text = other.text = merged(one.text, other.text)
    assert stamped(one.text, 1e9) == one.text
    return lines(one.text)


def lines(text):
    return [line for line in text.splitlines() if not line.startswith(("#", "ROOST_"))]


def test_changes_to_different_names_are_all_kept_and_for_one_name_the_later(copies):
    first, standby = copies
    first.set("A", "1", 10)
    standby.set("B", "2", 11)
    standby.set("c", "early", 12)
    first.set("C", "late", 13)
    assert meet(*copies) == ["A = 1", "B = 2", "C = late"]


def test_a_name_that_one_has_forgotten_does_not_come_back_from_the_other(copies):
    first, standby = copies
    first.set("A", "1", 10)
    meet(*copies)
    standby.set("A", None, 11)
    assert meet(*copies) == []


def test_additions_to_one_list_from_both_sides_all_count_until_it_is_set_anew(copies):
    first, standby = copies
    first.set("L", "$(L) a", 10)
    standby.set("L", "$(L) b", 11)
    assert meet(*copies) == ["L = $(L) a", "L = $(L) b"]
    standby.set("L", "c", 12)
    first.set("L", "$(L) d", 13)
    assert meet(*copies) == ["L = c", "L = $(L) d"]


def test_a_change_beats_the_one_that_it_replaced_though_its_clock_is_behind(copies):
    first, standby = copies
    first.set("A", "old", DAY)
    meet(*copies)
    standby.set("A", "new", 1)
    assert meet(*copies) == ["A = new"]


def test_what_was_set_before_there_was_a_standby_is_kept_and_counts_as_oldest(copies):
    first, standby = copies
    standby.set("B", "new", 5)
    first.text = stamped("A = caf\udce9 # $(x)\nB = old\n", DAY)
    assert meet(*copies) == ["A = caf\udce9 # $(x)", "B = new"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"), [('"version": 1', '"version": 2', "format 2"), ("[]", "[[]", "is damaged")]
)
def test_a_history_that_cannot_be_read_is_refused_by_name(old, new, complaint):
    with pytest.raises(RoostError, match=complaint):
        merged("", stamped("", 0).replace(old, new))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_however_seldom_they_meet_they_end_as_one_file_that_took_every_change(copies, tmp_path, seed):
    chance, single = random.Random(seed), Copy(tmp_path / "single")
    for now in range(1, 25):
        name = chance.choice("ABC")
        value = chance.choice([str(now), f"$({name}) {now}"])
        for copy in (chance.choice(copies), single):
            copy.set(name, value, now)
        if chance.random() < 0.2:
            meet(*copies)
    assert meet(*copies) == lines(single.text)


def ledger(stored=()):
    return Ledger(read_rules(settings_of()), stored)


def row(of, name, now):
    return next(each for each in of.rows((), now) if each["Name"] == name)


def test_a_copy_gives_the_same_priorities_whatever_the_other_clock_says():
    first, standby = ledger(), ledger()
    first.hold("ana", 8, 0)
    first.set_factor("ana", 3, 0)
    standby.merge(first.copy(DAY), 5 * DAY)
    assert row(standby, "ana", 5 * DAY) == {**row(first, "ana", DAY), "ResourcesUsed": 0}


def test_claims_are_charged_once_across_a_takeover_and_the_hand_back():
    first, standby, undisturbed = ledger(), ledger(), ledger()
    for each in (first, undisturbed):
        each.hold("ana", 4, 0)
    standby.merge(first.copy(1000), 1000)
    standby.catch_up("ana", 4, held_for=1020, now=1020)
    standby.hold("ana", 4, 1020)
    first.release_all(1900)  # it was cut off, and went on charging for a while
    first.merge(standby.copy(5000), 5000)
    assert row(first, "ana", 5000)["WeightedAccumulatedUsage"] == 4 * 5000
    assert first.priority("ana", 5000) == pytest.approx(undisturbed.priority("ana", 5000), rel=0.01)


def test_a_manager_that_was_frozen_does_not_charge_for_claims_that_ended_meanwhile():
    first, standby = ledger(), ledger()
    first.hold("ana", 4, 0)
    standby.merge(first.copy(100), 100)
    standby.hold("ana", 4, 100)
    standby.hold("ana", -4, 200)
    first.stood_still(100, DAY)
    first.merge(standby.copy(DAY), DAY)
    assert row(first, "ana", DAY)["WeightedAccumulatedUsage"] == 4 * 200


def test_a_reset_and_a_factor_taken_back_are_not_undone_by_an_older_copy():
    first, standby = ledger(), ledger()
    first.hold("ana", 8, 0)
    first.set_factor("ana", 3, DAY)
    first.release_all(DAY)
    standby.merge(first.copy(DAY), 10)  # its clock is behind
    standby.reset("ana", 11)
    standby.set_factor("ana", 1, 11)
    standby.merge(first.copy(DAY), 12)
    first.merge(standby.copy(12), DAY)
    for found in (row(first, "ana", DAY), row(standby, "ana", 12)):
        assert (found["Priority"], found["WeightedAccumulatedUsage"]) == (0.5, 0)


def test_a_copy_is_saved_only_if_it_brings_news():
    first, standby = ledger(), ledger()
    first.hold("ana", 8, 0)
    first.release_all(DAY)
    standby.merge(first.copy(DAY), DAY)
    assert [record.name for record in standby.unsaved(DAY)] == ["ana"]
    standby.saved()
    standby.merge(first.copy(DAY + 10), DAY + 10.1)
    assert standby.unsaved(DAY + 11) == []


def test_a_file_from_before_standbys_keeps_its_factors_and_then_their_order(tmp_path):
    path = tmp_path / "priorities.db"
    with closing(sqlite3.connect(path)) as old:
        old.executescript(
            "CREATE TABLE users (name TEXT PRIMARY KEY, as_of REAL, real_priority REAL, core_seconds REAL,"
            " last_used REAL, factor REAL); INSERT INTO users VALUES ('ana', 5, 2, 60, 5, 3);"
            "PRAGMA user_version = 1"
        )
    standby = ledger()
    with closing(LedgerStore(path)) as file:
        first = ledger(file.load())
        standby.merge(first.copy(5), 5)
        assert standby.priority("ana", 5) == 6
        first.set_factor("ana", 2, 5)
        file.save(first.unsaved(5))
        standby.merge(ledger(file.load()).copy(5), 5)
    assert standby.priority("ana", 5) == 4
