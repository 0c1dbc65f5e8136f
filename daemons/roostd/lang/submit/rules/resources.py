"""What a job asks of a machine."""

from __future__ import annotations

import re
from functools import partial

from roostd.lang.classad import Expr, Value
from roostd.lang.macros.evaluation import integer_of
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, Rule
from roostd.lang.submit.rules.extras import check_bare_word
from roostd.lang.units import KB, MB, format_size, size_hint, size_or_none

_OPERATOR = r"[-+*/(?]"


def cpus(job: Job) -> None:
    if job.boolean("whole_machines"):
        _whole_machines(job)
        return
    job.ad["RequestCpus"] = 1
    _count("request_cpus", "RequestCpus", job)
    if job.ad["RequestCpus"] == 0:
        job.warn("request_cpus", "zero", "asks for no core. Write 1 or more.")


def _whole_machines(job: Job) -> None:
    job.ad.update(RequiresWholeMachine=True, RequestCpus=Expr("TARGET.TotalCpus"))
    if not job.word("request_memory"):
        job.ad["RequestMemory"] = Expr("TARGET.TotalMemory")
    if cores := job.word("request_cpus"):
        fix = f"For machines with that many, write requirements = TotalCpus >= {shorten(cores)}."
        job.warn("request_cpus", "whole", f"has no effect: whole_machines takes every core. {fix}")


def _count(command: str, attribute: str, job: Job) -> None:
    if job.word(command):
        value = job.expression(command, "is not a number.")
        if isinstance(value, str) and (number := integer_of(value)) is not None:
            value = number
        _put_request(job, command, attribute, value, "Write a whole number.")


def _size(command: str, attribute: str, unit: int, implausible: int, job: Job) -> None:
    """A bare number up to `implausible` was probably meant in a larger unit."""
    text = job.word(command)
    if not text:
        return
    size = size_or_none(job.unquoted(command), unit)
    if size is None:
        hint = size_hint(unit)
        if re.search(_OPERATOR, text):
            hint = f"In a sum, leave out units and count in {format_size(unit)[2:]}."
        value = job.expression(command, f"is not a size. {hint}")
        _put_request(job, command, attribute, value, size_hint(unit))
        return
    job.ad[attribute] = size
    if 0 < size <= implausible and text[-1].isdigit():
        meant = f"{text}GB" if unit == MB else f"{text}MB or {text}GB"
        job.warn(command, "unit", f"means {format_size(size * unit)}. Write {meant} if you meant that.")


def _put_request(job: Job, command: str, attribute: str, value: Value, hint: str) -> None:
    if isinstance(value, str | list | dict) or (isinstance(value, int | float) and value < 0):
        raise job.error(command, f"is not an amount. {hint}")
    check_bare_word(job, command, value, hint)
    if value is not None:
        job.ad[attribute] = value


RULES: dict[str, Rule] = {
    "request_memory": partial(_size, "request_memory", "RequestMemory", MB, 32),
    "request_disk": partial(_size, "request_disk", "RequestDisk", KB, 1000),
    "request_gpus": partial(_count, "request_gpus", "RequestGPUs"),
}
