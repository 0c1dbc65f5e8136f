"""The submit filter, as real programs that a real schedd runs."""

import asyncio
import json
import sys

import pytest

import roost
from roost.folders import bundled
from roostd.errors import RoostError
from roostd.jobs import Action, JobId
from roostd.lang.classad import Expr
from roostd.query import Query, Table
from tests.support.pools import SPRAWL, eventually, is_gone, rows

pytestmark = pytest.mark.slow

SAMPLE = f"{sys.executable} {bundled('sample_pool') / 'filters' / 'limits.py'}"
HELD = "executable = /bin/true\nhold = true\n"
DAY = 86400


@pytest.fixture
def filter_is(lab):
    """Sets what the filter does, in sh. It runs in the lab's folder, with its input in `asked`."""

    def write(script):
        return lab.write("a filter", f"#!/bin/sh\ncd '{lab.folder}'; cat >asked\n{script}\n")

    lab.configure(SUBMIT_FILTER=write("exit 0"))
    return write


def changing(changes):
    return f"echo '{json.dumps(changes)}'; exit 1"


async def test_a_filter_sees_what_would_be_stored_and_its_changes_are(lab, pool, filter_is):
    filter_is("echo Welcome. >&2")
    sweep = lab.describe(f"{HELD}+Tree = $(n) + 1\n+Size = $(n)\n+Note = 1\nqueue n in (4 5)")
    assert await pool.submit(sweep) == (1, 2, ("The submit filter says: Welcome.",))
    asked = json.loads(lab.read("asked"))
    assert (asked["version"], asked["action"], asked["user"]) == (1, "submit", asked["shared"]["Owner"])
    assert asked["jobs"] == [{"Tree": f"/Expr({n} + 1)/", "Size": n} for n in (4, 5)]
    assert asked["shared"]["RequestMemoryIsDefault"] and asked["shared"]["ClusterId"] == 1

    for_all = {"size": 9, "Note": None, "requestmemory": 64, "Rank": "/Expr(Mips * 2)/"}
    filter_is(changing({"set": for_all, "jobs": {"1": {"JobPrio": 3}}}))
    assert "It changed JobPrio, Note, Rank, RequestMemory" in (await pool.submit(sweep)).notes[0]
    names = ("Size", "Note", "RequestMemory", "RequestMemoryIsDefault", "Rank", "JobPrio", "JobStatus")
    found = await rows(pool, names=("2",), attrs=names)
    assert [{name.lower(): value for name, value in job.items()} for job in found] == [
        {"size": 9, "requestmemory": 64, "rank": Expr("Mips * 2"), "jobprio": prio, "jobstatus": 5}
        for prio in (0, 3)
    ]


async def test_a_filter_that_says_no_or_breaks_lets_nothing_be_stored(lab, pool, filter_is):
    python = f"exec {sys.executable} -c"
    failures = {
        "printf '\\033[31mNo.\\nAsk Ana.' >&2; exit 2": "rejected this submit: \\x1b[31mNo.\nAsk Ana.",
        "echo No.; exit 9": "rejected this submit: No.",
        "exit 3": "exited with status 3",
        "kill -SEGV $$": "killed by signal 11",
        f"{python} 'print({{}}); 1 / 0'": "crashed. Its last words: ZeroDivisionError",
        "echo Over quota. >&2; exit 1": "printed none. Its last words: Over quota.",
        "echo fine": "exited 0 but wrote to stdout",
        "echo '{fine'; exit 1": "not JSON",
        "exec yes >&2": "printed more than 1 MB",
        changing([]): 'only "set" and "jobs"',
        changing({"set": {"Owner": "root"}}): "Owner is set by the pool",
        changing({"set": {"RequestCpus": "two"}}): "must be a number",
        changing({"set": {"Rank": "/Expr(1 +)/"}}): "cannot be made",
        changing({"jobs": {"1": {}}}): "from 0 to 0",
    }
    job = lab.describe(f"{HELD}log = events.log\nqueue")
    for script, words in failures.items():
        path = filter_is(script)
        with pytest.raises(RoostError) as refusal:
            await pool.submit(job)
        assert words in str(refusal.value)
    path.write_text("#!/bin/sh\r\nexit 0\r\n")
    with pytest.raises(RoostError, match="its line ends"):
        await pool.submit(job)
    path.unlink()
    with pytest.raises(RoostError, match="could not be started: No such file"):
        await pool.submit(job)
    assert (await rows(pool), await rows(pool, Table.HISTORY), lab.read("events.log")) == ([], [], "")


