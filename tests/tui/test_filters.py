import pytest

from roost.tui.filters import read_filter
from roostd.errors import RoostError
from roostd.query import Query


@pytest.mark.parametrize("typed", ["switch bursty", "--load=0.5", "12.3", "what is this"])
def test_words_are_text(typed):
    assert read_filter(f" {typed} ") == Query(text=typed)


@pytest.mark.parametrize(
    "typed", ["Cpus>2", 'Owner == "ann"', 'regexp("a", Cmd)', "(Wanted)", "X is undefined"]
)
def test_an_operator_or_a_call_makes_a_constraint(typed):
    assert read_filter(typed) == Query(constraint=typed)


def test_quotes_make_anything_text():
    assert read_filter('"a>b"') == Query(text="a>b")


@pytest.mark.parametrize("typed", ["Cpus >", 'Owner = "ann"'])
def test_a_faulty_constraint_is_refused_rather_than_searched_for(typed):
    with pytest.raises(RoostError):
        read_filter(typed)
