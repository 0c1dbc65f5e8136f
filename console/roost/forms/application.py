"""An application form: a program's own parameters in place of a command line."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roost.display import counted
from roost.forms.fields import FIELDS, Field, Kind, Problems, Typed
from roost.forms.form import Form
from roost.forms.parameters import Parameter
from roost.forms.recent import Recent
from roost.forms.sweep import Axis, Sweep, length, parse_table
from roost.forms.values import Values
from roost.forms.writer import Plan, working_folder
from roostd.errors import RoostError

# Their keys cannot be a parameter's name.
_TABLE = Field(
    "+table",
    "From a CSV",
    Kind.PATH,
    "",
    "none",
    "One job for each row. A column takes the place of its field",
    endings=(".csv", ".tsv"),
)
_FOLDER = FIELDS["folder"]._replace(key="+folder", help="Where the jobs run and the results go")


@dataclass(frozen=True)
class Application:
    path: Path
    title: str
    help: str
    job: Typed  # for `FIELDS`, the command among them
    parameters: Sequence[Parameter]


class ApplicationForm(Form):
    def __init__(self, application: Application, base: Path) -> None:
        super().__init__(base)
        self.application = application
        self.title = application.title
        folder = _FOLDER._replace(default=application.job.get("folder", ""))
        self.fields = (*(parameter.field for parameter in application.parameters), _TABLE, folder)

    def folder(self, typed: Typed) -> Path:
        return working_folder({"folder": typed.get(_FOLDER.key, "")}, self.base)

    def field_for(self, key: str) -> str:
        return _FOLDER.key if key == "folder" else ""

    def as_recent(self, typed: Typed) -> Recent:
        changed = [
            f"{each.label} {typed[each.key]}" for each in self.fields if typed[each.key] != each.default
        ]
        label = "; ".join([self.title, *changed])
        return Recent(time.time(), label, str(self.base), str(self.application.path), dict(typed))

    def plan(self, typed: Typed) -> Plan:
        parameters, folder = self.application.parameters, self.folder(typed)
        problems: dict[str, str] = {}
        table: Axis = {}
        try:
            table = self._table(typed.get(_TABLE.key, "").strip(), folder)
        except RoostError as error:
            problems[_TABLE.key] = str(error)
        axes = [table] if table else []
        echoes = (
            dict.fromkeys(table, "from the CSV") | {_TABLE.key: counted(length(table), "row")}
            if table
            else {}
        )
        for each in parameters:
            try:
                if each.name not in table:
                    values = each.parse(typed.get(each.name, ""), folder)
                    axes.append({each.name: values})
                    if len(values) > 1:
                        echoes[each.name] = counted(len(values), "value")
            except RoostError as error:
                problems[each.name] = str(error)
        if problems:
            raise Problems(problems)
        job = {key: field.default for key, field in FIELDS.items()} | {"name": self.title}
        job |= {**self.application.job, "folder": typed.get(_FOLDER.key, "")}
        optional = frozenset(each.name for each in parameters if each.flag)
        return Plan(job, Sweep(tuple(axes)), self.base, echoes, optional)

    def _table(self, text: str, folder: Path) -> Axis:
        if not text:
            return {}
        by_heading = {
            heading.lower(): each
            for each in self.application.parameters
            for heading in ("_".join(each.label.split()), each.name)
        }
        table: dict[str, Values] = {}
        for heading, values in parse_table(text, folder).items():
            parameter = by_heading.get(heading.lower())
            if parameter is None or parameter.name in table:
                free = ", ".join(each.name for each in self.application.parameters if each.name not in table)
                raise RoostError(f"The column {heading} has no field. Call it one of {free}, or delete it.")
            table[parameter.name] = parameter.accept(values, folder)
        return table
