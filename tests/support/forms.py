"""Fills in forms with no screen."""

from roost.forms.escapes import as_received
from roost.forms.form import expanded
from roostd.lang.arguments import split_arguments

AWKWARD = [
    *("two words", "", " ", " padded ", "a,b", "it's", 'say "hi"', "'", '""', "tab\there", "line\nbreak"),
    *("$HOME", "$(Process)", "$$(Cpus)", "$ENV(HOME)", "$", "5$", "end\\", "# note", "a #b", ")", "|", "é"),
]


def jobs_of(form, **typed):
    return list(expanded(form.parse(form.submit_file(form.defaults | typed))))


def arguments_of(form, **typed):
    return [split_arguments(as_received(job["Arguments"])) for job in jobs_of(form, **typed)]


def problems_of(form, **typed):
    return form.review(form.defaults | typed).problems
