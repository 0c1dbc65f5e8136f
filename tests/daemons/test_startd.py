"""The startd's core: its slots, and the table of states and activities, in simulated time."""

import errno

import pytest

from roostd.jobs import OVER_DISK, HoldCode
from roostd.startd import sensors
from roostd.startd.effects import Benchmark, KillStarter, TellSchedd, TellStarter
from roostd.wire.runs import ImageFault, evicted, exited, held, unresumed
from tests.support.cores import READINGS, machine, terms

JOB = {
    "Owner": "ana",
    "ScheddName": "q",
    "ClusterId": 1,
    "ProcId": 0,
    "GlobalJobId": "q#1.0#0",
    "RequestMemory": 100,
}
BEGUN = {"started": 1, "attributes": {}}
DESKTOP = {
    "START": "KeyboardIdle > 900",
    "SUSPEND": "KeyboardIdle < 60",
    "CONTINUE": "KeyboardIdle > 300",
    "PREEMPT": 'Activity == "Suspended" && CurrentTime - EnteredCurrentActivity > 600',
    "KILL": "CurrentTime - EnteredCurrentActivity > 100",
}


def phase(core, claim=None, now=0):
    ad = core.slots[claim].ad() if claim else core.ad(now)
    return f"{ad['State']}/{ad['Activity']}"


def start(core, claim="c", now=0, **attributes):
    job = JOB | attributes
    core.match(claim, "g", job, now)
    core.activate("q", claim, f"run-{claim}", job, {}, now)
    core.effects.clear()


def busy(**settings):
    core = machine(**settings)
    core.attach("q", 0)
    start(core)
    return core


def sense(core, now, **readings):
    core.sense(READINGS | readings, now)


def told(core, kind):
    """What one neighbour was told since the last look."""
    effects, core.effects = core.effects, []
    return [(effect.op, effect.arguments) for effect in effects if isinstance(effect, kind)]


def test_a_machine_is_its_owners_while_start_is_false_without_a_job():
    core = machine(**DESKTOP)
    assert phase(core) == "Unclaimed/Idle"
    sense(core, 10, KeyboardIdle=0)
    assert (phase(core), core.ad(10)["EnteredCurrentState"]) == ("Owner/Idle", 10)
    core.match("c", "g", JOB, 11)
    assert core.slots == {}
    assert core.report(11)["answered"] == ["c"]
    assert phase(machine(START='TARGET.Owner == "ana"')) == "Unclaimed/Idle"


def test_a_slot_is_matched_claimed_reused_and_released():
    core = machine()
    core.attach("q", 0)
    core.match("c", "g", JOB, 0)
    assert (phase(core, "c"), told(core, TellSchedd)[-1][0]) == ("Matched/Idle", "offer")
    core.activate("q", "c", "r", JOB, {}, 1)
    assert (phase(core, "c"), core.ad(1)["Cpus"], core.ad(1)["Memory"]) == ("Claimed/Busy", 1, 900)
    core.ended("c", exited(BEGUN), 2)
    assert (phase(core, "c"), told(core, TellSchedd)[-1][1]["claim_lives"]) == ("Claimed/Idle", True)
    core.release("c", 3)
    assert (core.slots, core.ad(3)["Cpus"], core.ad(3)["Memory"]) == ({}, 2, 1000)


def test_a_machine_never_gives_out_more_than_it_has():
    core = machine(NUM_CPUS=4, MACHINE_RESOURCE_GPUS=1)
    requests = [{"RequestMemory": 900}, {"RequestMemory": 200}, {"RequestGPUs": 1, "RequestMemory": 0}]
    requests += [{"RequestGPUs": 1}, {"RequestCpus": 3}, {"RequestCpus": 0, "RequestMemory": 0}]
    for claim, request in enumerate(requests):
        core.match(claim, "g", JOB | request, 0)
    assert list(core.slots) == [0, 2, 5]
    assert core.ad(0)["Cpus"] == 1  # a job that asks for no core still takes one


def test_a_match_is_dropped_when_nobody_claims_it_or_the_owner_returns():
    core = machine(**DESKTOP, MATCH_TIMEOUT=300)
    core.match("late", "g", JOB, 0)
    core.match("fresh", "g", JOB, 200)
    core.tick(301)
    assert list(core.slots) == ["fresh"]
    sense(core, 302, KeyboardIdle=0)
    assert core.slots == {}


def test_a_desktop_suspends_and_continues_around_a_short_visit():
    core = busy(**DESKTOP)
    sense(core, 10, KeyboardIdle=0)
    assert (phase(core, "c"), told(core, TellStarter)) == ("Claimed/Suspended", [("suspend", {})])
    sense(core, 200, KeyboardIdle=190)
    assert phase(core, "c") == "Claimed/Suspended"
    sense(core, 320, KeyboardIdle=310)
    assert (phase(core, "c"), told(core, TellStarter)) == ("Claimed/Busy", [("resume", {})])


def test_an_owner_who_stays_gets_the_job_vacated_then_killed_then_its_starter_killed():
    core = busy(**DESKTOP, KILLING_TIMEOUT=30)
    sense(core, 10, KeyboardIdle=0)
    sense(core, 611, KeyboardIdle=0)
    assert phase(core, "c") == "Preempting/Vacating"
    assert told(core, TellStarter)[-1] == ("vacate", {"signal": "SIGTERM", "checkpoint": True})
    core.tick(712)
    assert (phase(core, "c"), told(core, TellStarter)) == ("Preempting/Killing", [("kill", {})])
    assert core.next_deadline() == 742
    core.tick(742)
    assert KillStarter("c") in core.effects
    core.ended("c", evicted("it was killed", BEGUN), 743)
    assert "PREEMPT" in core.results["q", "run-c"]["reason"]
    assert (core.slots, phase(core)) == ({}, "Owner/Idle")


