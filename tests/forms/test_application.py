import pytest

from roost.folders import bundled, settings_folder
from roost.forms.application import ApplicationForm
from roost.forms.form_files import find_applications, read_application
from roostd.errors import SourceError
from tests.support.forms import arguments_of, jobs_of, problems_of

SWITCH = bundled("sample_pool") / "forms/switch.toml"
TOOL = """version = 1
command = "echo {note} {verbose} {data}"

[[field]]
name = "note"

[[field]]
name = "verbose"
type = "boolean"
flag = "-v"

[[field]]
name = "data"
type = "file"
default = "tool.toml"
"""


@pytest.fixture
def switch(tmp_path):
    return ApplicationForm(read_application(SWITCH), tmp_path)


@pytest.fixture
def tool(tmp_path):
    (tmp_path / "tool.toml").write_text(TOOL)
    return ApplicationForm(read_application(tmp_path / "tool.toml"), tmp_path)


def options(form, **typed):
    return [dict(zip(words[::2], words[1::2], strict=True)) for words in arguments_of(form, **typed)]


def test_the_defaults_make_a_job_in_the_users_folder(switch):
    (job,) = jobs_of(switch)
    assert job["Cmd"] == str(SWITCH.parents[1] / "jobs/switch/switchsim.py")
    assert (job["Iwd"], job["JobBatchName"], job["RequestMemory"]) == (str(switch.base), "Packet switch", 128)


def test_any_field_can_be_swept(switch):
    jobs = options(switch, ports="8, 16", load="0.2..0.6 step 0.2", traffic="all")
    assert len({tuple(job.values()) for job in jobs}) == 18
    assert {job["--load"] for job in jobs} == {"0.2", "0.4", "0.6"}


def test_a_table_takes_the_place_of_fields(switch):
    (switch.base / "runs.csv").write_text("Load per port;TRAFFIC;stages\n0,25;Bursty;2,0\n0,5;uniform;3\n")
    jobs = options(switch, **{"+table": "runs.csv"})
    assert [(job["--load"], job["--traffic"], job["--stages"]) for job in jobs] == [
        ("0.25", "bursty", "2"),
        ("0.5", "uniform", "3"),
    ]


def test_a_column_with_no_field_is_not_dropped_in_silence(switch):
    (switch.base / "runs.csv").write_text("lode\n1\n")
    assert "lode" in problems_of(switch, **{"+table": "runs.csv"})["+table"]


@pytest.mark.parametrize(
    ("key", "text", "advice"),
    [
        ("load", "1.5", "from 0 to 1, not 1.5"),
        ("load", "0..2 step 0.5", "not 2"),
        ("load", "0,5", "0.5"),
        ("load", "nan", "a number"),
        ("stages", "1..2 step 0.5", "whole number"),
        ("ports", "2..4", "not 3"),
        ("traffic", "heavy", "uniform, hotspot or bursty"),
        ("seed", "", "Fill"),
        ("+folder", "nowhere", "nowhere"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_at_its_field(switch, key, text, advice):
    assert advice in problems_of(switch, **{key: text})[key]


def test_text_is_one_argument_and_a_flag_is_one_or_none(tool):
    jobs = arguments_of(tool, note="it's $(all) one", verbose="yes, no")
    assert jobs == [["it's $(all) one", "-v", "tool.toml"], ["it's $(all) one", "tool.toml"]]
    assert "no file" in problems_of(tool, data="missing")["data"]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("version = 1", "version = 2", "version 2"),
        ('type = "file"', 'type = "path"', ":14: there is no type path"),
        ('flag = "-v"', 'flg = "-v"', ":10: .*Did you mean flag"),
        ('flag = "-v"', 'default = "maybe"', ":10: the default"),
        ('name = "note"', 'name = "note"\nmin = 1', ":6: there is no key min"),
        ('name = "note"', 'name = "note"\ntype = "integer"\nmin = 2\nmax = 1', ":7: min is above max"),
        ('name = "note"', 'name = "note"\ntype = "integer"\nmin = "2"', ":7: min must be a number"),
        ('name = "note"', 'name = "note"\nchoices = []', ":6: choices must"),
        ('name = "note"', 'label = "Note"', ":4: a field needs a name"),
        ('name = "note"', "name = note", ":5: this is not valid TOML"),
        ('name = "data"', 'name = "note"', ":13: two fields"),
        ("{note} ", "", ":5: nothing uses"),
        ("{note}", "{note} {size}", ":2: {size} has no field"),
        ("{data}", "{data} | wc", ":2: .*sh -c"),
        (
            '"\n\n[[field]]\nname = "note"',
            '"\n[job]\nmemry = "1GB"\n[[field]]\nname = "note"',
            ":4: .*memory",
        ),
    ],
)
def test_a_wrong_form_file_is_refused_at_its_line(tmp_path, right, wrong, message):
    (tmp_path / "tool.toml").write_text(TOOL.replace(right, wrong))
    with pytest.raises(SourceError, match=message):
        read_application(tmp_path / "tool.toml")


def test_the_nearest_form_of_a_name_wins_and_a_broken_one_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_FORMS", str(tmp_path / "site"))
    places = {"start": tmp_path / "forms", "user": settings_folder() / "forms", "site": tmp_path / "site"}
    for count, (title, folder) in enumerate(places.items(), 1):
        folder.mkdir(parents=True)
        for name in "abc"[:count]:
            (folder / f"{name}.toml").write_text(f'title = "{title}"\ncommand = "true"', encoding="utf-16")
    (tmp_path / "forms/broken.toml").write_text("[")
    found = find_applications(tmp_path)
    assert [found[name].title for name in "abc"] == list(places)
    assert isinstance(found["broken"], SourceError)
