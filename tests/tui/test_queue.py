import re

import pytest

from roostd.jobs import Action, JobId
from roostd.query import Query, Table
from tests.support.console import open_console, statuses, submit
from tests.support.pools import settled

pytestmark = pytest.mark.slow
HELD = "hold = true"
UNTIL_GO = "while [ ! -e go ]; do sleep 0.05; done"


@pytest.fixture
async def console(pool):
    async with open_console(pool, size=(160, 40)) as console:
        await console.press("2")
        await console.shows("The queue is empty.", "to submit a job")
        yield console


async def test_a_job_is_watched_from_its_first_output_to_its_end(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=3)
    await submit(pool, lab.folder, f"echo step $((20 + 1)); {UNTIL_GO}; echo step $((20 + 2))")
    await console.type(":queue 2.0\n")
    await console.selects("Running")
    await console.shows("step 21")
    lab.write("go", "")
    await console.selects("Completed")
    await console.shows("Job 2.0", "step 22", "exit 0")


async def test_a_batch_opens_into_its_jobs_and_closes_again(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, "batch_name = first", count=3)
    await submit(pool, lab.folder, "true", HELD, "batch_name = second", count=2)
    await console.shows("▸ 1", "0/3", "▸ 2", "0/2", "2 batches")
    await console.press("down", "enter", "up", "enter")
    await console.shows(re.compile(r"▾ 1 .*├ 1\.0.*├ 1\.1.*└ 1\.2.*▾ 2 .*├ 2\.0.*└ 2\.1", re.S))
    await console.press("down", "down")
    await console.selects("1.1")
    await console.press("left")
    await console.selects("▸ 1")


async def test_a_batch_at_the_foot_of_the_screen_opens_into_sight(console, pool, lab):
    await console.pilot.resize_terminal(80, 24)
    for _ in range(12):
        await submit(pool, lab.folder, "true", HELD, count=3)
    await console.shows("12 batches")
    await console.press("G", "enter")
    await console.shows("▌ ▾ 12", "└ 12.2")


async def test_the_cursor_stays_on_its_job_in_a_long_list_as_rows_leave(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=5000)
    await console.type(":queue 1.3000\n")
    await console.selects("1.3000")
    await pool.act(Action.REMOVE, Query(constraint="ProcId < 1000"))
    await console.until(lambda: console.app.view.list.cursor == 2001, "the rows above to leave")
    await console.selects("1.3000")
    await pool.act(Action.REMOVE, Query(names=("1.3000",)))
    await console.shows(re.compile(r"▌[^│\n]*1\.3000 .*Removed"))
    assert len(console.app.view.list.window.rows) < 200


async def test_paging_reaches_every_part_of_a_long_list(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=2000)
    await console.press("b")
    await console.shows("2,000 jobs")
    await console.press("G")
    await console.selects("1.1999")
    await console.press("g", *["pagedown"] * 4)
    await console.selects(f"1.{4 * 35} ")


async def test_removing_marked_rows_asks_with_their_number_and_takes_only_those(console, pool, lab):
    for count in (3, 1, 2):
        await submit(pool, lab.folder, "true", HELD, count=count)
    await console.shows("3 batches")
    await console.press("space", "space", "x")
    await console.shows("Remove 4 jobs?")
    await console.press("n")
    await console.hides("Remove 4 jobs?")
    assert len(await statuses(pool)) == 6
    await console.press("x")
    await console.shows("Remove 4 jobs?")
    await console.press("y")
    await console.shows("Removed 4 jobs.")
    assert list(await statuses(pool)) == ["3.0", "3.1"]


async def test_an_action_on_a_filtered_batch_takes_only_the_jobs_that_pass(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=10)
    await console.shows("1 batch")
    await console.type("/ProcId >= 7\nx")
    await console.shows("Remove 3 jobs?", "matching ProcId >= 7")
    await console.press("y")
    await console.shows("Removed 3 jobs.")
    assert len(await statuses(pool)) == 7


async def test_marking_all_leaves_out_jobs_submitted_while_the_question_is_open(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=300)
    await console.shows("1 batch")
    await console.press("b", "ctrl+a", "x")
    await console.shows("Remove 300 jobs?")
    await submit(pool, lab.folder, "true", HELD)
    await console.press("y")
    await console.shows("Removed 300 jobs.")
    assert await statuses(pool) == {"2.0": "Held"}


async def test_a_job_is_suspended_continued_vacated_held_and_released(console, pool, lab):
    await submit(pool, lab.folder)
    await console.selects("Running")
    await console.press("z")
    await console.selects("Suspended")
    await console.press("Z")
    await console.selects("Running")
    await console.press("v")
    await console.shows("Vacate 1 job?")
    await console.press("enter")
    await console.shows("2 starts")
    await console.press("h")
    await console.shows("Hold 1 job?")
    await console.press("y")
    await console.selects("Held")
    await console.press("r")
    await console.selects("Running")
    await console.press("r")
    await console.shows("Only held jobs can be released.")


