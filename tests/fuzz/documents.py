"""Targets for what the console reads: install plans, application forms, a form's fields, and spreadsheets."""

from pathlib import Path

from roost.forms.application import ApplicationForm
from roost.forms.documents import open_file
from roost.forms.fields import FIELDS
from roost.forms.form import Form
from roost.forms.form_files import read_application
from roost.forms.spreadsheet import read_columns
from roost.install.plan_file import plan_text, read_plan
from tests.fuzz.target import Target, samples, text_of, write_parts

_TOML = 'true [] {} "" -1 inf nan 1979-05-27 0xff 99999999999999999999 \\u0000 \\n [01-99] ~'
_PLAN = """\
version = 1
[pool]
name = "lab"
engine = "builtin"
[ssh]
user = "admin"
[folders]
state = "/var/lib/roost"
[ports]
collector = 9618
[settings]
NUM_CPUS = 4
START = "KeyboardIdle > 60"
[[hosts]]
name = "head"
address = "10.0.0.1"
roles = ["manager", "submit"]
[[hosts]]
name = "node[01-03]"
roles = ["execute"]
settings = { MEMORY = 2048 }
"""


def check_plan(data):
    path = write_parts(data, "plan.toml")
    draft = read_plan(path, draft=True)
    written = plan_text(draft)
    read_plan(path)
    assert plan_text(read_plan(write_parts(written.encode(), "plan.toml"))) == written


def check_application(data):
    form = ApplicationForm(read_application(write_parts(data, "form.toml")), Path.cwd())
    form.review(form.defaults)


def check_fields(data):
    """A line for each field. A review tells of problems, and raises nothing."""
    form = Form(Path.cwd())
    lines = text_of(data).split("\n", len(FIELDS) - 1)
    assert form.review(form.defaults | dict(zip(FIELDS, lines, strict=False)))


def check_opened_file(data):
    form, typed = open_file(write_parts(data, "job.sub"))
    form.review(typed)


def check_spreadsheet(data):
    columns = read_columns(write_parts(data, "sheet.csv"))
    assert len(set(map(len, columns.values()))) == 1


TARGETS = {
    "plan": Target(check_plan, lambda: [_PLAN, *samples("install.toml")], f"{_TOML} [home] [accounts]"),
    "application": Target(check_application, lambda: samples("forms/*.toml"), f"{_TOML} .. step"),
    "fields": Target(
        check_fields,
        lambda: [
            "./run.sh {n} '{c} x' $'\\n' > {job}.out\nn = 0..1 step 0.25; c = a, b; f = *.txt\n2\n1\n2GB",
            "A=1 ./run.sh {size}\ncases.csv\n\n\n\n1GB\n0\nname\n.\n\no\ne\nl\n"
            "B='x y'\nMips > 1\n\n\nrank = 1",
            *("run.sh" + "\n" * 15 + last for last in ("2..4", "\npython:3.12")),
        ],
        ".. step 1e999 {unique} {cluster} $( ~ queue \\x \\u",
    ),
    "opened-file": Target(check_opened_file, lambda: samples("*.sub"), "run.sh queue $(Process) matching in"),
    "spreadsheet": Target(
        check_spreadsheet,
        lambda: [
            'a,b\n1,"x ""y"""\n2.5,z\n',
            "sep=;\nSize (mm);n\n1,5;1.000\n",
            "| a | b |\n|---|---|\n| 1 | 2 |",
        ],
        "\ufeff ``` 1e5 %",
    ),
}
