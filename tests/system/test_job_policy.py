"""Retries, holds, limits, signals and mail."""

import sys

import pytest

from roostd.jobs import Action, HoldCode, JobId, JobStatus
from roostd.query import Table
from tests.support.mail import smtp_server
from tests.support.pools import FIRST, FOREVER, act, eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow

EXIT_WITH_TRIES_LEFT_OF_3 = "echo >> tries; exit $((3 - $(wc -l < tries)))"


@pytest.fixture(autouse=True)
def quick_checks(lab):
    lab.configure(PERIODIC_EXPR_INTERVAL=0.1)


@pytest.mark.parametrize(
    ("commands", "runs", "exit_code"),
    [
        ("max_retries = 5", 3, 0),
        ("max_retries = 1", 2, 1),
        ("max_retries = 5\nretry_until = 1", 2, 1),
        ("max_retries = 5\nsuccess_exit_code = 2", 1, 2),
        ("on_exit_remove = ExitCode == 1", 2, 1),
    ],
)
async def test_a_job_runs_again_as_its_rules_say(lab, pool, commands, runs, exit_code):
    job = await lab.run(pool, EXIT_WITH_TRIES_LEFT_OF_3, commands)
    assert (job["NumJobStarts"], job["ExitCode"]) == (runs, exit_code)
    assert lab.event_codes() == [0, *[1, 4] * (runs - 1), 1, 5]


async def test_on_exit_hold_holds_with_its_reason_and_periodic_release_tries_again(lab, pool):
    commands = """
        on_exit_hold = ExitCode != 0
        on_exit_hold_reason = strcat("exit ", ExitCode)
        on_exit_hold_subcode = ExitCode
        periodic_release = HoldReasonSubCode == 2
    """
    await lab.submit(pool, EXIT_WITH_TRIES_LEFT_OF_3, commands)
    (job,) = await rows_when(pool, "HoldReasonSubCode == 1")
    assert (job["HoldReason"], job["HoldReasonCode"]) == ("exit 1", HoldCode.JOB_POLICY)
    assert lab.event_codes() == [0, 1, 12, 13, 1, 12]


@pytest.mark.parametrize(
    ("commands", "code", "words"),
    [
        ("periodic_hold = RemoteWallClockTime > 0.2", HoldCode.JOB_POLICY, "RemoteWallClockTime > 0.2"),
        ("allowed_execute_duration = 1", HoldCode.EXECUTE_DURATION, "allowed_execute_duration of 1 s"),
        ("allowed_job_duration = 1", HoldCode.JOB_DURATION, "allowed_job_duration of 1 s"),
    ],
)
async def test_a_running_job_is_held_by_its_own_limit(lab, pool, commands, code, words):
    job = await lab.run(pool, FOREVER, commands)
    assert job["HoldReasonCode"] == code
    assert words in job["HoldReason"]
    await rows_when(pool, 'SlotType == "Dynamic"', 0, Table.SLOTS)


async def test_periodic_remove_takes_running_and_waiting_jobs(lab, pool):
    await lab.submit(pool, FOREVER, "periodic_remove = NumJobStarts > 0")
    await lab.submit(pool, FOREVER, "requirements = false\nperiodic_remove = time() - QDate > 0")
    assert (await settled(pool, "1", "2")).removed == 2
    assert (lab.event_codes("1.0"), lab.event_codes("2.0")) == ([0, 1, 4, 9], [0, 9])


async def test_concurrency_limits_cap_what_runs_at_once(lab, pool):
    lab.configure(NUM_CPUS=6, MATLAB_LIMIT=3)
    await lab.submit(
        pool, lab.until(), "concurrency_limits = $(uses)", "queue uses in matlab:2 MatLab matlab"
    )
    await rows_when(pool, "JobStatus == 2", 2)
    await lab.run(pool, "true")  # by its end the negotiator has had its chance to overshoot
    assert [job["JobStatus"] for job in await rows(pool)] == [2, 2, 1]
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 3


async def test_max_idle_lets_jobs_in_as_others_start(lab, pool):
    await lab.submit(pool, lab.until(), "max_idle = 3", "queue 20")
    await rows_when(pool, "JobStatus == 2", 2)
    assert (await pool.summary()).jobs == {"Running": 2, "Idle": 3, "Unexpanded": 15}
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 20


async def test_the_queue_runs_no_more_than_max_jobs_running(lab, pool):
    lab.configure(NUM_CPUS=4, MAX_JOBS_RUNNING=1)
    script = "mkdir lock || exit 1; sleep 0.05; rmdir lock"
    await lab.submit(pool, script, "request_memory = 100 + $(Process) % 2", "queue 6")
    assert (await settled(pool, "1")).succeeded == 6