def test_without_want_vacate_a_job_is_killed_at_once():
    core = busy(PREEMPT="KeyboardIdle < 60", WANT_VACATE="false")
    sense(core, 5, KeyboardIdle=0)
    assert phase(core, "c") == "Preempting/Killing"


def test_a_job_retires_for_its_time_before_it_is_preempted():
    core = busy(PREEMPT="KeyboardIdle < 60", MAXJOBRETIREMENTTIME=100)
    sense(core, 5, KeyboardIdle=0)
    assert phase(core, "c") == "Claimed/Retiring"
    sense(core, 100)
    assert phase(core, "c") == "Preempting/Vacating"


def test_the_policy_does_not_continue_a_job_that_its_user_suspended():
    core = busy(**DESKTOP)
    core.suspend_run("c", True, 1)
    sense(core, 10, KeyboardIdle=0)
    sense(core, 400)
    assert phase(core, "c") == "Claimed/Suspended"
    core.suspend_run("c", False, 401)
    assert phase(core, "c") == "Claimed/Busy"


def test_a_drained_machine_lets_its_job_end_and_takes_no_other():
    core = busy()
    core.configure(terms(DRAIN=True), 1)
    assert (phase(core), phase(core, "c")) == ("Drained/Retiring", "Claimed/Retiring")
    core.ended("c", exited(BEGUN), 2)
    assert (phase(core), core.slots) == ("Drained/Idle", {})
    core.configure(terms(), 3)
    assert phase(core) == "Unclaimed/Idle"


def test_benchmarks_run_only_on_an_empty_machine():
    core = busy(RUNBENCHMARKS="CurrentTime - LastBenchmark > 100")
    core.tick(200)
    assert phase(core) == "Unclaimed/Idle"
    core.ended("c", exited(BEGUN), 201)
    core.release("c", 201)
    core.tick(202)
    assert (phase(core), Benchmark() in core.effects) == ("Unclaimed/Benchmarking", True)
    core.benchmarked({"Mips": 7}, 203)
    core.tick(204)
    assert (phase(core), core.ad(204)["Mips"]) == ("Unclaimed/Idle", 7)


@pytest.mark.parametrize("fault", [ImageFault.DAMAGED, ImageFault.UNREACHABLE])
def test_why_an_image_could_not_be_fetched_outranks_what_the_starter_makes_of_it(fault):
    core = busy()
    core.cannot_resume("c", unresumed("the cause", damaged=False) | {"code": fault})
    core.ended("c", unresumed("a guess", damaged=False), 1)
    result = core.results["q", "run-c"]
    assert (result["code"], result["reason"]) == (fault, "the cause")


def test_a_result_is_said_again_until_the_schedd_has_stored_it():
    core = busy()
    core.detach("q", 1)
    core.ended("c", exited(BEGUN), 2)
    core.attach("q", 3)
    assert list(told(core, TellSchedd)[-1][1]["results"]) == ["run-c"]
    core.settled("q", "run-c")
    core.attach("q", 4)
    assert told(core, TellSchedd)[-1][1]["results"] == {}


def test_short_of_memory_it_stops_the_job_furthest_over_a_default():
    core = machine(NUM_CPUS=3, MEMORY=5000)
    core.attach("q", 0)
    for claim, used, default in (("asked", 900, False), ("over", 200, True), ("far over", 600, True)):
        start(core, claim, RequestMemoryIsDefault=default)
        core.used(claim, {"started": 1, "attributes": {"MemoryUsage": used}}, False, 1)
    assert {phase(core, claim) for claim in core.slots} == {"Claimed/Busy"}
    sense(core, 2, MemoryAvailable=50)
    sense(core, 3, MemoryAvailable=50)
    assert [claim for claim in core.slots if phase(core, claim) != "Claimed/Busy"] == ["far over"]
    core.ended("far over", evicted("it was killed"), 4)
    assert core.results["q", "run-far over"]["code"] == HoldCode.OUT_OF_MEMORY


def test_gpus_are_found_by_their_device_files(tmp_path):
    for name in ("nvidia2", "nvidia5", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    assert sensors.gpus(str(tmp_path)) == ["0", "1"]


def test_an_old_jobs_cpu_time_is_told_rarely_and_anything_else_at_once():
    def is_told(now, transferring=False, **more):
        core.used("c", {"started": 1, "attributes": {"RemoteUserCpu": now, **more}}, transferring, now)
        return bool(told(core, TellSchedd))

    core = busy()
    assert all(map(is_told, (2, 4, 6)))
    assert [now for now in range(1000, 1070, 2) if is_told(now)] == [1000, 1030, 1060]
    assert is_told(1070, MemoryUsage=9) and is_told(1071, True, MemoryUsage=9)
    core.attach("q", 1072)
    core.effects.clear()
    assert is_told(1073, MemoryUsage=9)


@pytest.mark.parametrize(
    ("result", "claim_lives"),
    [
        (held("It filled the disk.", HoldCode.OUT_OF_MEMORY, OVER_DISK), False),
        (evicted("the disk was full") | {"subcode": OVER_DISK}, False),
        (held("The server hung up.", HoldCode.OUTPUT_TRANSFER, errno.ECONNRESET), True),
    ],
)
def test_a_full_disk_ends_the_claim_and_an_errno_of_the_same_number_does_not(result, claim_lives):
    core = busy()
    core.ended("c", result, 1)
    assert ("c" in core.slots) == claim_lives
