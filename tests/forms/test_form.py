import csv
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.forms.escapes import as_received
from roost.forms.form import PREVIEWED_JOBS, Form
from roost.forms.shell import join_words
from roost.forms.values import list_values
from roostd.lang.arguments import split_arguments, split_environment
from tests.support.forms import AWKWARD, arguments_of, jobs_of, problems_of


@pytest.fixture
def form(tmp_path):
    return Form(tmp_path)


def review(form, **typed):
    return form.review(form.defaults | typed)


def test_a_command_alone_makes_a_job(form):
    (job,) = jobs_of(form, command="sleep 5")
    assert (job["Cmd"], job["Arguments"]) == (shutil.which("sleep"), "5")
    assert len({job["Out"], job["Err"], job["UserLog"]}) == 3


def test_default_files_differ_by_job_by_cluster_and_by_the_time_of_submitting(form):
    text = form.submit_file(form.defaults | {"command": "true", "copies": "2"}).text
    names = set()
    for cluster, time in ((1, 100), (2, 100), (1, 200)):
        file = form.submit_file(form.defaults | {"command": "true"})._replace(
            text=f"SUBMIT_TIME={time}\n{text}"
        )
        expansion = form.parse(file).expand(cluster)
        names |= {(expansion.shared | job)[name] for job in expansion.jobs for name in ("Out", "Err")}
    assert len(names) == 12


def test_typed_arguments_stay_text(form):
    assert arguments_of(form, command=join_words(["echo", *AWKWARD])) == [AWKWARD]


def test_swept_values_stay_text(form):
    jobs = arguments_of(form, command="echo {v} '<{v} {n}>'", sweep=f"v = {list_values(AWKWARD)}; n = 1, 2")
    assert jobs == [[value, f"<{value} {n}>"] for value in AWKWARD for n in (1, 2)]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text("a $()'\",#\\\n\t|=", max_size=6), min_size=1, max_size=3))
def test_any_text_survives_in_any_place(words):
    command = join_words(["echo", *words, "{v}"])
    jobs = jobs_of(
        Form(Path("/")),
        command=command,
        sweep=f"v = {list_values(words)}",
        environment="V={v}",
        output="",
        error="",
        log="",
    )
    for job, word in zip(jobs, words, strict=True):
        assert split_arguments(as_received(job["Arguments"])) == [*words, word]
        assert split_environment(as_received(job["Environment"])) == {"V": word}


def test_a_value_with_quotes_can_be_an_argument_and_a_file_name(form):
    (form.base / "Ann's data.txt").touch()
    (form.base / "b.txt").touch()
    job, _ = jobs_of(form, command="cat {f}", sweep="f = *.txt", input="{f}")
    assert (split_arguments(job["Arguments"]), job["In"]) == (["Ann's data.txt"], "Ann's data.txt")


def test_a_table_gives_one_job_a_row_whatever_its_columns_are_called(form):
    with open(form.base / "cases.csv", "w", newline="") as file:
        csv.writer(file).writerows([["Input", "step", "año"], ["a, b", "1", "x"], ["c\nd", "2", "y"]])
    jobs = arguments_of(form, command="echo {input} {step} {año}", sweep="cases.csv", copies="2")
    assert jobs == [["a, b", "1", "x"]] * 2 + [["c\nd", "2", "y"]] * 2


def test_braces_are_text_unless_they_name_a_variable(form):
    jobs = arguments_of(form, command="echo '{print}' '${n}' {{n}} {n} {job}", sweep="n = 7")
    assert jobs == [["{print}", "${n}", "{n}", "7", "0"]]


def test_every_field_reaches_the_job(form):
    (form.base / "sub").mkdir()
    (form.base / "sub/in put").touch()
    (job,) = jobs_of(
        form,
        command="A=1 echo",
        name="my $(batch)",
        cores="2",
        memory="1.5 GiB",
        disk="2m",
        gpus="1",
        folder="sub",
        input="in put",
        environment="B='x y'",
        requirements="Cpus > 1",
        other="priority = 3",
    )
    expected = {
        "JobBatchName": "my $(batch)",
        "RequestCpus": 2,
        "RequestMemory": 1536,
        "RequestDisk": 2048,
        "RequestGPUs": 1,
        "Iwd": str(form.base / "sub"),
        "In": "in put",
        "JobPrio": 3,
    }
    assert {name: job[name] for name in expected} == expected
    assert split_environment(job["Environment"]) == {"A": "1", "B": "x y"}
    assert job["Requirements"].text == "Cpus > 1"