@pytest.mark.parametrize(
    ("action", "heard"), [(Action.VACATE, "USR1"), (Action.HOLD, "USR1"), (Action.REMOVE, "USR2")]
)
async def test_a_job_is_stopped_with_the_signal_that_it_chose(lab, pool, action, heard):
    traps = "".join(f"trap 'echo {name} >> heard; exit' {name}; " for name in ("USR1", "USR2", "TERM"))
    await lab.submit(
        pool, f"{traps}echo up; while :; do sleep 0.02; done", "kill_sig = SIGUSR1\nremove_kill_sig = 12"
    )
    await eventually(lambda: lab.read("out.0"))
    await act(pool, action, "1")
    assert await eventually(lambda: lab.read("heard")) == f"{heard}\n"


async def test_a_job_that_ignores_its_signal_is_killed_after_its_time(lab, pool):
    lab.configure(JOB_STOP_GRACE=1000)
    await lab.submit(pool, f"trap '' TERM; echo up; {FOREVER}", "job_max_vacate_time = 1")
    await eventually(lambda: lab.read("out.0"))
    await act(pool, Action.REMOVE, "1")
    assert (await settled(pool, "1")).removed == 1


def hog(megabytes):
    return f"exec {sys.executable} -c \"import time; held = b'x' * ({megabytes} << 20); time.sleep(1000)\""


async def test_a_job_over_the_memory_that_it_asked_for_is_held_with_both_figures(lab, pool):
    job = await lab.run(pool, hog(90), "request_memory = 50")
    assert job["HoldReasonCode"] == HoldCode.OUT_OF_MEMORY
    assert job["HoldReason"] == f"The job asked for 50 MB of memory, and used {job['MemoryUsage']} MB."


async def test_a_job_that_asked_for_no_memory_is_stopped_only_when_the_machine_runs_short(lab, pool):
    lab.configure(JOB_DEFAULT_REQUESTMEMORY=20)
    await lab.submit(pool, hog(90))
    await rows_when(pool, "MemoryUsage >= 90 && JobStatus == 2")
    await pool.configure("MEMORY", "60")
    (job,) = await rows_when(pool, "JobStatus == 5")
    assert "ran short of memory" in job["HoldReason"]
    assert "default of 20 MB" in job["HoldReason"]


async def test_notification_mails_whom_it_names_about_what_it_asks(lab, pool):
    with smtp_server() as mailbox:
        lab.configure(SMTP_SERVER=mailbox.address, EMAIL_DOMAIN="lab.example", MAIL_FROM="pool@lab.example")
        commands = "notification = $(when)\narguments = $(code)\nnotify_user = $(when), all@home.example"
        cases = "Never, 1\nError, 0\nError, 1\nComplete, 0\nAlways, 0"
        await lab.run(pool, "exit $1", commands, f"queue when, code from (\n{cases}\n)")
        await lab.personal().down()  # which waits for the post
    assert sorted((letter["Subject"], letter.recipients) for letter in mailbox.letters) == [
        ("[Roost] Job 1.2 exited with code 1", ["Error@lab.example", "all@home.example"]),
        ("[Roost] Job 1.3 exited with code 0", ["Complete@lab.example", "all@home.example"]),
        ("[Roost] Job 1.4 exited with code 0", ["Always@lab.example", "all@home.example"]),
    ]
    assert str(lab.folder / "job0.sh") in mailbox.letters[0].get_content()


async def test_a_users_text_cannot_add_a_mail_header_and_a_bad_address_stops_no_other_mail(lab, pool):
    with smtp_server() as mailbox:
        lab.configure(SMTP_SERVER=mailbox.address, EMAIL_DOMAIN="lab.example")
        await lab.run(pool, "true", 'notification = Always\n+NotifyUser = "me\\nBcc: other@lab.example"')
        await lab.run(pool, "true", 'notification = Always\nnotify_user = me\n+JobBatchName = "a\\nBcc: b"')
        await lab.personal().down()
    assert [(letter.recipients, letter["Bcc"]) for letter in mailbox.letters] == [(["me@lab.example"], None)]
    assert (await lab.personal().up(), (await pool.job(JobId(1, 0)))["JobStatus"]) == (
        True,
        JobStatus.COMPLETED,
    )


async def test_suspend_and_continue_are_logged_and_the_job_carries_on(lab, pool):
    await lab.submit(pool, lab.until())
    await rows_when(pool, "NumJobStarts == 1")
    await act(pool, Action.SUSPEND, "1")
    assert (await pool.job(FIRST))["JobStatus"] == JobStatus.SUSPENDED
    lab.tell()
    await act(pool, Action.CONTINUE, "1")
    assert (await settled(pool, "1")).succeeded == 1
    assert lab.event_codes() == [0, 1, 10, 11, 5]
