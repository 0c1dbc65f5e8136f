"""The soak's audit passes a sound pool, and finds each kind of breach when its evidence is tampered with.

The pool here has no faults: a test must not depend on chance. `make soak` has them.
"""

import math
import shutil
from copy import deepcopy

import pytest

from roostd.lang.eventlog import Event
from tests.soak import audit, growth
from tests.soak.run import Plan, soak


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    plan = Plan(minutes=0.02, seed=1, jobs=100, lease=300, gap=math.inf, longest_job=1)
    return soak(plan, tmp_path_factory.mktemp("soak"), print)


@pytest.fixture
def evidence(findings, tmp_path):
    """A copy of that of a user who had a job's files transferred."""
    evidence = deepcopy(next(each for each in findings.evidence if transferred(each)))
    evidence.folder = shutil.copytree(evidence.folder, tmp_path / "copy")
    return evidence


def transferred(evidence):
    batches = {entry["batch"] for entry in evidence.noted("submit") if entry["transfers"]}
    return next((job for job in evidence.completed() if job["SoakBatch"] in batches), None)


def id_of(job):
    return f"{job['ClusterId']}.{job['ProcId']}"


def signature(job, run, time, what="works"):
    return audit.Signature(time, f"{job['SoakBatch']}.{job['ProcId']}", run, "node4", what)


def lose_a_job(evidence, job):
    evidence.history.remove(job)


def double_a_job(evidence, job):
    evidence.history.append(job)


def terminate_twice(evidence, job):
    evidence.events[id_of(job)].append(Event.TERMINATE)


def never_terminate(evidence, job):
    evidence.events[id_of(job)].pop()


def ignore_a_removal(evidence, job):
    evidence.diary.append({"what": "removed", "job": id_of(job)})


def overwrite_a_result(evidence, job):
    path = evidence.folder / job["SoakBatch"] / f"result.{job['ProcId']}"
    path.write_text(path.read_text().replace(f" {job['NumShadowStarts']} ", " 0 "))


def count_an_unfinished_run(evidence, job):
    evidence.trail = [each for each in evidence.trail if each.what != "ended"]


def let_an_old_run_go_on(evidence, job):
    evidence.trail.append(signature(job, 0, job["CompletionDate"]))


def leave_a_process(evidence, job):
    evidence.trail.append(signature(job, job["NumShadowStarts"], job["CompletionDate"] + 2, "strays"))


@pytest.mark.slow
def test_a_sound_pool_passes(findings):
    assert sum(len(each.history) for each in findings.evidence) >= 100
    assert {life.daemon for life in findings.lives} == {
        "master",
        "collector",
        "negotiator",
        "schedd",
        "startd",
    }
    assert not any(findings.breaches.values()), findings.breaches


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tamper", "check"),
    [
        (lose_a_job, audit.lost_submits),
        (double_a_job, audit.lost_submits),
        (terminate_twice, audit.wrong_endings),
        (never_terminate, audit.wrong_endings),
        (ignore_a_removal, audit.wrong_endings),
        (overwrite_a_result, audit.stale_results),
        (count_an_unfinished_run, audit.stale_results),
        (let_an_old_run_go_on, audit.double_runs),
        (leave_a_process, audit.survivors),
    ],
)
def test_each_kind_of_breach_is_found(evidence, tamper, check):
    assert check in audit.CHECKS.values() and not list(check(evidence))
    tamper(evidence, transferred(evidence))
    assert list(check(evidence))


@pytest.mark.slow
def test_an_old_run_is_excused_only_on_its_frozen_host_and_just_after_the_thaw(evidence):
    job = transferred(evidence)
    evidence.trail.append(signature(job, 0, 1000))
    for host, thawed, breaches in [("node4", 999, 0), ("node4", 997, 1), ("node3", 999, 1)]:
        evidence.freezes = [audit.Freeze(host, 900, thawed)]
        assert len(list(audit.double_runs(evidence))) == breaches


@pytest.mark.parametrize(
    ("kib", "files", "leaks"),
    [
        (
            lambda n: 9000 + 100 * min(n, 50),
            lambda n: 12 + 20 * (n % 7 == 0),
            0,
        ),  # it warms up, and has bursts
        (lambda n: 9000 + 15 * n, lambda n: 12, 1),
        (lambda n: 9000, lambda n: 12 + n // 20, 1),
    ],
)
def test_steady_growth_is_a_leak_and_warming_up_is_not(kib, files, leaks):
    life = growth.Life("node2", "schedd", [growth.Reading(2 * n, kib(n), files(n)) for n in range(240)])
    assert len(list(growth.leaks([life]))) == leaks
