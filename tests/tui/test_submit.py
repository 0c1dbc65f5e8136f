import json
import re
import sys
import threading

import pytest
from textual.events import Paste

from roost.folders import bundled
from roost.forms.form import Form
from roost.forms.recent import recall
from roost.forms.shell import join_words
from roostd.query import Query, Table
from tests.support.console import open_console
from tests.support.forms import AWKWARD

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(lab):
    """Holds `show`, which prints its arguments."""
    return lab.write(
        "show", f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n"
    ).parent


@pytest.fixture
def console_at(pool, folder):
    return lambda size=(80, 24), **options: open_console(pool, size, **{"folder": folder} | options)


async def outputs(console, pool, folder, cluster=1):
    """What each job printed, once all have ended."""
    await console.until(lambda: console.app.destination == "queue", "the queue")
    async for _ in pool.progress((str(cluster),)):
        pass
    files = sorted(folder.glob(f"*-{cluster}-*.out"), key=lambda path: int(path.suffixes[0][1:]))
    return [path.read_text() for path in files]


async def batches(pool):
    return (await pool.query(Table.BATCHES, Query())).total


async def test_a_command_and_one_key_in_a_single_burst_lead_to_the_jobs_output(console_at, pool):
    async with console_at() as console:
        await console.press(*":submit", "enter", *"expr 6000 + 42", "ctrl+s", "ctrl+s")
        await console.shows("6042")
        assert console.app.destination == "queue"
        assert await batches(pool) == 1
        await console.press(*":submit", "enter", *"expr 7000 + 42", "ctrl+s")
        await console.shows("7042")


async def test_the_job_gets_exactly_the_arguments_previewed(console_at, pool, folder):
    async with console_at((300, 60)) as console:
        await console.type(":submit\n")
        console.app.keyboard.press(Paste(join_words(["./show", *AWKWARD, "[b]x[/b]"])))
        await console.shows("[two words] [] [ ] [ padded ]", "[$$(Cpus)]", "[line\\nbreak]", "[[b]x[/b]]")
        await console.press("ctrl+s")
        assert list(map(json.loads, await outputs(console, pool, folder))) == [[*AWKWARD, "[b]x[/b]"]]


async def test_a_sweep_of_a_spreadsheet_runs_a_job_for_each_row_and_value(console_at, pool, folder):
    (folder / "cases.csv").write_text("Name;Load\r\nAnn's, first;0,5\r\nb;0,75\r\n", encoding="utf-8-sig")
    async with console_at() as console:
        await console.type(":submit\n./sh\t {name} {load} {n}\ncas\t; n = 1..2")
        await console.shows("= 4 jobs", "1 of 1 machine", "[Ann's, first]")
        await console.press("ctrl+s")
        rows = [["Ann's, first", "0.5"], ["b", "0.75"]]
        printed = list(map(json.loads, await outputs(console, pool, folder)))
        assert printed == [[*row, n] for row in rows for n in "12"]


async def test_faults_and_the_machines_that_match_show_as_you_type(console_at):
    async with console_at() as console:
        await console.type(":submit\nsleep 5")
        await console.shows("1 job · 1 of 1 machine can start it now", 'arguments = "5"')
        await console.type("\t\t\t\t900 gigs")
        await console.shows(re.compile(r"Memory +900 gigs +✗"))
        await console.press(*["backspace"] * 4, *"TB")
        await console.shows("No machine can run it", "request_memory = 921600GB")


async def test_a_failed_submit_queues_nothing_and_keeps_what_was_typed(console_at, pool, folder):
    for number in range(1, 100):
        (folder / f"in{number}").touch()
    async with console_at() as console:
        await console.type(":submit\ncat\nn = 1..100" + "\n" * 8 + "in{n}")
        await console.shows("100 jobs ·")
        await console.press("ctrl+s")
        await console.shows("Not submitted", "in100")
        assert await batches(pool) == 0
        (folder / "in100").touch()
        await console.press("ctrl+s")
        await console.shows("Submitted 100 jobs")


