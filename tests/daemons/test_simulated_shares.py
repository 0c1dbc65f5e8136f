"""Days of a busy pool in simulated time, on the daemons' real cores: who gets how much, and who waits."""

import random

import pytest

from tests.support.campus import HALF_LIFE, HOUR, MINUTE, Campus

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(3))
def test_shares_converge_to_the_inverse_ratio_of_priorities(seed):
    campus = Campus(seed, [8, 8, 8, 4], factors={"bob": 4, "cy": 16}, PREEMPTION_REQUIREMENTS="false")
    for user in ("cy", "bob", "ana"):  # the worst takes the whole pool first
        campus.submit(user)
        campus.run(HOUR)
    campus.run(4 * HALF_LIFE)
    held = campus.run(2 * HALF_LIFE)

    weights = {user: 1 / campus.priority(user) for user in ("ana", "bob", "cy")}
    due = {user: 28 * weight / sum(weights.values()) for user, weight in weights.items()}
    assert held == pytest.approx(due, abs=0.5)
    assert held == pytest.approx({"ana": 16, "bob": 8, "cy": 4}, abs=0.5)  # the factors' square roots
    assert not campus.evictions


def test_a_newcomer_gets_more_until_the_past_is_made_up_for():
    campus = Campus(0, [8, 8])
    campus.submit("ana")
    assert campus.run(2 * HALF_LIFE) == pytest.approx({"ana": 16})
    campus.submit("bob")
    campus.run(HOUR)
    assert campus.run(HOUR)["bob"] > 11
    campus.run(3 * HALF_LIFE)
    assert campus.run(HALF_LIFE) == pytest.approx({"ana": 8, "bob": 8}, abs=0.5)


def test_what_one_user_cannot_use_goes_to_the_others_and_last_to_nice_jobs():
    campus = Campus(
        0, [8, 4], MAX_JOBS_RUNNING_PER_OWNER='Owner == "ana" ? 2 : Owner == "bob" ? 7 : undefined'
    )
    campus.submit("cy", NiceUser=True)
    campus.run(HOUR)
    campus.submit("ana")
    campus.submit("bob")
    campus.run(2 * HOUR)
    assert campus.run(HALF_LIFE) == pytest.approx({"ana": 2, "bob": 7, "nice-user.cy": 3})
    campus.submit("di")
    campus.run(2 * HOUR)
    assert "nice-user.cy" not in campus.run(HALF_LIFE)


def test_endless_jobs_are_preempted_down_to_their_share_and_no_further():
    campus = Campus(0, [4, 4], minutes=(1e6, 1e6))
    campus.submit("ana", 20)
    campus.run(30 * MINUTE)
    campus.submit("bob", 20)
    assert "bob" not in campus.run(30 * MINUTE)  # the claims are under an hour old
    campus.run(4 * HALF_LIFE)
    before = campus.evictions.total()
    assert campus.run(4 * HALF_LIFE) == pytest.approx({"ana": 4, "bob": 4})
    assert campus.evictions.total() == before


@pytest.mark.parametrize("seed", range(6))
def test_nobody_starves_among_more_users_than_cores_whatever_their_factors_and_widths(seed):
    chance = random.Random(seed)
    factors = {f"user{n}": chance.choice([1, 1, 1, 1.5, 4]) for n in range(10)}
    campus = Campus(seed, [4, 2], factors=factors)
    for user in factors:
        campus.submit(user, 500, RequestCpus=chance.choice([1, 1, 1, 2, 4]))
    held = campus.run(12 * HALF_LIFE)
    waits = {user: campus.longest_wait(user) / HALF_LIFE for user in factors}
    assert max(waits.values()) < 3, waits
    assert held.total() > 0.85 * 6  # keeping cores for wide jobs costs little


def test_a_worse_factor_is_served_in_the_end_on_a_single_core_but_a_nice_job_never():
    campus = Campus(0, [1], factors={"bob": 8}, NICE_USER_PRIO_FACTOR=8)
    campus.submit("ana", 500)
    campus.submit("bob", 500)
    campus.submit("cy", 500, NiceUser=True)
    held = campus.run(12 * HALF_LIFE)
    assert campus.longest_wait("bob") < 3 * HALF_LIFE
    assert held["ana"] > 8 * held["bob"]
    assert not campus.starts["cy"]
