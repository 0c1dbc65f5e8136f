"""A user's own attributes, and the commands of HTCondor's that Roost does not honour."""

from __future__ import annotations

from collections.abc import Callable

from roostd.errors import RoostError
from roostd.lang import classad
from roostd.lang.arguments import split_arguments, split_environment
from roostd.lang.classad import Expr, Value
from roostd.lang.classad.names import WELL_KNOWN
from roostd.lang.macros.evaluation import integer_of, truth_of
from roostd.lang.macros.table import shorten
from roostd.lang.submit.commands import CONSEQUENCES, CUSTOM_PREFIX, REQUEST_PREFIX
from roostd.lang.submit.job import Job
from roostd.lang.submit.slips import intended_command

_SET_BY_THE_POOL = frozenset({"ClusterId", "ProcId", "GlobalJobId", "Owner", "QDate"})
_OLD_NAMES = {"Args": "arguments", "Env": "environment"}
_WORD_LISTS: dict[str, Callable[[str], object]] = {
    "Arguments": split_arguments,
    "Environment": split_environment,
}
_CONTAINER_ATTRIBUTES = ("my.singularityimage", "my.apptainerimage")
# Saying no to these asks for what Roost does anyway.
_OFF_ANYWAY = """
    log_xml copy_to_spool leave_in_queue noop_job skip_if_dataflow stream_input manifest
    use_x509userproxy use_scitokens encrypt_execute_directory load_profile want_io_proxy want_remote_io"""
_ON_ANYWAY = """
    transfer_input transfer_output transfer_error run_as_owner want_job_networking
    erase_output_and_error_on_restart"""
# Still recorded in the ad, where expressions and queries can read them.
_RECORDED: dict[str, tuple[str, Callable[[str], Value]]] = {
    "accounting_group": ("AcctGroup", str),
    "accounting_group_user": ("AcctGroupUser", str),
    "project_name": ("ProjectName", str),
    "job_lease_duration": ("JobLeaseDuration", integer_of),
    "grid_resource": ("GridResource", str),
}


def custom_attribute(command: str, job: Job) -> None:
    name = classad.spelling(job.macros[command].name[len(CUSTOM_PREFIX) :])
    text = job.word(command)
    if not classad.is_name(name):
        raise job.error(command, "does not name an attribute. Use letters, digits and `_`.")
    if name in _SET_BY_THE_POOL:
        job.warn(command, "reserved", "has no effect: the pool sets this attribute.")
        return
    if command in _CONTAINER_ATTRIBUTES:
        job.warn(command, "not honoured", "is not honoured. Write container_image.")
    is_prose = not set(text) & set('"(){}[]<>=&|')
    fix = f'Put text in double quotes: "{shorten(text)}".' if is_prose else ""
    job.ad[name] = value = job.expression(command, fix and f"is not an expression. {fix}") if text else None
    check_bare_word(job, command, value, fix)
    if name in _OLD_NAMES:
        job.warn(command, "old name", f"has no effect. Set `{_OLD_NAMES[name]}`.")
    elif name in _WORD_LISTS and isinstance(value, str):
        try:
            _WORD_LISTS[name](value)
        except RoostError as error:
            raise job.error(command, f"cannot be read: {error}") from None


def check_bare_word(job: Job, command: str, value: Value, fix: str) -> None:
    """A lone word is the name of an attribute, and there is rarely one of that name."""
    if isinstance(value, Expr) and value.text.isidentifier():
        name = classad.spelling(value.text)
        if name not in WELL_KNOWN and CUSTOM_PREFIX + name.lower() not in job.macros:
            job.warn(command, "bare word", f"reads an attribute of that name, which the job lacks. {fix}")


def custom_request(command: str, job: Job) -> None:
    if not job.word(command):
        return
    amount = integer_of(job.word(command))
    attribute = "Request" + job.macros[command].name[len(REQUEST_PREFIX) :]
    if amount is not None and classad.is_name(attribute):
        job.ad[attribute] = amount

    def problem() -> str:
        intended = intended_command(command)
        fix = f"Did you mean {intended}?" if intended else "Machines offer cpus, memory, disk and gpus."
        return f"is not honoured. {fix}"

    job.warn(command, "not honoured", problem)


def not_honoured(command: str, job: Job) -> None:
    text = job.word(command)
    if not text:
        return
    if command in _RECORDED:
        attribute, read = _RECORDED[command]
        job.ad[attribute] = read(text)
    anyway = True if command in _ON_ANYWAY.split() else False if command in _OFF_ANYWAY.split() else None
    if anyway is None or truth_of(text) is not anyway:
        job.warn(
            command, "not honoured", f"is not honoured: {CONSEQUENCES.get(command, 'it has no effect')}."
        )