def test_a_request_can_be_swept(form):
    jobs = jobs_of(form, command="true", sweep="m = 1..2", memory="{m}GB")
    assert [job["RequestMemory"] for job in jobs] == [1024, 2048]


@pytest.mark.parametrize(
    ("key", "text", "advice"),
    [
        ("command", "no-such-program", "PATH"),
        ("command", "./no-such-program", "no-such-program"),
        ("command", "ls | wc", "sh -c"),
        ("sweep", "a = 1..2000; b = 1..2000", "limit"),
        ("copies", "0", "1 or more"),
        ("cores", "two", "whole number"),
        ("memory", "2 gigs", "2GB"),
        ("folder", "nowhere", "nowhere"),
        ("input", "missing.txt", "missing.txt"),
        ("output", "nowhere/out", "nowhere"),
        ("environment", "A", "NAME=value"),
        ("requirements", "Cpus >", ""),
        ("other", "nonsense", "name = value"),
    ],
)
def test_a_fault_is_laid_at_its_field(form, key, text, advice):
    problems = problems_of(form, **{"command": "/bin/echo"} | {key: text})
    assert list(problems) == [key]
    assert advice in problems[key]


def test_a_field_and_a_line_that_set_the_same_thing_are_refused(form):
    assert "request_cpus" in problems_of(form, command="true", cores="2", other="request_cpus = 4")["cores"]
    assert "queue" in problems_of(form, command="true", copies="2", other="queue 3")["copies"]


@pytest.mark.parametrize(
    ("typed", "key", "advice"),
    [
        ({"command": "echo {lod}", "sweep": "load = 1, 2"}, "sweep", "{load}"),
        ({"command": "echo {lod}"}, "command", "{lod}"),
        ({"command": "echo $HOME"}, "command", "$HOME is passed as it is"),
        ({"command": "echo $(Process)"}, "command", "{job}"),
        ({"command": "sh -c 'echo {v}'", "sweep": "v = a, 'b; c'"}, "command", "as code"),
        ({"command": "true", "copies": "2", "output": "same"}, "output", "same"),
    ],
)
def test_a_likely_slip_is_pointed_out(form, typed, key, advice):
    assert advice in review(form, **typed).warnings[key]


def test_a_million_jobs_are_counted_without_being_made(form):
    checked = review(form, command="echo {a} {b}", sweep="a = 1..1000; b = 1..500", copies="2")
    assert (checked.jobs, len(checked.first_jobs)) == (1_000_000, PREVIEWED_JOBS)
    assert checked.text.count("\n") < 2 * PREVIEWED_JOBS


@pytest.mark.parametrize("line", ["include command : touch ran", "queue x from touch ran |"])
def test_checking_runs_no_program(form, line):
    assert "at submit" in review(form, command="true", other=line).warnings["other"]
    assert not (form.base / "ran").exists()


def test_nodes_make_a_wide_job_and_one_node_a_plain_one(form):
    (wide,) = jobs_of(form, command="true", nodes="2..8")
    assert (wide["JobUniverse"], wide["MinHosts"], wide["MaxHosts"]) == (11, 2, 8)
    assert jobs_of(form, command="true", nodes="1")[0]["JobUniverse"] == 5
    text = review(form, command="true", nodes="1", other="universe = mpi").text
    assert "machine_count = 1\n" in text and "parallel" not in text


@pytest.mark.parametrize("nodes", ["0", "many", "8..2"])
def test_a_bad_number_of_nodes_is_laid_at_its_field(form, nodes):
    assert list(review(form, command="true", nodes=nodes).problems) == ["nodes"]


def test_a_bare_program_is_the_images_and_a_path_is_yours(form, tmp_path):
    (job,) = jobs_of(form, command="not-on-this-computer -V", image="python:3.12")
    assert (job["DockerImage"], job["Cmd"]) == ("python:3.12", "not-on-this-computer")
    assert job["TransferExecutable"] is False
    (tmp_path / "tool.sif").write_text("an image")
    (tmp_path / "mine").write_text("#!/bin/sh\n")
    (job,) = jobs_of(form, command="./mine", image="tool.sif")
    assert job["ContainerImage"].endswith("tool.sif") and Path(job["Cmd"]) == tmp_path / "mine"


def test_an_image_needs_no_command(form):
    assert review(form, image="hello-world").jobs == 1
