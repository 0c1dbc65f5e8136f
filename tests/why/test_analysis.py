"""The analysis alone, on plain ads."""

import pytest

from roost.why.diagnosis import explanation_of
from roost.why.ended import stderr_tail
from roost.why.machines import machines_of
from roost.why.snapshot import Snapshot
from roostd.jobs import HoldCode, JobStatus
from roostd.lang.classad import Expr

GB = 1024
DESKTOP = Expr("KeyboardIdle > 900 && LoadAvg - CondorLoadAvg <= 0.3")


def machine(name, cpus=2, memory=16 * GB, users=(), limits="", **others):
    """Its partitionable slot, and a one-core dynamic slot for each of `users`."""
    slot = {"Machine": name, "SlotType": "Partitionable", "State": "Unclaimed", "OpSys": "LINUX"}
    slot |= {"Cpus": cpus - len(users), "TotalCpus": cpus, "Memory": memory, "TotalMemory": memory}
    slot |= {"KeyboardIdle": 5000, "LoadAvg": 0.0, "CondorLoadAvg": 0.0, "ClockDay": 2, "ClockMin": 600}
    slot |= {"Start": True, "Requirements": Expr("Start"), **others}
    claim = {"Machine": name, "SlotType": "Dynamic", "Cpus": 1, "ConcurrencyLimits": limits}
    return [slot, *(claim | {"RemoteOwner": user} for user in users)]


def job(**attributes):
    return {"ClusterId": 7, "ProcId": 0, "Owner": "mia", "JobStatus": JobStatus.IDLE, **attributes}


def held(code, **attributes):
    return job(JobStatus=JobStatus.HELD, HoldReasonCode=code, **attributes)


def finished(**attributes):
    return job(JobStatus=JobStatus.COMPLETED, ExitBySignal=False, Err="job.err") | attributes


def why(ad, *machines, waiting=(), settings=None, stderr=()):
    slots = [slot for slots in machines for slot in slots]
    return explanation_of(ad, Snapshot(machines_of(slots), waiting, settings or {}), stderr)


def text(explanation):
    return "\n".join([explanation.headline, *explanation.details])


def test_an_empty_pool():
    assert why(job()).headline == "Job 7.0 is waiting: no machine is in the pool."


@pytest.mark.parametrize(
    ("asked", "miss"),
    [
        ({"RequestMemory": 2 * GB * GB}, "needs 2 TB of memory; the largest machine has 16 GB"),
        ({"RequestMemory": 16 * GB + 1}, "needs 16 GB of memory; the largest machine has a little less"),
        ({"RequestCpus": 64}, "needs 64 cores; the largest machine has 8 cores"),
        ({"RequestGPUs": 1}, "needs 1 GPU; no machine has any"),
        ({"RequestDisk": "lots"}, 'request_disk = "lots" is not a number of zero or more'),
        (
            {"RequestCpus": 8, "RequestMemory": 8 * GB},
            "needs 8 GB of memory; the largest machine that meets its other needs has 4 GB",
        ),
    ],
)
def test_a_request_that_no_machine_meets_gets_the_nearest_miss(asked, miss):
    found = why(job(**asked), machine("a", users=["raj"]), machine("b", cpus=8, memory=4 * GB))
    assert found.headline == f"Job 7.0 is waiting: no machine fits: {miss}."


@pytest.mark.parametrize(
    ("requirements", "miss"),
    [
        ('Cpus > 999 || OpSys == "WINDOWS"', 'the machines have OpSys "LINUX"'),
        ('Cpus > 0 && OpSys == "WINDOWS"', 'requires OpSys == "WINDOWS"; the machines have OpSys "LINUX"'),
        ("TARGET.Memory >= 100000", "the most that any machine has is 16 GB"),
        ("100000 <= Memory", "the most that any machine has is 16 GB"),
        ("Cpus < 2", "the least that any machine has is 2 cores"),
        ("HasMatlab", "no machine has HasMatlab"),
        ("Memroy > 1", "did you mean Memory?"),
        ("OpSys == LINUX", 'text needs quotes: "LINUX"'),
        ('Memory > "4GB"', "text compared with a number"),
        ("ProcId > 3", "not true of this job"),
        ("false", "requires false"),
        ("Wanted && Cpus > 0", "requires Cpus > 50"),
    ],
)
def test_a_requirement_that_no_machine_meets_is_named(requirements, miss):
    ad = job(Requirements=Expr(requirements), Wanted=Expr("Cpus > 1 && Cpus > 50"))
    assert miss in why(ad, machine("a"), machine("b", cpus=8, memory=4 * GB)).headline


