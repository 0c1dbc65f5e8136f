"""`arguments`, in the old style (bare words) and the new (the whole in double quotes)."""

from __future__ import annotations

import re

from roostd.lang.arguments import join_arguments, split_arguments
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job
from roostd.lang.submit.writing import quoted_arguments

_SUSPECT = frozenset("<>|&$\xa0\u2013\u2014\u2018\u201c")
_REDIRECTION = r"(?<!\S)(?:[12&]?>>?(?:&1)?|<|\|\|?|&&)(?!\S)"
_PASTED = r"[\xa0\u2018\u201c]|(?<!\S)[\u2013\u2014](?=\w)"
_GROUP = r"""(?<![^\s=])'[^'\s]*\s[^']*'(?!\S)"""
_SHELL_VARIABLE = r"(?<!\$)\$\{?([A-Za-z_]\w*)(?![\w(])"


def arguments(job: Job) -> None:
    if "shell" in job.macros and (command := job.word("shell")):
        job.ad["Arguments"] = join_arguments(["-c", command])
        return
    job.ad["Arguments"] = raw = either_style(job, "arguments")
    if not _SUSPECT.isdisjoint(raw):
        _check_unquoted(job, re.sub(r"'[^']*'", "_", raw))


def either_style(job: Job, command: str) -> str:
    text = job.get(command).strip(" \t\n")
    if text.startswith('"'):
        return new_style(job, command, text)
    return _old_style(job, command, text) if '"' in text or "'" in text else text


def new_style(job: Job, command: str, text: str) -> str:
    """What stands between the double quotes, which is how the job's ad holds it."""
    inner = text[1:-1]
    if len(text) < 2 or text[-1] != '"':
        problem = (
            "has no closing double quote." if text.count('"') % 2 else "goes on after its closing quote."
        )
    elif '"' in inner.replace('""', ""):
        problem = "has a lone double quote inside."
    elif inner.count("'") % 2:
        problem = "has a single quote that is not closed."
    else:
        return inner.replace('""', '"')
    raise job.error(command, f"{problem} {_respelling(job, command)}")


def check_shell_variable(job: Job, command: str, text: str) -> None:
    if "$" in text and (found := re.search(_SHELL_VARIABLE, text)):
        name = found[1]
        fix = f"$ENV({name}) for its value here" if name.isupper() else f"$({name}) for a macro"
        job.warn(command, "variable", f"is not read by a shell, so ${name} stays as it is. Write {fix}.")


def _old_style(job: Job, command: str, text: str) -> str:
    if '"' in text.replace('\\"', ""):
        raise job.error(command, f"has a double quote in the middle. {_respelling(job, command)}")
    if re.search(_GROUP, text):
        problem = "passes the single quotes on, and they do not group words."
        job.warn(command, "quotes", lambda: f"{problem} {_respelling(job, command)}")
    return join_arguments(re.findall(r"[^ \t\r\n]+", text.replace('\\"', '"')))


def _check_unquoted(job: Job, text: str) -> None:
    if found := re.search(_REDIRECTION, text):
        fix = "Use `input`, `output` and `error`, or give the whole line as `shell = …`."
        job.warn(
            "arguments", "shell", f"is not read by a shell, so the program gets `{found[0]}` as a word. {fix}"
        )
    if found := re.search(_PASTED, text):
        from unicodedata import name

        job.warn(
            "arguments",
            "pasted",
            f"holds `{found[0]}` ({name(found[0]).lower()}), as pasted text does. Retype it.",
        )
    check_shell_variable(job, "arguments", text)


def _respelling(job: Job, command: str) -> str:
    """The value in the new style, taking it to have been meant as a shell would read it."""
    import shlex

    macro = job.macros[command]
    text = (macro.text if set(macro.text) & set("\"'") else job.get(command)).strip()[:2000]
    wrapped = text.startswith('"') and text.replace('\\"', "").replace('""', "").count('"') <= 2
    if wrapped and (text.endswith('"') or text.count('"') == 1):
        inner = text[1:].removesuffix('"').replace('""', '"').replace('\\"', '"')
        words = inner.split() if inner.count("'") % 2 else split_arguments(inner)
    else:
        try:
            words = shlex.split(text)
        except ValueError:
            words = text.split()
    return f"Write {macro.name} = {shorten(quoted_arguments(words), 300)}"
