import pytest

from roost.forms.documents import open_file, save_file
from roost.forms.form import Form
from roost.forms.shell import join_words
from roost.forms.values import list_values
from roostd.errors import RoostError
from roostd.lang import submit
from tests.support.forms import AWKWARD
from tests.support.submitting import job_ads

FILES = {
    "classic": 'Executable=sim\nInput=in.$(Process)\nOutput=out.$(Process)\n# why\n+Team = "a"\nQueue 3',
    "list": 'executable=sim\narguments="-n $(n) \'a b\' ""q"""\nrequest_memory = 2GB\nqueue n in (1, 2 3)\n',
    "split by the macro": "executable = sim\narguments = $(a)\nqueue a from (\n1 2\n3 4\n)\n",
    "quoted macro": "executable = sim\narguments = \"'$(a)'\"\nqueue a from (\n1 2\n3 4\n)\n",
    "functions": "executable = sim\narguments = $Fn(f) $$(Cpus)\noutput = $(f).out\nqueue f matching in.*\n",
    "two queues": "executable = sim\narguments = 1\nqueue\narguments = 2\nqueue 2\n",
    "condition": "executable = sim\nif true\nrequest_cpus = 2\nendif\nrequest_memory = 2 * 1024\nqueue\n",
    "continued": "executable = sim\narguments = a \\\n  b\nenvironment = A=1;B=2\nqueue\n",
    "wide": "universe = parallel\nexecutable = sim\nmachine_count = 2..4\nqueue\n",
    "one node": "universe = parallel\nexecutable = sim\nmachine_count = 1\nqueue\n",
    "nodes with no universe": "executable = sim\nmachine_count = 2\nqueue\n",
    "image": "docker_image = debian\nexecutable = sim\ntransfer_executable = false\nqueue\n",
    "folder": "executable = sim\ninitialdir = sub\narguments = {job}\nqueue\n",
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "sim").write_text("#!/bin/sh\n")
    (tmp_path / "sim").chmod(0o755)
    (tmp_path / "sub").mkdir()
    for number in range(3):
        (tmp_path / f"in.{number}").touch()
    return tmp_path / "job.sub"


def jobs_in(path):
    return job_ads(submit.read(path, ["SUBMIT_TIME=1"], cwd=path.parent))


def filled(path, text):
    path.write_text(text)
    return {key: value for key, value in open_file(path)[1].items() if value}


@pytest.mark.parametrize("name", FILES)
def test_opening_and_saving_keeps_the_jobs(path, name):
    path.write_text(FILES[name])
    before = jobs_in(path)
    save_file(*open_file(path), path)
    assert jobs_in(path) == before


def test_what_has_a_field_goes_there_and_the_rest_is_kept(path):
    assert filled(path, FILES["classic"]) == {
        "command": "./sim",
        "input": "in.{job}",
        "output": "out.{job}",
        "copies": "3",
        "other": '# why\n+Team = "a"',
    }
    assert filled(path, FILES["list"]) == {
        "command": "./sim -n {n} 'a b' '\"q\"'",
        "memory": "2GB",
        "sweep": "n = 1, 2, 3",
    }


def test_a_line_under_a_condition_stays_there(path):
    assert "if true\nrequest_cpus = 2\nendif" in filled(path, FILES["condition"])["other"]


def test_a_broken_file_opens_whole_so_that_it_can_be_mended(path):
    assert filled(path, "executable = sim\nnonsense\nqueue") == {"other": "executable = sim\nnonsense\nqueue"}


def test_opening_runs_no_program(path):
    text = "executable = sim\nqueue x from touch ran |"
    assert "touch ran" in filled(path, text)["other"]
    assert not (path.parent / "ran").exists()


@pytest.mark.parametrize(
    "typed",
    [
        {"command": join_words(["./sim", *AWKWARD])},
        {
            "command": "./sim {v} {input}",
            "sweep": f"v = {list_values(AWKWARD[:9])}; input = 5",
            "copies": "2",
        },
        {"command": "./sim {a} {b}", "sweep": "a = 1..100; b = 0..1 step 0.01", "memory": "2GB"},
    ],
)
def test_a_saved_form_opens_as_it_was_typed(path, typed):
    form = Form(path.parent)
    save_file(form, form.defaults | typed, path)
    assert open_file(path)[1] == form.defaults | typed


def test_rows_edited_after_saving_win_over_the_comment(path):
    form = Form(path.parent)
    save_file(form, form.defaults | {"command": "./sim {n}", "sweep": "n = 1..3000"}, path)
    path.write_text(path.read_text().replace("  2999\n", "  77\n"))
    save_file(*open_file(path), path)
    assert jobs_in(path)[2998]["Argv"] == ["77"]


def test_a_form_saved_in_another_folder_makes_the_same_jobs(path):
    form = Form(path.parent)
    typed = form.defaults | {"command": "./sim {f}", "sweep": "f = in.*", "input": "{f}"}
    save_file(form, typed, path)
    save_file(form, typed, path.parent / "sub/job.sub")
    assert jobs_in(path.parent / "sub/job.sub") == jobs_in(path)


def test_a_form_with_a_fault_leaves_the_file_alone(path):
    path.write_text("precious")
    with pytest.raises(RoostError):
        save_file(Form(path.parent), {"command": "'"}, path)
    assert path.read_text() == "precious"


def test_nodes_and_an_image_move_into_their_fields(path):
    assert filled(path, FILES["wide"]) == {"command": "./sim", "nodes": "2..4"}
    mpi = filled(path, FILES["wide"].replace("parallel", "mpi"))
    assert (mpi["nodes"], mpi["other"]) == ("2..4", "universe = mpi")
    contained = filled(path, "docker_image = debian\nexecutable = sim\nqueue\n")
    assert contained == {"command": "./sim", "image": "debian"}
