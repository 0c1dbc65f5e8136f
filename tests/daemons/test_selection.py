"""Filtering and sorting take short cuts. Each must answer as evaluating in every job's whole ad would."""

import pytest

from roostd.lang.classad import Expr, attribute, evaluate, is_true, parse
from roostd.query import Query
from roostd.schedd.jobs import HELD, IDLE, RUNNING, Cluster, Job
from roostd.schedd.selection import Selection, sort_values
from tests.support.cores import result_of

SHARED = {"Owner": "mia", "ScheddName": "ash", "QDate": 1, "Size": 5, "Twice": Expr("2 * Size"), "Limit": 10}
ODD = [3, 7.5, "Seven", True, None, Expr("Limit + ProcId"), [1, 2]]


@pytest.fixture
def cluster():
    cluster = Cluster(12, dict(SHARED))
    for proc in range(30):
        own = {"Seed": proc * 7 % 11, "Odd": ODD[proc % 7], "Mixed": ODD[proc % 5]}
        own |= {"Size": proc} if proc % 2 else {}
        own |= {"Cased" if proc % 3 else "CASED": proc}
        cluster.jobs[proc] = Job(cluster, proc, (IDLE, RUNNING, HELD)[proc % 3], own)
    return cluster


@pytest.mark.parametrize(
    "constraint",
    [
        *("Seed > 5", "seed >= 5.5", "5 < Seed", "Seed", "Seed % 2 == 1", "MY.Seed != 3", "Seed > -1"),
        *("Size == 5", "Twice > 20", "ProcId < 4", "Seed > Size", "cased > 20", "Absent =?= undefined"),
        *("Mixed > 2", 'Mixed == "seven"', "Mixed =?= true", "Mixed =!= undefined", "Odd > 5"),
        *("JobStatus == 5", "HoldReasonCode == 15", 'GlobalJobId == "ash#12.3#1"', "Limit < 3", "7", "false"),
        *("Seed > 2 && (JobStatus == 2 && Limit)", "Seed > 8 || JobStatus == 1", "Mixed && Seed < 6"),
    ],
)
def test_a_constraint_passes_the_jobs_in_whose_ads_it_holds(cluster, constraint):
    expected = [job for job in cluster.jobs.values() if is_true(evaluate(parse(constraint), job.ad()))]
    assert result_of(Selection(Query(constraint=constraint), "ash").in_queue(cluster)) == expected


@pytest.mark.parametrize(
    "name", ["Seed", "seed", "Size", "Twice", "Odd", "Mixed", "Cased", "ProcId", "JobStatus", "HoldReason"]
)
def test_jobs_are_sorted_by_the_values_in_their_ads(cluster, name):
    jobs = list(cluster.jobs.values())
    assert result_of(sort_values(name, cluster, jobs)) == [attribute(job.ad(), name) for job in jobs]