async def test_priority_and_attributes_are_edited_with_errors_shown_in_place(console, pool, lab):
    await submit(pool, lab.folder, "true", HELD, count=2)
    await console.selects("Held")
    await console.press("p")
    await console.shows("Priority of 2 jobs")
    await console.type("high\n")
    await console.shows("Write a whole number")
    await console.press("ctrl+u", "7", "enter")
    await console.shows("Edited 2 jobs.")
    await console.press("e")
    await console.shows("Edit which attribute?")
    await console.type("ClusterId")
    await console.shows("set by the pool")
    await console.press("ctrl+u")
    await console.type("Project\n")
    await console.shows("Project of 2 jobs")
    await console.type('"owl"\n')
    await console.hides("Project of 2 jobs")
    job = await pool.job(JobId(1, 1))
    assert (job["JobPrio"], job["Project"]) == (7, "owl")


async def test_a_finished_job_is_resubmitted_and_followed(console, pool, lab):
    await submit(pool, lab.folder, "echo oops $((6 * 7)) >&2; exit 3")
    await console.selects("Failed")
    await console.shows("exit 3", "oops 42")
    await console.press("R")
    await console.shows("Resubmit 1 job?")
    await console.press("y")
    await console.selects("2.0")


async def test_a_waiting_job_says_why_in_its_row_and_in_full(console, pool, lab):
    await submit(pool, lab.folder, "true", "request_memory = 2TB")
    await console.selects("needs 2 TB")
    await console.press("w")
    await console.shows("Why · job 1.0", "A machine that…", "✗ ", "Events")


async def test_one_key_gives_more_memory_to_a_job_that_was_held_for_it(console, pool, lab):
    await submit(
        pool, lab.folder, "x=$(head -c 12000000 /dev/zero | tr '\\0' a); sleep 600", "request_memory = 4"
    )
    await console.shows("raise request_memory")
    await console.press("f")
    await console.shows("Fixed 1 job.")
    assert (await pool.job(JobId(1, 0)))["RequestMemory"] > 4


async def test_the_tabs_show_events_use_and_the_ad(console, pool, lab):
    await submit(pool, lab.folder, "true", "+Answer = 42")
    await console.selects("Completed")
    await console.pilot.resize_terminal(120, 24)
    await console.press("tab", "tab")
    await console.shows(re.compile(r"\d\d:\d\d:\d\d  .*ubmitted"))
    await console.press("tab")
    await console.shows("of CPU · 1 start")
    await console.click(" Ad ")
    await console.shows("Answer 42")


async def test_markup_and_escapes_stay_text_in_rows_titles_questions_and_output(console, pool, lab):
    await submit(pool, lab.folder, r"printf '[b]x[/]\033[2J\033]0;t\007\n'; sleep 600")
    await pool.edit(Query(names=("1",)), {"JobBatchName": '"[/red]\033[1m"'})
    await console.selects(r"[/red]\x1b[1m")
    await console.shows(r"Job 1.0 · [/red]\x1b[1m", r"[b]x[/]\x1b[2J\x1b]0;t\x07")
    await console.press("x")
    await console.shows("Remove 1 job?", r"Job 1.0, [/red]\x1b[1m.")
    await console.press("escape")
    await console.type(":[/x]\n")
    await console.shows("no view called [/x]")
    assert "\x1b" not in console.text()


async def test_a_job_that_has_left_the_queue_is_found_in_the_history(lab):
    lab.configure(BATCH_LINGER=0)
    async with lab.pool() as pool, open_console(pool) as console:
        for cluster in "12":
            await submit(pool, lab.folder, "true")
            await settled(pool, cluster)
        while (await pool.query(Table.BATCHES, Query())).total:
            await console.pilot.pause(0.1)
        await console.type(":queue 1.0\n")
        await console.shows("History · 2 jobs")
        await console.selects("1.0")


async def test_the_jobs_of_a_sweep_show_what_tells_them_apart(console, pool, lab):
    text = "executable = /bin/echo\narguments = --size 9 --seed 4$(Process)\nhold = true\nqueue 2"
    await pool.submit(lab.describe(text))
    await console.selects("▸ 1")
    await console.press("enter")
    await console.shows(re.compile(r"├ 1\.0 +--seed 40 .*\n.*└ 1\.1 +--seed 41 "))


async def test_the_reason_for_waiting_follows_the_machines(console, pool, lab):
    await submit(pool, lab.folder, "true", "request_cpus = 64")
    await console.press("i")
    await console.selects("machine has 2")
    await pool.configure("NUM_CPUS", "3")
    await console.selects("machine has 3")


async def test_a_running_job_shows_its_memory_as_it_grows(console, pool, lab):
    grow = "x=$(head -c 30000000 /dev/zero | tr '\\0' a)"
    await submit(pool, lab.folder, f"{UNTIL_GO}; {grow}; sleep 600", "request_memory = 900")
    await console.selects("Running")
    await console.shows(re.compile(r" \d MB / 900 MB"))
    lab.write("go", "")
    await console.shows(re.compile(r" \d{2,3} MB / 900 MB"))
