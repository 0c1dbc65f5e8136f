from hypothesis import given, settings
from hypothesis import strategies as st

from roostd.lang import submit
from tests.support.submitting import job_ads

PIECES = [
    "$",
    "$(",
    "$ENV(",
    "$Fn(",
    "(",
    ")",
    "x",
    " ",
    "#",
    "\\",
    "'",
    '"',
    "\n",
    "\r",
    "\xa0",
    "\ufeff",
    ">",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "\udce9"]), max_size=8).map("".join)


def only_job(lines):
    description = submit.parse(f"executable = /bin/sh\n{lines}\nqueue")
    [job] = job_ads(description)
    return job, description.warnings


def once_matched(text):
    return text.replace("$$(DOLLARDOLLAR)", "$$")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TEXTS.filter(bool))
def test_a_literal_means_exactly_itself(text):
    job, _ = only_job(f"skip_filechecks = true\ninput = {submit.literal(text)}")
    assert once_matched(job["In"]) == text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(TEXTS, max_size=4))
def test_any_words_reach_the_program_with_no_warning(argv):
    job, warnings = only_job(f"arguments = {submit.arguments_value(argv)}")
    assert ([once_matched(word) for word in job["Argv"]], warnings) == (argv, [])


def test_ordinary_text_is_left_readable():
    assert submit.literal("/data/run 1/$HOME#2") == "/data/run 1/$HOME#2"
    assert submit.arguments_value(["-n", "a b"]) == "\"-n 'a b'\""


def test_commands_keywords_and_built_in_macros_are_reserved():
    assert all(map(submit.is_reserved, ["Input", "args", "step", "from", "manifest"]))
    assert not submit.is_reserved("load")