async def test_the_arrows_go_through_every_field_and_the_lines_of_the_last(console_at):
    async with console_at() as console:
        await console.press("9", *"true", *["down"] * 17, *"+A = 1", "enter", *"+B = 2")
        await console.press("up", "end", "0", *["up"] * 3, *"Cpus > 0", *["down"] * 5, "end", *" x")
        await console.shows("true x", "1 job ·")
        await console.press("pagedown")
        await console.shows("requirements = Cpus > 0", "│ +A = 10", "│ +B = 2")


async def test_a_large_screen_shows_which_need_rules_the_machines_out(console_at):
    async with console_at((200, 60)) as console:
        await console.type(":submit\ntrue\n\n\n3")
        await console.shows(re.compile("✓ is in the pool +1 ━"), re.compile("✗ has 3 cores .* 0 ·"))


async def test_the_end_of_a_long_command_stays_in_view(console_at):
    async with console_at() as console:
        await console.type(f":submit\necho {'word ' * 30}'last")
        await console.shows("is not closed", re.compile("Command .* word 'last"))
        await console.press("home")
        await console.shows(re.compile("Command +echo word"))


async def test_a_fault_in_a_field_that_is_out_of_view_is_spelt_out(console_at):
    async with console_at() as console:
        await console.press("9", *"true", *["down"] * 13, *"oops")
        await console.shows("✗ oops is not NAME=value")
        await console.press(*["up"] * 13)
        await console.shows(re.compile("Command +true"))
        await console.press("end", *" x")
        await console.shows("Check Environment. oops is not NAME=value")


async def test_an_empty_form_asks_for_a_command(console_at):
    async with console_at() as console:
        await console.press("9", "down", "ctrl+s")
        await console.shows("Type a program")
        await console.type("true")
        await console.shows("1 job ·")


async def test_keys_are_answered_while_a_check_or_a_submit_is_slow(console_at, pool, monkeypatch):
    go_on, plan = threading.Event(), Form.plan
    monkeypatch.setattr(Form, "plan", lambda form, typed: go_on.wait(60) and plan(form, typed))
    async with console_at() as console:
        await console.press("9", *"sleep 60", "ctrl+s", "ctrl+s", "down", *"x = 1")
        await console.shows("Submitting", "x = 1")
        go_on.set()
        await console.shows("Submitted 1 job")
        assert await batches(pool) == 1


async def test_a_million_jobs_are_counted(console_at):
    async with console_at((200, 60)) as console:
        await console.type(":submit\necho {a} {b}\na = 1..1000; b = 0.001..1 step 0.001")
        await console.shows("1,000,000 jobs ·", "echo 1 0.002")


async def test_a_file_is_opened_changed_and_saved_only_with_consent(console_at, folder):
    text = "executable = show\narguments = $(Process)\nmax_retries = 2\nqueue 3\n"
    (folder / "mine.sub").write_text(text)
    async with console_at() as console:
        await console.press("9", "ctrl+o", *"mi", "tab", "enter")
        await console.shows("./show {job}", "3 jobs ·")
        await console.press("end", *" more", "f2", "enter")
        await console.shows("Replace mine.sub?")
        await console.press("n")
        await console.hides("Replace mine.sub?")
        assert (folder / "mine.sub").read_text() == text
        await console.press("f2", "enter", "y")
        await console.shows("Saved")
        saved = (folder / "mine.sub").read_text()
        assert 'arguments = "$(Process) more"\nmax_retries = 2\nqueue 3' in saved


