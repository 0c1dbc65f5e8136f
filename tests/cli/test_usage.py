"""What the command does before it reaches any pool."""

import os
import shlex
import subprocess
import sys
from argparse import Namespace
from itertools import takewhile
from pathlib import Path

import pytest

import roost
from roost.cli.dispatch import GlobalParser
from roost.cli.verbs import LISTED, VERBS, parser_for

MANUAL = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


def parsed(verb, *words):
    return parser_for(verb).read(words, Namespace())


def test_version_is_printed(cli):
    assert cli("--version") == (0, f"roost {roost.__version__}\n", "")


def test_help_lists_every_verb_but_the_hidden(cli):
    result = cli("--help")
    assert result.status == 0
    assert all(f"\n  {name} " in result.out for name in LISTED)
    assert "bridge" not in result.out


@pytest.mark.parametrize("verb", LISTED)
def test_each_verb_has_help_with_examples_that_parse(cli, verb):
    result = cli(*verb.split(), "--help")
    assert (result.status, result.err) == (0, "")
    assert cli("help", *verb.split()) == result
    examples = parser_for(verb).examples
    assert examples
    for example in examples:
        assert example in result.out
        typed = shlex.split(example.removeprefix('eval "$(').removesuffix(')"'))
        command = list(takewhile(lambda word: word not in ("|", ">"), typed))
        words = GlobalParser().read(command[1:], Namespace()).command
        length = 2 if " ".join(words[:2]) in VERBS else 1
        parsed(" ".join(words[:length]), *words[length:])


@pytest.mark.parametrize("verb", LISTED)
def test_the_manual_has_each_verb_and_option(verb):
    assert f"roost {verb}" in MANUAL
    if verb.split()[0] not in ("stats", "report", "pools"):  # they have pages of their own
        assert [
            name for name in parser_for(verb).options if name.startswith("--") and name not in MANUAL
        ] == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("sumbit job.sub", "Did you mean `submit`?"),
        ("queue", "Did you mean `q`?"),
        ("condor_rm 1", "Did you mean `rm`?"),
        ("config", "one of: get, set, unset, list"),
        ("config gte X", "Did you mean `config get`?"),
        ("q --jsno", "Did you mean `--json`?"),
        ("q -long", "Did you mean `--long`?"),
        ("q -af ClusterId", "Did you mean `--attrs`?"),
        ("q -allusers", "no option -allusers"),
        ("--json q", "go after it"),
        ("q 12.", "not a job ID"),
        ("rm 1.2.3", "not a job ID"),
        ("hold 1,2", "not a job ID"),
        ("q --pool x", "--pool goes before the verb"),
        ("--pool", "--pool needs a value"),
        ("q --constraint", "--constraint needs a value"),
        ("q --limit many", "not a whole number"),
        ("submit", "missing FILE"),
        ("submit a.sub b.sub", "one file at a time"),
        ("submit a.sub --dry-run --wait", "nothing to --wait for"),
        ("run", "missing the command"),
        ("run --memory lots -- true", "not a size"),
        ("wait", "missing ID"),
        ("wait 1.x", "not a job ID"),
        ("wait 1 --timeout nan", "not a number of seconds"),
        ("rm", "say which jobs"),
        ("rm ''", "is empty"),
        ("rm --constraint ''", "is empty"),
        ("rm alice --batch ''", "is empty"),
        ("rm 1 --all", "not both"),
        ("prio 1 high", "not a priority"),
        ("prio 5", "say which jobs"),
        ("up --cpus 0", "1 or more"),
        ("--pool ssh://node1 down", "personal pool only"),
        ("eval --my X -- 1", "before its value"),
    ],
)
def test_wrong_usage_exits_2_with_advice_and_starts_nothing(cli, words, advice):
    result = cli(*shlex.split(words))
    assert (result.status, result.out) == (2, "")
    assert advice in result.err
    assert not list(Path(os.environ["ROOST_HOME"]).rglob("*.sock"))


def test_a_file_in_place_of_a_verb_points_to_submit(cli, tmp_path):
    (tmp_path / "job.sub").touch()
    assert "roost submit job.sub" in cli("job.sub").err


def test_a_program_in_place_of_a_submit_file_points_to_run(cli, tmp_path):
    (tmp_path / "train.sh").write_text("#!/bin/sh\necho hi\n")
    (tmp_path / "train.sh").chmod(0o755)
    result = cli("submit", "train.sh")
    assert result.status == 1 and result.err.endswith("roost run -- ./train.sh\n")


@pytest.mark.parametrize(
    "words",
    [
        "up",
        "down",
        "submit job.sub",
        "run true",
        "rm 1",
        "hold --all",
        "prio 1 1",
        "edit 1 A 1",
        "shell 1",
        "config set A 1",
    ],
)
def test_readonly_refuses_verbs_that_change_things(cli, words):
    result = cli("--readonly", *words.split())
    assert result.status == 1
    assert "--readonly forbids" in result.err


def test_the_console_says_that_it_needs_a_terminal(cli):
    result = cli()
    assert (result.status, result.out) == (1, "")
    assert "needs a terminal" in result.err


def test_options_and_operands_mix():
    args = parsed("submit", "job.sub", "a=1", "--wait", "b=-x", "--json", "c=3")
    assert (args.file, args.definitions, args.wait, args.json) == (
        "job.sub",
        ["a=1", "b=-x", "c=3"],
        True,
        True,
    )


def test_values_may_begin_with_a_dash():
    assert parsed("prio", "12", "-5").priority == -5
    assert parsed("prio", "--all", "-5").priority == -5
    assert parsed("q", "-c", "-JobPrio").constraint == "-JobPrio"
    assert parsed("edit", "12", "Rank", "--", "-Memory").value == "-Memory"
    assert parsed("eval", "-1+2").expression == ["-1+2"]
    assert parsed("eval", "--json", "--", "--my").expression == ["--my"]
    assert parsed("logs", "1", "-fn5").tail == 5


@pytest.mark.parametrize("dashes", [["--"], []])
def test_a_command_keeps_its_own_options_and_dashes(dashes):
    command = ["grep", "--count", "--", "-h", "--json", ""]
    args = parsed("run", "--priority", "-3", *dashes, *command)
    assert (args.command, args.priority, args.count, args.json) == (command, -3, 1, False)


def test_a_full_disk_gives_a_message():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "roost", "eval", "1"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "roost: No space left on device\n")


def test_a_closed_stdout_does_no_harm():
    done = subprocess.run(["sh", "-c", '"$0" -m roost eval 1 >&-', sys.executable], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_escapes_and_undecodable_bytes_in_an_error_stay_text(cli):
    result = cli("submit", "--dry-run", "\x1b[2J\udcff.sub")
    assert result == (1, "", "\\x1b[2J\\xff.sub: no such file.\n")