def test_each_clause_has_its_count_of_machines():
    ad = job(RequestMemory=8 * GB, Requirements=Expr('(Machine != "a") && (Cpus > 1 || Fast)'))
    machines = machine("a"), machine("b", memory=GB), machine("c", users=["mia"] * 2), machine("d", cpus=1)
    assert [tuple(clause) for clause in why(ad, *machines).clauses] == [
        ("is in the pool", 4, 4),
        ("has 1 core (request_cpus)", 4, 4),
        ("has 8 GB of memory (request_memory)", 3, 3),
        ('meets Machine != "a"', 3, 2),
        ("meets Cpus > 1 || Fast", 3, 1),
        ("has a policy that allows the job", 4, 1),
        ("is lent by its owner now", 4, 1),
        ("has room for the job now", 2, 0),
    ]


@pytest.mark.parametrize(
    "kept",
    [
        {"Start": DESKTOP, "KeyboardIdle": 3, "State": "Owner"},
        {"Start": DESKTOP, "LoadAvg": 2.0},
        {"Start": False, "State": "Owner"},
        {"Start": Expr('ClockMin < 480 || TARGET.Owner == "raj"')},
    ],
)
def test_owners_are_present(kept):
    found = why(job(RequestCpus=2), machine("a", **kept), machine("small", cpus=1))
    assert "owners are present: the one machine that fits" in found.headline


def test_a_policy_against_this_job_is_not_an_owner_at_the_keyboard():
    picky = machine("a", Start=Expr(f'{DESKTOP} && TARGET.Group =?= "optics"'), KeyboardIdle=3)
    headline = why(job(), picky).headline
    assert "no machine fits" in headline
    assert 'TARGET.Group =?= "optics"' in headline


def test_machines_are_busy_with_the_users_own_jobs():
    found = why(job(), machine("a", users=["mia"] * 2), machine("b", Start=False, State="Owner"))
    assert "machines are busy: 1 of the 2 machines that fit is full" in found.headline
    assert found.details[-2:] == ["Busy: a.", "Kept for the owner: b."]


def test_others_hold_the_machines():
    found = why(job(), machine("a", users=["raj@lab", "raj@lab"]))
    assert "others are ahead" in found.headline
    assert "    raj has priority 0.50 and holds 2 cores" in found.details
    assert "mia is next" in text(found)


def test_a_waiting_user_who_holds_less_is_ahead_only_for_machines_that_suit_them():
    full = machine("a", users=["mia"] * 2)
    assert "others are ahead in fair share: raj" in why(job(), full, waiting=[job(Owner="raj")]).headline
    assert "machines are busy" in why(job(), full, waiting=[job(Owner="raj", RequestCpus=9)]).headline


def test_a_draining_machine():
    assert "the one machine that fits is draining" in why(job(), machine("a", State="Drained")).headline


def test_a_static_slot_is_no_larger_than_itself():
    slots = [slot | {"SlotType": "Static", "Cpus": 1} for slot in machine("a") * 2]
    assert "the largest machine has 1 core" in why(job(RequestCpus=2), slots).headline
    claimed = [slot | {"State": "Claimed", "RemoteOwner": "mia@lab"} for slot in slots]
    assert "machines are busy" in why(job(), claimed).headline


@pytest.mark.parametrize(
    ("limits", "settings", "reason"),
    [
        ("matlab", {"MATLAB_LIMIT": "2"}, "concurrency limit matlab: 2 of 2 in use"),
        ("db, MatLab", {"CONCURRENCY_LIMIT_DEFAULT": "2"}, "concurrency limit matlab: 2 of 2 in use"),
        ("db:3", {"db_limit": "2"}, "concurrency limit db is 2, and it needs 3"),
        ("matlab", {"MATLAB_LIMIT": "3"}, "about to start: 1 machine can take it"),
        ("", {"MAX_JOBS_RUNNING": "1"}, "the queue runs at most 1 job at once"),
    ],
)
def test_a_limit_keeps_a_job_from_a_free_machine(limits, settings, reason):
    found = why(
        job(ConcurrencyLimits=limits), machine("a", users=["raj"], limits="matlab:2"), settings=settings
    )
    assert found.headline == f"Job 7.0 is waiting: {reason}."


def test_a_job_kept_out_of_the_queue():
    found = why(job(JobStatus=JobStatus.UNEXPANDED, JobMaterializeMaxIdle=5))
    assert "max_idle" in found.headline
    assert "only 5 jobs" in text(found)


def test_a_retry_says_how_the_last_run_ended():
    ad = job(NumJobStarts=2, NumJobCompletions=2, JobMaxRetries=3, ExitCode=1)
    found = why(ad, machine("a"), stderr=["no licence"])
    assert "retry 2 of 3 after exit code 1; about to start" in found.headline
    assert "    no licence" in found.details


def test_an_evicted_job_says_from_where():
    found = why(job(NumJobStarts=1, VacateReason="owner returned", LastRemoteHost="slot1_1@a"), machine("a"))
    assert "evicted; " in found.headline
    assert "evicted from a (owner returned)" in text(found)


