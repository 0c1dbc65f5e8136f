"""The files that a workflow names: what is refused before it runs, and what its nodes' descriptions see."""

import textwrap

import pytest

from roostd.errors import SourceError
from roostd.lang import dag
from roostd.lang.dag.checks import Checker
from roostd.lang.dag.descriptions import USUAL_MACROS, describe
from tests.support.workflows import NODE, NOTE


@pytest.fixture
def read(tmp_path):
    (tmp_path / "note.sh").write_text(NOTE)
    (tmp_path / "note.sh").chmod(0o755)

    def read(text, **files):
        for name, contents in {"node.sub": NODE, "main.dag": text, **files}.items():
            (tmp_path / name).write_text(textwrap.dedent(contents).removeprefix("\n"))
        return dag.read("main.dag", dag.files_in(str(tmp_path)))

    return read


@pytest.fixture
def check(read, tmp_path):
    def check(text, allow_missing=False, for_dagman=False, **files):
        checker = Checker({}, allow_missing=allow_missing, for_dagman=for_dagman)
        checker.check(read(f"JOB A node.sub\n{text}", **files), str(tmp_path))
        return list(map(str, checker.warnings))

    return check


MISSING = {
    "JOB B gone.sub\nPARENT A CHILD B": "main.dag:2: there is no file gone.sub.",
    "SCRIPT POST A gone.sh": "main.dag:2: there is no file gone.sh.",
    "JOB B node.sub DIR gone": "main.dag:2: there is no folder gone.",
    "SUBDAG EXTERNAL B gone.dag": "main.dag:2: there is no file gone.dag.",
    "DATA B gone.txt there.txt": "main.dag:2: there is no file gone.txt.",
    "SUBDAG EXTERNAL B inner": "inner:1: there is no file gone.sub.",
}


@pytest.mark.parametrize(("text", "complaint"), MISSING.items())
def test_a_missing_file_is_refused_unless_that_is_allowed(check, text, complaint):
    with pytest.raises(SourceError) as refusal:
        check(text, inner="JOB X gone.sub")
    assert str(refusal.value).startswith(complaint) and "--allow-missing" in str(refusal.value)
    (warning,) = check(text, allow_missing=True, inner="JOB X gone.sub")
    assert warning.startswith(complaint)


@pytest.mark.parametrize(
    "text",
    [
        "JOB B made.sub\nSCRIPT PRE B note.sh",
        "SUBDAG EXTERNAL B made.dag\nPARENT A CHILD B",
        "JOB B {\nexecutable = made\n}\nPARENT A CHILD B",
        "JOB B {\nexecutable = note.sh\narguments = $(Item)\nqueue from made\n}\nPARENT A CHILD B",
    ],
)
def test_what_an_earlier_step_usually_makes_is_only_warned_of(check, text):
    (warning,) = check(text)
    assert "made" in warning


def test_inputs_from_parents_and_the_files_of_nodes_that_do_not_run_are_not_looked_for(check):
    text = (
        "JOB B {\nexecutable = note.sh\ninput = made\n}\nPARENT A CHILD B\nJOB N gone NOOP\nJOB D gone DONE"
    )
    assert check(text) == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("JOB B {\n\nexecutable = gone\n}", "main.dag:4: node B: executable"),
        ("JOB B {\nexecutable = note.sh\nnonsense\n}\nPARENT A CHILD B", "main.dag:4: node B: `nonsense`"),
        ('VARS A request_memory="lots and lots"', "main.dag:2: node A: request_memory"),
        ("SCRIPT PRE A node.sub", "main.dag:2: node.sub has no execute bit"),
        ("DATA B ftp://host/x y", "main.dag:2: ftp://host/x is a kind of URL"),
        ("DATA B node.sub y CHECKSUM sha256:12", "main.dag:2: sha256:12 is not a checksum"),
        ("SUBDAG EXTERNAL B main.dag", "main.dag:2: main.dag runs itself"),
        ("SERVICE B node.sub", "main.dag:2: SERVICE needs DAGMan"),
    ],
)
def test_a_fault_in_what_a_node_runs_is_refused_with_its_line(check, text, complaint):
    with pytest.raises(SourceError) as refusal:
        check(text)
    assert str(refusal.value).startswith(complaint)


def test_dagman_is_given_its_own_statements_without_a_word(check):
    assert check("SERVICE B node.sub\nDOT x.dot", for_dagman=True) == []
    assert "DOT is not honoured" in check("DOT x.dot")[0]


def test_vars_come_before_a_description_unless_they_are_appended(read, tmp_path):
    workflow = read("""
        JOB $(A) {
            executable = note.sh
            x = own
            y = own
            arguments = $(JOB) $(x) $(y) $(z) $(RETRY)
        }
        VARS $(A) x="early" z="$(x)!" +Size="2 * 3"
        VARS $(A) APPEND y="late"
    """)
    (node,) = workflow.nodes
    description = describe(node, node.work, str(tmp_path), USUAL_MACROS, {})
    (job,) = description.whole_ads(1)
    assert (job["Arguments"], job["Size"].text) == ("$(A) own late own! 0", "2 * 3")


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"#!/bin/sh\r\ntrue\r\n", "has Windows (CRLF) line ends"),
        (b"true\n", "does not say what runs it"),
        (b"", "does not say what runs it"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "has a byte-order mark"),
    ],
)
def test_a_script_that_cannot_start_is_refused_with_the_cause(check, tmp_path, start, cause):
    (tmp_path / "after").write_bytes(start)
    (tmp_path / "after").chmod(0o755)
    with pytest.raises(SourceError) as refusal:
        check("SCRIPT POST A after")
    assert str(refusal.value).startswith(f"main.dag:2: after {cause}")


def test_a_scripts_interpreter_may_be_only_on_the_submit_host(check, tmp_path):
    (tmp_path / "after").touch(0o755)
    (warning,) = check("SCRIPT PRE A /bin/true\nSCRIPT POST A after", after="#!/no/sh -e\n")
    assert warning.startswith("main.dag:3: after is run by `/no/sh`")


def test_an_undefined_macro_in_a_data_line_is_warned_of(check):
    text = 'DATA B $(sample).fa $(JOB).$(RETRY)\nVARS B {}="x"'
    assert check(text.format("sample")) == []
    (warning,) = check(text.format("sampel"))
    assert warning == "main.dag:2: $(sample) is not defined. Did you mean $(sampel)?"


@pytest.mark.parametrize("text", ["DATA B www there", "JOB B www", "SCRIPT PRE A www"])
def test_a_folder_in_place_of_a_file_is_called_one(check, tmp_path, text):
    (tmp_path / "www").mkdir()
    with pytest.raises(SourceError, match=r"main\.dag:2: www is a folder"):
        check(text)


@pytest.mark.parametrize("text", ["JOB B { executable = note.sh }", "JOB B {executable=note.sh}"])
def test_a_description_on_one_line_is_told_how_to_be_written(check, text):
    with pytest.raises(SourceError, match=r"main\.dag:2: .* each command on a line of its own"):
        check(text)


def test_a_pbs_script_is_no_nodes_file(check):
    with pytest.raises(SourceError, match=r"main\.dag:2: node B: run\.pbs is a PBS script"):
        check("JOB B run.pbs", **{"run.pbs": "#PBS -l mem=1gb\necho hello"})
