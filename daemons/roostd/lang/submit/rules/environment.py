"""`environment`, in the old style (`A=1;B=2`) and the new (`"A=1 B=2"`), and `getenv`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from roostd.lang.arguments import join_environment, split_arguments
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job
from roostd.lang.submit.rules.arguments import check_shell_variable, new_style
from roostd.lang.submit.slips import closest
from roostd.lang.submit.writing import keep_from_matching

_SEPARATORS = "!#%&*+,-/:;<>?@^`|~"  # the old style may begin with the one that it uses
_ASSIGNMENT = r"(?=[A-Za-z_]\w*=)"
_SPACED = rf"\s{_ASSIGNMENT}"
_JOINED = rf";{_ASSIGNMENT}"
_EVERYTHING, _NOTHING = ("true", "yes", "1"), ("false", "no", "0", "")


def environment(job: Job) -> None:
    text = job.get("environment").strip(" \t\n")
    own = {}
    if text:
        own = _new(job, text) if text.startswith('"') else _old(job, text)
        check_shell_variable(job, "environment", text)
    joined = join_environment(own)
    wanted = job.word("getenv").lower()
    if wanted not in _NOTHING:
        key = (wanted, *own)
        if key not in job.submission.imported:
            job.submission.imported = {key: _imported(job.submission.environ, wanted, own)}
            if (
                not job.submission.imported[key]
                and closest(wanted, ["true"], cutoff=0.6)
                and "true" not in wanted
            ):
                job.warn("getenv", "misspelt", "names none of your variables. Did you mean true?")
        joined = " ".join(filter(None, (job.submission.imported[key], joined)))
    job.ad["Environment"] = joined


def _new(job: Job, text: str) -> dict[str, str]:
    entries = split_arguments(new_style(job, "environment", text))
    if len(entries) == 1 and "'" not in text and re.search(_JOINED, text):
        fix = shorten(re.sub(_JOINED, " ", text))
        job.warn("environment", "joined", f"sets only one variable. In quotes, spaces separate them: {fix}")
    return _variables(job, entries, """Quote a value that has spaces: "A='two words' B=2".""")


def _old(job: Job, text: str) -> dict[str, str]:
    separator = text[0] if text[0] in _SEPARATORS else ";"
    entries = [entry.lstrip() for entry in text.replace("\n", separator).split(separator) if entry.strip()]
    if len(entries) == 1 and re.search(_SPACED, text):
        job.warn("environment", "spaced", f'sets only one variable. Put it in quotes: "{shorten(text)}"')
    variables = _variables(job, entries, 'Write "A=1 B=2". To pass on your own variables, use getenv.')
    if any(name != name.strip() or " " in name for name in variables):
        job.warn("environment", "name", "has a space in a variable's name. Write NAME=value.")
    elif any(value[:1] in ("'", '"') for value in variables.values()):
        job.warn("environment", "quotes", """keeps the quotes in the value. Write "A='two words' B=2".""")
    return variables


def _variables(job: Job, entries: list[str], fix: str) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            if job.macros["environment"].name.lower() == "env":
                fix = "`env` is short for `environment`: give a macro of your own another name."
            raise job.error("environment", f"has `{shorten(entry, 40)}` where NAME=value should be. {fix}")
        variables[name] = value
    return variables


def _imported(environ: Mapping[str, str], wanted: str, own: Mapping[str, str]) -> str:
    """`wanted` is true, or a list of names in which `*` is any text and a leading `!` leaves out."""
    from fnmatch import fnmatchcase

    patterns = [] if wanted in _EVERYTHING else re.findall(r"[^\s,;\"]+", wanted)
    left_out = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    taken = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]

    def among(name: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)

    names = (name for name in sorted(environ) if name and name not in own)
    chosen = {name: environ[name] for name in names if among(name, taken) and not among(name, left_out)}
    return keep_from_matching(join_environment(chosen))
