"""`roost checkpoint run` and `resume`, with real CRIU."""

import os
import signal
import subprocess

import pytest

from tests.support.dialogue import Dialogue
from tests.support.pools import wait_until
from tests.support.travelling import CRIU, skip_without_criu

pytestmark = pytest.mark.slow

COUNTING = "n=0; until [ -e go ]; do echo $((n += 1)); sleep 0.01; done; echo end >&2; exit 3"


@pytest.fixture(autouse=True)
def _criu(lab):
    skip_without_criu()
    lab.configure(CRIU=CRIU)


def place(lab):
    return {"cwd": lab.folder, "env": {**os.environ, "ROOST_HOME": str(lab.home)}}


def start(lab, *words, to, stdin=subprocess.DEVNULL):
    with (lab.folder / to).open("w") as output:
        argv = lab.command("checkpoint", *words)
        return subprocess.Popen(argv, stdin=stdin, stdout=output, stderr=subprocess.PIPE, **place(lab))


def freeze(process):
    process.send_signal(signal.SIGTSTP)
    said = process.stderr.read().decode()
    assert process.wait() == 0, said
    return said


def assert_counts(text):
    assert text.split() == [str(n + 1) for n in range(len(text.split()))]


def test_ctrl_z_leaves_an_image_and_resume_goes_on_at_another_terminal(lab):
    source = "import os\ns = 0\nwhile n := int(input('more? ')): print('sum', s := s + n, os.isatty(1))"
    with Dialogue(lab.command("checkpoint", "run", "/usr/bin/python3", "-c", source), **place(lab)) as first:
        first.answer("more? ", "40")
        first.expect("40\r\nsum 40 True\r\nmore? ")
        first.type("\x1a")
        first.expect("roost checkpoint resume python3.ckpt")
        assert first.end() == 0
    assert (lab.folder / "python3.ckpt").stat().st_mode & 0o777 == 0o600
    with Dialogue(lab.command("checkpoint", "resume", "python3.ckpt"), **place(lab)) as second:
        second.type("2\n")
        second.expect("sum 42 True\r\nmore? ")
        second.type("\x03")
        second.expect("KeyboardInterrupt")
        assert second.process.wait() == 130
    with_no_terminal = lab.roost("checkpoint", "resume", "python3.ckpt", input="5\n0\n")
    assert (with_no_terminal.returncode, "sum 45 True\n" in with_no_terminal.stdout) == (0, True)


def test_output_has_no_gap_and_no_repeat_over_several_freezes(lab):
    for part, words in enumerate([("run", "--", "sh", "-c", COUNTING), ("resume", "sh.ckpt")]):
        process = start(lab, *words, to=f"out{part}")
        wait_until(lambda part=part: len(lab.read(f"out{part}")) > 20)
        assert "Saved in sh.ckpt" in freeze(process)
    lab.tell()
    last = lab.roost("checkpoint", "resume", "sh.ckpt")

    assert (last.returncode, last.stderr) == (3, "end\n")
    assert_counts(lab.read("out0") + lab.read("out1") + last.stdout)


@pytest.mark.parametrize("through", ["a file", "a pipe"])
def test_input_that_was_not_read_yet_is_read_after_the_resume(lab, through):
    lines = "".join(f"{n + 1}\n" for n in range(3000))
    script = "while read n; do echo $n; [ -e go ] || sleep 0.01; done"
    with lab.write("input", lines).open() as file:
        stdin = file if through == "a file" else subprocess.PIPE
        process = start(lab, "run", "--image", "i", "sh", "-c", script, to="out", stdin=stdin)
    if process.stdin:
        process.stdin.write(lines.encode())
        process.stdin.close()
    wait_until(lambda: len(lab.read("out")) > 20)
    freeze(process)
    lab.tell()
    assert lab.read("out") + lab.roost("checkpoint", "resume", "i", input="").stdout == lines


def test_sigusr2_saves_and_goes_on_and_a_second_run_gets_an_image_of_its_own(lab):
    lab.write("sh.ckpt", "from an earlier run")
    process = start(lab, "run", "sh", "-c", COUNTING, to="out")
    wait_until(lambda: lab.read("out"))
    process.send_signal(signal.SIGUSR2)
    wait_until((lab.folder / "sh-2.ckpt").exists)
    printed = lab.read("out")
    wait_until(lambda: lab.read("out") != printed)
    process.terminate()
    process.communicate()
    assert (process.returncode, lab.read("sh.ckpt")) == (128 + signal.SIGTERM, "from an earlier run")
    assert_counts(lab.read("out"))


def test_a_program_that_cannot_be_frozen_runs_on(lab):
    process = start(lab, "run", "sh", "-c", f"(sleep 1000 &); {COUNTING}", to="out")
    wait_until(lambda: lab.read("out"))
    process.send_signal(signal.SIGTSTP)
    assert any(b"runs on: it has left a process in the background" in line for line in process.stderr)
    lab.tell()
    process.communicate()
    assert (process.returncode, list(lab.folder.glob("*.ckpt"))) == (3, [])
    assert_counts(lab.read("out"))


def test_a_program_ends_when_its_reader_does(lab):
    script = f"{subprocess.list2cmdline(lab.command('checkpoint', 'run', 'yes'))} | head -n 2"
    assert (
        subprocess.run(script, shell=True, capture_output=True, timeout=60, **place(lab)).stdout == b"y\ny\n"
    )


def test_a_damaged_image_is_refused(lab):
    process = start(lab, "run", "sh", "-c", COUNTING, to="out")
    wait_until(lambda: lab.read("out"))
    freeze(process)
    os.truncate(lab.folder / "sh.ckpt", 5000)
    refused = lab.roost("checkpoint", "resume", "sh.ckpt")
    assert (refused.returncode, refused.stderr) == (1, "Cannot go on from sh.ckpt: it is cut short.\n")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("run", 2, "missing COMMAND"),
        ("run nosuch", 1, "'nosuch' is not a program"),
        ("run --image thesis true", 1, "thesis is not an image"),
        ("run --image no/folder true", 1, "cannot make the file no/folder"),
        ("run --criu /bin/false true", 1, "A trial with /bin/false failed"),
        ("resume thesis", 1, "does not begin as an image does"),
        ("resume nosuch", 1, "nosuch: No such file"),
    ],
)
def test_mistakes_are_named(lab, words, status, said):
    lab.write("thesis", "years of work")
    refused = lab.roost("checkpoint", *words.split())
    assert (refused.returncode, lab.read("thesis")) == (status, "years of work")
    assert said in refused.stderr
