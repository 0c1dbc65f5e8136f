"""The master's core, in simulated time."""

import pytest

from roostd.master.core import Died, Finish, Force, Rules, Start, Stop, Supervisor

RULES = Rules(
    first_pause=1, pause_factor=2, longest_pause=10, forgiven_after=300, graceful_timeout=30, fast_timeout=5
)


@pytest.fixture
def master():
    master = Supervisor(RULES)
    assert master.configure(["schedd", "startd"], RULES, 0) == [Start("schedd"), Start("startd")]
    return master


def crash_and_restart(master, now):
    """Returns the pause."""
    (died,) = master.exited("schedd", "killed by signal 9", now)
    assert master.next_deadline() == now + died.pause
    assert master.tick(now + died.pause - 0.01) == []
    assert master.tick(now + died.pause) == [Start("schedd")]
    return died.pause


def test_pauses_grow_to_a_ceiling_and_are_forgiven_after_a_good_run(master):
    assert [crash_and_restart(master, now) for now in range(0, 120, 20)] == [1, 2, 4, 8, 10, 10]
    assert crash_and_restart(master, 1000) == 1
    assert master.children["schedd"].ad()["Restarts"] == 7


def test_a_daemon_that_dies_for_ever_does_not_overflow_the_pause(master):
    assert [crash_and_restart(master, now * 20) for now in range(2000)][-1] == 10


def test_new_settings_or_a_waiting_client_cut_a_pause_short(master):
    assert master.exited("schedd", "exited with status 1", 0) == [Died("schedd", "exited with status 1", 1)]
    assert master.hurry("schedd", 0.1) == [Start("schedd")]
    master.exited("schedd", "exited with status 1", 0.2)
    assert master.configure(["schedd", "startd"], RULES, 0.3) == [Start("schedd")]


def test_startds_stop_first_so_that_the_schedd_hears_of_their_jobs(master):
    assert master.stop(False, 1) == [Stop("startd", Force.GRACEFUL)]
    assert master.exited("startd", "exited with status 0", 2) == [Stop("schedd", Force.GRACEFUL)]
    assert master.exited("schedd", "exited with status 0", 3) == [Finish()]


def test_a_daemon_that_will_not_stop_is_pressed_harder_and_then_killed(master):
    master.stop(False, 0)
    assert master.tick(29) == []
    assert master.tick(30) == [Stop("startd", Force.FAST)]
    assert master.tick(35) == [Stop("startd", Force.KILL)]
    assert master.next_deadline() is None


def test_a_fast_stop_overtakes_a_graceful_one_and_not_the_reverse(master):
    master.stop(False, 0)
    assert master.stop(True, 1) == [Stop("startd", Force.FAST)]
    assert master.stop(False, 2) == []


def test_a_restart_that_was_asked_for_is_no_death(master):
    assert master.restart("schedd", 5) == [Stop("schedd", Force.GRACEFUL)]
    assert master.exited("schedd", "exited with status 0", 6) == [Start("schedd")]
    assert master.children["schedd"].restarts == 0


def test_the_daemon_list_can_change_while_the_pool_runs(master):
    assert master.configure(["schedd", "startd.b"], RULES, 5) == [
        Start("startd.b"),
        Stop("startd", Force.GRACEFUL),
    ]
    assert master.exited("startd", "exited with status 0", 6) == []
    assert list(master.children) == ["schedd", "startd.b"]
