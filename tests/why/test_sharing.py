"""Waits that are due to priorities, caps and preemption, on plain ads."""

import time

import pytest

from roost.why import Reasons
from roost.why.diagnosis import explanation_of
from roost.why.machines import machines_of
from roost.why.snapshot import Snapshot
from roostd.jobs import STANDARD, JobStatus
from roostd.lang.classad import Expr
from tests.support.still_pool import StillPool

AN_HOUR_OLD = "time() - EnteredCurrentState > 3600 && RemoteUserPrio > SubmitterUserPrio * 1.2"


def claim(user, age=0, **more):
    slot = {"Machine": "a", "SlotType": "Dynamic", "Cpus": 1, "RemoteOwner": user, "ClaimId": user}
    return slot | {"State": "Claimed", "Activity": "Busy", "EnteredCurrentState": time.time() - age, **more}


def job(owner="mia", **more):
    return {"ClusterId": 7, "ProcId": 0, "Owner": owner, "JobStatus": JobStatus.IDLE, **more}


def why(ad, claims, priorities=(), caps=(), waiting=(), rule=AN_HOUR_OLD, free=0, rank=0):
    machine = {"Machine": "a", "SlotType": "Partitionable", "State": "Unclaimed", "Rank": rank}
    machine |= {"Cpus": free, "TotalCpus": len(claims) + free}
    users = [{"Name": name, "Priority": priority} for name, priority in dict(priorities).items()]
    users += [{"Name": name, "MaxJobsRunning": cap} for name, cap in dict(caps).items()]
    pool = Snapshot(machines_of([machine, *claims]), waiting, {"PREEMPTION_REQUIREMENTS": rule}, users)
    found = explanation_of(ad, pool)
    return "\n".join([found.headline, *found.details])


def test_who_is_ahead_goes_by_priority_and_not_by_cores_alone():
    claims, waiting = [claim("raj")] * 3 + [claim("li")], [job("raj"), job("li")]
    said = why(job(), claims, {"mia": 20, "raj": 1, "li": 50}, waiting=waiting)
    assert "others are ahead in fair share: raj will be served first" in said
    assert "mia has priority 20.0 and holds 0 cores" in said
    assert "mia is next" in why(job(), claims, {"mia": 1, "raj": 1, "li": 50}, waiting=waiting)


def test_a_rival_who_is_at_their_cap_is_not_ahead():
    claims, rivals = [claim("li")] * 3 + [claim("raj")], [job("raj")]
    assert "raj will be served first" in why(job(), claims, {"mia": 2, "li": 9}, waiting=rivals)
    assert "mia is next" in why(job(), claims, {"mia": 2, "li": 9}, {"raj": 1}, rivals)


def test_a_user_who_has_their_share_is_told_so():
    said = why(job(), [claim("mia"), claim("raj")] * 2, waiting=[job("raj")])
    assert "mia has a fair share already: 2 cores" in said
    assert "preempt" not in said


def test_a_holder_of_far_better_priority_keeps_the_cores():
    assert "others have a better priority: raj" in why(job(), [claim("raj")], {"mia": 9, "raj": 1})


def test_a_nice_job_waits_for_its_owners_other_jobs():
    assert "it is a nice_user job" in why(job(NiceUser=True), [claim("mia")])


@pytest.mark.parametrize(
    ("cap", "said"), [(0, "at most 0 jobs"), (1, "at most 1 job "), (2, "about to start")]
)
def test_a_cap_counts_nice_jobs_too(cap, said):
    assert said in why(job(), [claim("mia", AccountingName="nice-user.mia")], caps={"mia": cap}, free=1)


@pytest.mark.parametrize(
    ("age", "rajs", "rule", "said"),
    [
        (4000, 9, AN_HOUR_OLD, "may preempt a job of raj on a now"),
        (1170, 9, AN_HOUR_OLD, "may preempt a job of raj on a in 40m"),
        (4000, 1.1, AN_HOUR_OLD, "preempts nobody, since PREEMPTION_REQUIREMENTS = time()"),
        (4000, 9, "false", "preempts nobody"),
        (0, 9, 'TARGET.Owner == "mia" && Machine == "a"', "on a now"),
    ],
)
def test_whether_and_when_it_may_preempt(age, rajs, rule, said):
    assert said in why(job(), [claim("raj"), claim("raj", age)], {"mia": 1, "raj": rajs}, rule=rule)


def test_a_machines_rank_counts_before_any_priority():
    optics, best = Expr("TARGET.Optics =?= true"), {"mia": 1, "raj": 99}
    said = why(job(), [claim("raj", 9999, CurrentRank=1)], best, rank=optics)
    assert "machines prefer other jobs" in said
    assert "may preempt" not in said
    assert "RANK prefers this one" in why(job("raj", Optics=True), [claim("mia")], best, rank=optics)


@pytest.mark.parametrize(
    ("victim", "said"),
    [
        ({"Activity": "Retiring", "RetirementTimeRemaining": 90}, "a job of raj may retire for 1m 30s more"),
        ({"State": "Preempting", "Activity": "Vacating"}, "preempting a job of raj"),
        ({}, "a job of raj must end first"),
    ],
)
def test_a_promised_slot_explains_only_the_jobs_that_it_is_for(victim, said):
    claims = [claim("raj", **victim), claim("mia", Displaces=["raj"])]
    assert f"room is being made on a: {said}" in why(job(), claims)
    assert "room is being made" not in why(job("li"), claims)
    assert "room is being made" not in why(job(RequestCpus=2), claims)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"JobUniverse": STANDARD}),
        ({}, {"MigrateTo": "elm"}),
        (
            {"JobUniverse": STANDARD, "LastCheckpointPlatform": "new"},
            {"JobUniverse": STANDARD, "LastCheckpointPlatform": "old"},
        ),
    ],
)
async def test_jobs_that_differ_only_in_their_checkpoints_get_reasons_of_their_own(one, other):
    class Checkpointing(StillPool):
        async def scan(self, table, query):
            platform = {"CheckpointPlatform": "new"} if one else {}
            yield [slot | platform for slot in (await self.query(table, query)).rows]

    reasons = await Reasons(Checkpointing()).of([job(**one), job(**other)])
    assert reasons[0] != reasons[1]
    assert "7.0" not in reasons[1]  # it is also the reason of every job like it