async def test_a_filter_that_hangs_holds_up_nobody_else_and_is_killed_with_all_it_started(
    lab, pool, filter_is
):
    lab.configure(SUBMIT_FILTER_TIMEOUT=1000)
    filter_is(f"grep -q Hang asked || exit 0\n{SPRAWL}\necho $$ >>pids; exec sleep 1000")
    hanging = lab.describe(f"{HELD}+Hang = true\nqueue")
    stuck = asyncio.create_task(pool.submit(hanging))
    await eventually(lambda: len(lab.read("pids").split()) == 4)
    assert (await pool.submit(lab.describe(f"{HELD}queue"))).jobs == len(await rows(pool)) == 1
    stuck.cancel()
    await eventually(lambda: all(map(is_gone, map(int, lab.read("pids").split()))))


async def test_a_filter_that_does_not_answer_in_time_refuses_the_submit(lab, pool, filter_is):
    lab.configure(SUBMIT_FILTER_TIMEOUT=0.3)
    filter_is("exec sleep 1000")
    with pytest.raises(RoostError, match=r"no answer in 0\.3 s"):
        await pool.submit(lab.describe(f"{HELD}queue"))
    await eventually(lambda: not lab.daemons()["schedd"][0].children())
    assert await rows(pool) == []


async def test_edits_and_resubmits_go_before_the_filter_too(lab, pool, filter_is):
    await pool.submit(lab.describe(f"{HELD}request_memory = 20GB\nqueue"))
    await pool.submit(lab.describe(f"{HELD}queue 2"))
    filter_is(f"exec {SAMPLE} <asked")
    with pytest.raises(RoostError, match="rejected this resubmit: Memory must be"):
        await pool.act(Action.RESUBMIT, Query(("1",)))
    for memory in ("99999", "2 * 50000"):
        with pytest.raises(RoostError, match="rejected this edit: Memory must be"):
            await pool.edit(Query(("2",)), {"requestmemory": memory})

    capped = await pool.edit(Query(("2.1",)), {"AllowedExecuteDuration": str(9 * DAY)})
    assert capped.done == 1 and "at most 24 hours" in capped.problems[0]
    assert await pool.edit(Query(("1",)), {"RequestMemory": "100"}) == (1, 0, [], [])
    copied = await pool.act(Action.RESUBMIT, Query(("2.0",)))
    assert copied.clusters == [3] and "at most 24 hours" in copied.problems[0]
    jobs = await rows(pool)
    assert [job.get("AllowedExecuteDuration") for job in jobs] == [DAY, None, DAY, DAY]
    assert max(job["RequestMemory"] for job in jobs) < 16 * 1024


async def test_a_sweep_of_many_batches_is_one_question_and_is_stored_whole(lab, pool):
    lab.configure(SUBMIT_FILTER=SAMPLE)
    sweep = lab.describe(
        f"{HELD}allowed_execute_duration = $INT(Seconds)\nSeconds = $(Process) * 10\nqueue 9000"
    )
    done = await pool.submit(sweep)
    assert (done.jobs, len(done.notes)) == (9000, 1)
    limits = [(await pool.job(JobId(done.cluster, n)))["AllowedExecuteDuration"] for n in (0, 4500, 8999)]
    assert limits == [DAY, 45000, DAY]


def test_the_filters_words_reach_the_command_line_and_python(lab):
    lab.configure(SUBMIT_FILTER=SAMPLE)
    changed = lab.roost("run", "--json", "--", "true")
    assert json.loads(changed.stdout) == {"cluster": 1, "count": 1} and "at most 24 hours" in changed.stderr
    lab.write("big.pbs", "#PBS -l mem=17gb\ntrue")
    rejected = lab.roost("submit", "big.pbs")
    assert (rejected.returncode, rejected.stdout) == (1, "") and "at most 16 GB" in rejected.stderr

    with roost.connect() as pool:
        with pytest.raises(roost.RoostError, match="at most 16 GB"):
            pool.submit(lab.folder / "big.pbs", qsub="-o /dev/null -j oe")
        with pytest.warns(roost.SubmitWarning, match="at most 24 hours"):
            assert pool.submit(lab.folder / "big.pbs", qsub="-l mem=50mb -o /dev/null -j oe") == 2


def test_a_workflow_hears_the_filter_and_the_sample_limits_only_its_nodes(lab, filter_is):
    filter_is(f"echo Welcome. >&2; exec {SAMPLE} <asked")
    lab.write("x.dag", "JOB A {\nexecutable = /bin/true\n}")
    done = lab.roost("dag", "submit", "x.dag", "--wait")
    assert done.returncode == 0 and "The submit filter says: Welcome." in done.stderr
    ended = json.loads(lab.roost("history", "--json").stdout)
    assert {job["ClusterId"]: job.get("AllowedExecuteDuration") for job in ended} == {1: None, 2: DAY}


def test_a_retried_workflow_hears_the_filter_too(lab, filter_is):
    filter_is("echo Welcome. >&2")
    lab.write("x.dag", "JOB A {\nexecutable = /bin/false\n}")
    assert lab.roost("dag", "submit", "x.dag", "--wait").returncode == 1
    again = lab.roost("dag", "retry", "x.dag")
    assert again.returncode == 0 and "The submit filter says: Welcome." in again.stderr
