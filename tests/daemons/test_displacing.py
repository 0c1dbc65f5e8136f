"""A match that waits for other claims to leave its machine."""

from roostd.startd.effects import TellSchedd, TellStarter
from roostd.wire.runs import evicted, exited
from tests.daemons.test_startd import BEGUN, JOB, busy, phase, sense, start, told

BETTER = JOB | {"Owner": "ben"}


def offers(core):
    return [arguments["claim"] for op, arguments in told(core, TellSchedd) if op == "offer"]


def test_without_eviction_a_claim_ends_with_its_present_job():
    core = busy(NUM_CPUS=1)
    core.match("new", "g", BETTER, 1, displaces=["c"])
    assert (phase(core, "c"), core.slots["c"].ad()["PreemptingOwner"]) == ("Claimed/Busy", "ben")
    core.tick(10_000)
    assert offers(core) == []
    core.ended("c", exited(BEGUN), 10_001)
    assert offers(core) == ["new"]
    assert list(core.slots) == ["new"]


def test_an_evicted_job_first_has_its_retirement():
    core = busy(NUM_CPUS=1, MAXJOBRETIREMENTTIME=100)
    core.match("new", "g", BETTER, 40, displaces=["c"], evict=True, reason="ben has the better priority")
    assert phase(core, "c") == "Claimed/Retiring"
    assert core.report(40)["claims"][0]["RetirementTimeRemaining"] == 60
    core.tick(100)
    assert [op for op, _ in told(core, TellStarter)] == ["vacate"]
    core.ended("c", evicted("it was vacated", BEGUN), 101)
    assert core.results["q", "run-c"]["reason"] == "ben has the better priority"
    assert offers(core) == ["new"]


def test_a_wide_match_waits_for_all_that_it_displaces_and_keeps_what_is_freed():
    core = busy()
    start(core, "d")
    core.match("wide", "g", BETTER | {"RequestCpus": 2}, 1, displaces=["c", "d"])
    core.ended("c", exited(BEGUN), 2)
    assert (offers(core), core.ad(2)["Cpus"]) == ([], 0)
    core.ended("d", exited(BEGUN), 3)
    assert offers(core) == ["wide"]


def test_each_claim_of_a_machine_can_have_its_own_successor():
    core = busy()
    start(core, "d")
    core.match("first", "g", BETTER, 1, displaces=["c"])
    core.match("second", "g", BETTER, 1, displaces=["d"])
    core.ended("d", exited(BEGUN), 2)
    assert (offers(core), core.ad(2)["Cpus"]) == (["second"], 0)


def test_a_retiring_job_is_spared_when_the_match_is_taken_back_or_the_owner_returns():
    for give_up in (lambda core: core.unmatch("new", 2), lambda core: sense(core, 2, KeyboardIdle=0)):
        core = busy(NUM_CPUS=1, MAXJOBRETIREMENTTIME=100, START="KeyboardIdle > 900")
        core.match("new", "g", BETTER, 1, displaces=["c"], evict=True)
        give_up(core)
        core.tick(500)
        assert (list(core.slots), phase(core, "c")) == (["c"], "Claimed/Busy")


def test_a_job_that_the_machine_ranks_higher_is_never_displaced():
    core = busy(NUM_CPUS=1, RANK='Owner == "ana"')
    core.match("new", "g", BETTER, 1, displaces=["c"], evict=True)
    assert (list(core.slots), phase(core, "c")) == (["c"], "Claimed/Busy")


def test_a_nice_job_has_no_retirement_unless_it_asks():
    for asked, expected in (({}, "Preempting/Vacating"), ({"MaxJobRetirementTime": 50}, "Claimed/Retiring")):
        core = busy(NUM_CPUS=1, MAXJOBRETIREMENTTIME=100)
        core.slots["c"].run.job = JOB | {"NiceUser": True} | asked
        core.match("new", "g", BETTER, 1, displaces=["c"], evict=True)
        assert phase(core, "c") == expected
