import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roostd.errors import RoostError
from roostd.lang.arguments import join_arguments, join_environment, split_arguments, split_environment

WORDS = st.text(" \t\n'\"\\=a\xa0", max_size=6)


@settings(derandomize=True, deadline=None)
@given(st.lists(WORDS))
def test_any_words_survive_being_joined(argv):
    assert split_arguments(join_arguments(argv)) == argv


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text("AB '", min_size=1), WORDS))
def test_any_environment_survives_being_joined(environment):
    assert split_environment(join_environment(environment)) == environment


def test_quotes_group_within_a_word():
    assert split_arguments("""--k='a b'c 'it''s' '' "x""") == ["--k=a bc", "it's", "", '"x']


def test_malformed_lists_are_refused():
    with pytest.raises(RoostError, match="not closed"):
        split_arguments("it's")
    with pytest.raises(RoostError, match="NAME=value"):
        split_environment("A=1 B")