async def test_a_job_is_recalled_in_a_later_console_and_so_is_what_was_only_typed(console_at, pool, folder):
    async with console_at() as console:
        await console.press("9", *"./show again", "ctrl+s")
        await outputs(console, pool, folder)
        await console.press("9", *"half typed", "ctrl+n")
        await console.hides("half typed")
        await console.type("left at the exit")
    async with console_at() as console:
        await console.press("9", "ctrl+l")
        await console.shows("half typed", "./show again", "left at the exit")
        await console.press(*"again", "enter", "ctrl+s")
        assert await outputs(console, pool, folder, cluster=2) == ['["again"]\n']


async def test_the_sample_application_is_offered_swept_and_run_with_no_submit_file(
    console_at, pool, folder, monkeypatch
):
    monkeypatch.setenv("ROOST_FORMS", str(bundled("sample_pool") / "forms"))
    async with console_at((200, 60)) as console:
        await console.press("9")
        await console.shows("Application forms: Packet switch")
        await console.press("ctrl+t", "enter")
        await console.type("4\n2\n7")
        await console.shows("✗ Load per port must be a number from 0 to 1", "not 7")
        await console.press("backspace")
        await console.type("0.3, 0.9\nhot\t\t200")
        await console.shows(
            "2 jobs ·", "Job   Load per port   Ports", re.compile(r"1 +0.9 +4 +2 +hotspot +200")
        )
        assert not re.search("executable|Submit file|queue", console.text())
        await console.press("ctrl+s")
        light, heavy = await outputs(console, pool, folder)
        assert "hotspot" in light and "0.3" in light and "0.9" in heavy


async def test_a_broken_application_form_says_why(console_at, folder):
    (folder / "forms").mkdir()
    (folder / "forms/tool.toml").write_text('comand = "true"')
    async with console_at((200, 60)) as console:
        await console.type(":submit tool\n")
        await console.shows("tool (broken)", "command?")


async def test_a_read_only_console_has_no_form(console_at, pool):
    async with console_at(readonly=True) as console:
        await console.press("N", "9", *":submit", "enter", "ctrl+s")
        await console.shows("read-only, so")
        assert "Command" not in console.text()


async def test_a_pbs_script_is_opened_checked_and_submitted_with_options(console_at, pool, lab):
    lab.write("fit.sh", "#!/bin/sh\n#PBS -N [b]fit -l mem=200mb -t 1-2\n#PBS -q long\nexpr 6000 + $N")
    async with console_at((120, 36)) as console:
        await console.press(*":submit", "enter", "ctrl+o", *"fit.sh", "enter")
        await console.shows("[b]fit: 1 core, 200 MB", "fit.sh:3: `-q long` is not honoured", "2 jobs")
        await console.type("-l mem=x")
        await console.shows("`mem=x` is not a size")
        await console.press("backspace", *"50mb -v N=42")
        await console.shows("1 core, 50 MB")
        await console.press("ctrl+s")
        await console.shows("6042")
        await console.until(lambda: recall()[0].typed, "the recent jobs")
        await console.press(*":submit", "enter", "ctrl+l", "enter")
        await console.shows("-l mem=50mb -v N=42", "1 core, 50 MB")


async def test_the_submit_filters_words_are_shown_whether_it_accepts_or_not(console_at, pool, lab):
    rejection = "grep -q 'Arguments.:.7000' && { printf '[b]No.\\nAsk Ana.' >&2; exit 2; }"
    lab.configure(SUBMIT_FILTER=lab.write("filter", f"#!/bin/sh\n{rejection}\necho Welcome. >&2"))
    async with console_at() as console:
        await console.press(*":submit", "enter", *"expr 7000", "ctrl+s")
        await console.shows("Not submitted. The submit filter rejected this submit: [b]No.", "Ask Ana.")
        assert await batches(pool) == 0
        await console.press("backspace", "ctrl+s")
        await console.shows("The submit filter says: Welcome.")


async def test_a_fault_under_the_lowest_field_in_view_is_brought_into_view(console_at):
    async with console_at() as console:
        await console.press("9", *"true", *["down"] * 15, *"many")
        await console.shows("Nodes", "✗ machine_count = many")
