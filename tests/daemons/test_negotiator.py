"""The negotiator's core: who gets which machine."""

from collections import Counter

import pytest

from roostd.lang.classad import Expr
from roostd.matching import shares
from roostd.negotiator.picture import UNANSWERED_SECONDS
from tests.support.cores import matchmaker


@pytest.fixture
def maker():
    return matchmaker(DB_LIMIT=3)


def offer(maker, name, cpus=1, claims=(), answered=(), **attributes):
    ad = {
        "Machine": name,
        "State": "Unclaimed",
        "Activity": "Idle",
        "Cpus": cpus,
        "Memory": 1000,
        **attributes,
    }
    maker.machine_reported(name, ad, list(claims), list(answered), 0)


def want(maker, group, idle=1, owner="ana", order=0, **attributes):
    maker.groups_reported({group: {"ad": {"Owner": owner, **attributes}, "idle": idle, "order": [order]}}, 0)


def cycle(maker, now=0):
    return [match for match in maker.cycle(now) if match]


def pairs(maker, now=0):
    return [(match.group, match.machine) for match in cycle(maker, now)]


def test_both_sides_must_agree(maker):
    offer(maker, "small", Memory=10)
    offer(maker, "picky", Requirements=Expr('TARGET.Owner == "bob"'))
    offer(maker, "owned", State="Owner")
    offer(maker, "fit")
    want(maker, "g", idle=9, Requirements=Expr("TARGET.Memory > 100"))
    assert pairs(maker) == [("g", "fit")]


def test_the_jobs_rank_picks_then_the_machines_then_the_emptiest(maker):
    offer(maker, "keen", Speed=1, Rank=5)
    offer(maker, "roomy", 2, Speed=1)
    offer(maker, "plain", Speed=1)
    offer(maker, "fast", Speed=9)
    want(maker, "g", idle=3, Rank=Expr("Speed"))
    assert [machine for _, machine in pairs(maker)] == ["fast", "keen", "roomy"]


def test_a_machine_is_carved_until_one_resource_runs_out(maker):
    offer(maker, "m", cpus=8)
    want(maker, "big", idle=9, RequestCpus=2, RequestMemory=400)
    want(maker, "small", idle=9, order=1, RequestMemory=100)
    assert Counter(group for group, _ in pairs(maker)) == {"big": 2, "small": 2}


def test_among_equals_free_cores_go_to_whoever_holds_fewest(maker):
    offer(maker, "m", cpus=7, claims=[{"RemoteOwner": "ana", "Cpus": 3}])
    want(maker, "ana's", idle=100)
    want(maker, "bob's", idle=100, owner="bob")
    assert Counter(group for group, _ in pairs(maker)) == {"ana's": 2, "bob's": 5}


def test_a_group_that_fits_nowhere_does_not_block_its_owners_others(maker):
    offer(maker, "m")
    want(maker, "hopeless", Requirements=False)
    want(maker, "modest", order=1)
    assert pairs(maker) == [("modest", "m")]


def test_a_match_counts_until_the_machine_answers_or_it_expires(maker):
    offer(maker, "m", cpus=4)
    want(maker, "g")
    (refused,) = cycle(maker)
    offer(maker, "m", cpus=4)  # a report that crossed the match on its way
    assert cycle(maker) == []
    offer(maker, "m", cpus=4, answered=[refused.id])
    assert len(cycle(maker)) == 1
    assert not maker.picture.expire(UNANSWERED_SECONDS)
    assert maker.picture.expire(UNANSWERED_SECONDS + 1)
    assert len(cycle(maker)) == 1


def test_concurrency_limits_count_claims_and_matches_alike(maker):
    offer(maker, "m", cpus=9, claims=[{"RemoteOwner": "bob", "Cpus": 1, "ConcurrencyLimits": "DB"}])
    want(maker, "g", idle=9, ConcurrencyLimits="db, other")
    assert len(cycle(maker)) == 2
    assert cycle(maker) == []


def test_limits_are_read_with_their_amounts():
    assert shares("DB:2, matlab db:0.5,odd:nan") == {"db": 2.5, "matlab": 1, "odd": 1}


def test_a_misfit_is_tried_again_only_when_its_machine_reports_or_time_passes(maker):
    def work():
        return len(list(maker.cycle(0)))

    for n in range(50):
        offer(maker, f"m{n}")
    want(maker, "g", idle=100_000, Requirements=Expr("TARGET.HasLaser"))
    assert (work(), work()) == (50, 0)
    offer(maker, "m7")
    assert work() == 1
    maker.picture.forget_misfits()
    assert work() == 50
    offer(maker, "m7", HasLaser=True)
    assert pairs(maker) == [("g", "m7")]


def test_a_change_that_was_on_its_way_when_it_started_over_makes_no_group_without_an_ad(maker):
    want(maker, "g")
    maker.start_over(0)
    offer(maker, "m")
    maker.groups_reported({"g": {"idle": 2, "order": [0]}}, 0)
    assert cycle(maker) == []
    want(maker, "g", idle=2)
    assert [match.job["Owner"] for match in cycle(maker)] == ["ana"]
