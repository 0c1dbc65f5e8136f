"""Two managers' elections in simulated time, with the default settings."""

import random

import pytest

from roostd.collector.election import Election
from roostd.master.membership import TAKEOVER_SECONDS
from tests.support.cores import settings_of

TIMEOUT = settings_of().number("MANAGER_TIMEOUT")
STEP = 0.25
EXCHANGE = 1.0  # for settings and priorities to cross a new link
PROMISED = 30 - TAKEOVER_SECONDS  # the pool's daemons need the rest to find the new leader


class Manager:
    def __init__(self, is_first, now, phase=0.0):
        self.election = Election(is_first, TIMEOUT, now)
        self.next_beat = now + phase
        self.running = self.negotiates = True


class Managers:
    """As the collectors do it: a word at every beat, and at once when the lead changes."""

    def __init__(self, phase=0.0):
        self.now, self.cable, self.can_exchange = 0.0, True, True
        self.first, self.standby = Manager(True, 0), Manager(False, 0, phase)
        self._linked_since = None

    def leaders(self):
        both = {"first": self.first, "standby": self.standby}
        return [name for name, each in both.items() if each.running and each.election.leads]

    def restart(self, name):
        setattr(self, name, Manager(name == "first", self.now))
        self.first.election.lost_touch()
        self.standby.election.lost_touch()
        self._linked_since = None

    def run(self, seconds):
        """Returns who led after each step."""
        return [self._step() for _ in range(int(seconds / STEP))]

    def seconds_until(self, *leaders):
        return self.run(120).index(list(leaders)) * STEP + STEP

    def _step(self):
        self.now += STEP
        if not (self.cable and self.first.running and self.standby.running):
            self._linked_since = None
        elif self._linked_since is None:
            self._linked_since = self.now
        for one, other in ((self.first, self.standby), (self.standby, self.first)):
            if one.running and self.now >= one.next_beat:
                one.next_beat = self.now + one.election.beat
                if one.negotiates:
                    one.election.negotiator_answered(self.now)
                one.election.decide(self.now)
                self._speak(one, other)
        return self.leaders()

    def _speak(self, one, other):
        if self._linked_since is not None:
            can = self.can_exchange and one.negotiates and other.negotiates
            in_step, led = can and self.now - self._linked_since >= EXCHANGE, other.election.leads
            other.election.heard(one.election.standing, in_step, self.now)
            if other.election.decide(self.now) != led:
                self._speak(other, one)


def settled(phase=0.0, seconds=60):
    managers = Managers(phase)
    assert managers.run(seconds)[-1] == ["first"]
    return managers


def failed_over():
    managers = settled()
    managers.first.running = False
    assert managers.run(60)[-1] == ["standby"]
    return managers


def test_the_first_manager_leads_as_soon_as_the_two_are_in_step_and_goes_on_leading():
    led = Managers().run(3600)
    assert led.index(["first"]) * STEP < TIMEOUT / 2
    assert all(each == ["first"] for each in led[led.index(["first"]) :])


@pytest.mark.parametrize("fault", ["running", "negotiates"])
def test_the_standby_takes_over_within_30_s_whenever_the_fault_strikes(fault):
    for phase in (0, 0.5, 1, 1.75):
        for moment in (60, 60.25, 61, 61.75):
            managers = settled(phase, moment)
            setattr(managers.first, fault, False)
            assert TIMEOUT / 2 < managers.seconds_until("standby") <= PROMISED
            assert managers.leaders() == ["standby"]


def test_a_manager_whose_collector_keeps_dying_before_it_can_lead_is_replaced_within_30_s():
    managers, led = settled(), []
    while len(led) * STEP < PROMISED:
        managers.restart("first")
        led += managers.run(EXCHANGE / 2)
    assert led[-1] == ["standby"]


def test_a_quick_restart_moves_nothing():
    managers = settled()
    managers.restart("first")
    led = managers.run(60)
    assert led[-1] == ["first"] and not any("standby" in each for each in led)


@pytest.mark.parametrize("name", ["first", "standby"])
def test_either_leads_if_it_starts_alone(name):
    managers = Managers()
    getattr(managers, "first" if name == "standby" else "standby").running = False
    assert managers.seconds_until(name) <= PROMISED


def test_a_manager_that_comes_back_leads_only_once_it_has_stayed_and_never_beside_the_standby():
    managers = failed_over()
    managers.restart("first")
    led = managers.run(60)
    assert led.index(["first"]) * STEP >= TIMEOUT
    assert led[-1] == ["first"] and all(len(each) == 1 for each in led)


def test_a_manager_that_cannot_be_brought_into_step_does_not_get_the_lead_back():
    managers = failed_over()
    managers.can_exchange = False
    managers.restart("first")
    assert all(each == ["standby"] for each in managers.run(600))


def test_a_standby_that_was_frozen_itself_does_not_take_over_as_it_wakes():
    managers = settled()
    managers.standby.running = False
    managers.run(600)
    managers.standby.running, managers.cable = True, False
    led = managers.run(TIMEOUT / 4)
    managers.cable = True
    assert all(each == ["first"] for each in led + managers.run(60))


@pytest.mark.parametrize("can_exchange", [True, False])
def test_both_lead_while_they_are_apart_and_the_first_alone_afterwards(can_exchange):
    managers = settled()
    managers.cable = False
    assert managers.run(60)[-1] == ["first", "standby"]
    managers.cable, managers.can_exchange = True, can_exchange
    assert managers.seconds_until("first") <= (TIMEOUT / 2 if can_exchange else PROMISED)


def test_with_no_negotiator_on_either_a_collector_still_leads():
    managers = settled()
    managers.first.negotiates = managers.standby.negotiates = False
    assert len(managers.run(120)[-1]) == 1


@pytest.mark.parametrize("seeds", [range(start, start + 25) for start in (0, 25, 50, 75)], ids=str)
def test_after_any_faults_one_fit_manager_leads_within_30_s_and_stays(seeds):
    for seed in seeds:
        chance = random.Random(seed)
        managers = Managers(chance.uniform(0, 2))
        for _ in range(12):
            name = chance.choice(["first", "standby"])
            one = getattr(managers, name)
            match chance.randrange(4):
                case 0:
                    one.running = not one.running
                case 1:
                    one.negotiates = not one.negotiates
                case 2:
                    managers.restart(name)
                case 3:
                    managers.cable = not managers.cable
            managers.run(chance.uniform(0, 25))
        managers.cable = True
        survivor = getattr(managers, chance.choice(["first", "standby"]))
        survivor.running = survivor.negotiates = True
        led = managers.run(120)[int(PROMISED / STEP) :]
        assert all(len(each) == 1 and getattr(managers, each[0]).negotiates for each in led), seed
        assert all(each == led[-1] for each in led[int(2 * TIMEOUT / STEP) :]), seed