@pytest.mark.parametrize("code", HoldCode)
def test_every_hold_has_words_of_its_own_and_a_way_on(code):
    found = why(held(code, AllowedJobDuration=60, AllowedExecuteDuration=60))
    assert found.headline != why(held(999)).headline
    assert found.remedy or "roost release 7.0" in text(found)


def test_a_hold_with_an_unknown_code_gives_the_pools_words():
    assert why(held(999, HoldReason="Proxy expired.")).headline == "Job 7.0 is held: Proxy expired."


@pytest.mark.parametrize(
    ("asked", "peak", "largest", "raised"),
    [
        (100, 130, 16 * GB, 256),
        (2 * GB, 2200, 16 * GB, 4 * GB),
        (GB, 5000, 16 * GB, 8 * GB),
        (GB, 1100, 1500, 1500),
    ],
)
def test_over_memory_offers_a_request_above_the_peak_that_a_machine_can_meet(asked, peak, largest, raised):
    found = why(held(34, RequestMemory=asked, MemoryUsage=peak), machine("a", memory=largest))
    assert found.remedy.changes == {"RequestMemory": str(raised)}


def test_over_memory_gives_both_figures():
    found = why(held(34, RequestMemory=2 * GB, MemoryUsage=2560))
    assert "asked for 2 GB, used 2.5 GB" in found.headline
    assert found.remedy.label == "raise request_memory to 4 GB and release"


def test_no_remedy_is_offered_that_no_machine_could_meet():
    found = why(held(34, RequestMemory=GB, MemoryUsage=1100), machine("a", memory=GB))
    assert found.remedy is None
    assert "The largest machine has 1 GB" in text(found)


@pytest.mark.parametrize("status", [JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD])
def test_a_default_request_is_stated(status):
    ad = held(34, RequestMemory=128, RequestMemoryIsDefault=True, MemoryUsage=900) | {"JobStatus": status}
    assert "default of 128 MB" in text(why(ad, machine("a")))


def test_a_time_limit_can_be_doubled():
    found = why(held(47, AllowedExecuteDuration=3600))
    assert "allowed_execute_duration of 1h 00m" in found.headline
    assert found.remedy.changes == {"AllowedExecuteDuration": "7200"}


@pytest.mark.parametrize("ad", [finished(), held(12)], ids=["completed", "held"])
def test_a_failure_gives_the_exit_code_and_stderr_before_the_missing_output(ad):
    said = text(why(ad | {"ExitCode": 3, "MissingOutput": "result.csv"}, stderr=["KeyError: 'x'"]))
    assert said.index("exit code 3") < said.index("KeyError") < said.index("result.csv")


def test_a_signal_is_named_and_explained():
    found = why(finished(ExitBySignal=True, ExitSignal=11, Err="/dev/null"))
    assert found.headline == "Job 7.0 failed: signal 11 (SIGSEGV)."
    assert "error = FILE" in text(found)
    assert "crashed" in text(found)


def test_a_job_that_ended_well():
    assert why(finished(ExitCode=2, JobSuccessExitCode=2)).headline == "Job 7.0 has finished."
    assert "did not make a and b" in why(finished(ExitCode=0, MissingOutput="a, b")).headline


def test_removed_suspended_and_running_jobs():
    assert why(job(JobStatus=3, RemoveReason="too old")).headline == "Job 7.0 was removed: too old."
    by_hand = job(JobStatus=3, RemoveReason="via condor_rm (by user raj)")
    assert why(by_hand).headline == "Job 7.0 was removed by raj."
    assert "roost continue 7.0" in text(why(job(JobStatus=7)))
    assert why(job(JobStatus=2, RemoteHost="slot1_1@a")).headline == "Job 7.0 is running on a."


def test_the_end_of_stderr_is_what_a_terminal_would_show():
    data = b"ken line\n\x1b[31mred\x1b[0m\r\n10%\r99%\n\x1b]0;title\x07\n\n"
    assert stderr_tail(data, whole=False) == ["red", "99%", r"\x1b]0;title\x07"]
    assert stderr_tail(b"\n".join(b"%d" % n for n in range(99)), whole=True) == list(map(str, range(89, 99)))


@pytest.mark.parametrize("status", JobStatus)
@pytest.mark.parametrize("odd", ["\x1b[2J\n" * 500, float("nan"), -(2**63), [1], Expr("1 +"), None])
def test_whatever_a_user_puts_in_an_ad_is_printable(status, odd):
    names = "Owner RequestMemory Requirements HoldReason RemoveReason MemoryUsage MissingOutput ExitCode Err"
    for name in (
        *names.split(),
        "ConcurrencyLimits",
        "ExitSignal",
        "NumJobCompletions",
        "JobMaterializeLimit",
    ):
        for code in (3, 34):
            found = why(
                held(code, ExitCode=1) | {"JobStatus": status, name: odd}, machine("a", users=["raj"] * 2)
            )
            assert "".join(
                [found.headline, *found.details, *(each.text for each in found.clauses)]
            ).isprintable()
