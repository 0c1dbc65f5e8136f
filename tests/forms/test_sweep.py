import pytest

from roost.forms.sweep import parse_sweep
from roostd.errors import RoostError


def variables(text, folder):
    return {name: list(values) for name, values in parse_sweep(text, folder).variables.items()}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1..3", ["1", "2", "3"]),
        ("3..1", ["3", "2", "1"]),
        ("0..10 step 4", ["0", "4", "8"]),
        ("0.1..0.4 step 0.1", ["0.1", "0.2", "0.3", "0.4"]),
        ("-0.5 .. 1 by .5", ["-0.5", "0", "0.5", "1"]),
        ("10..0 step -5", ["10", "5", "0"]),
        ("0..2e-3 step 1e-3", ["0", "0.001", "0.002"]),
        ("008..010", ["008", "009", "010"]),
        ("1,2,4", ["1", "2", "4"]),
        ("0.5,0.7,", ["0.5", "0.7"]),
        ("1..2, 10, x", ["1", "2", "10", "x"]),
        ("../a, a=b", ["../a", "a=b"]),
        ('"a, b; c=d", \'*\', "", "say ""hi""", it\'s', ["a, b; c=d", "*", "", 'say "hi"', "it's"]),
    ],
)
def test_values_are_ranges_and_lists(text, values, tmp_path):
    assert variables(f"x = {text}", tmp_path) == {"x": values}


@pytest.mark.parametrize("text", ["a=1..3; b=x,y", "a=1..3 b=x,y", " a = 1..3 step 1  b = x, y;"])
def test_variables_multiply(text, tmp_path):
    assert parse_sweep(text, tmp_path).count == 6


def test_a_glob_lists_files_in_natural_order(tmp_path):
    for name in ("run10.dat", "run2.dat", "my run.dat", "other.txt"):
        (tmp_path / name).touch()
    assert variables("f = *.dat", tmp_path) == {"f": ["my run.dat", "run2.dat", "run10.dat"]}


def test_the_columns_of_a_table_change_together(tmp_path):
    (tmp_path / "my cases.csv").write_text("a,b\n1,x\n2,y\n")
    assert parse_sweep("my cases.csv; seed = 1..3", tmp_path).count == 6


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x = 0,1..0,9", "one number or two"),
        ("x = 0,5, 0,7", "one number or two"),
        ("x = 0.1..0.9", "step 0.1"),
        ("x = 1..5 step 0", "never gets"),
        ("x = 1..5 step -1", "never gets"),
        ("x = 1..", "not a range"),
        ("x = 1-10", "1..10"),
        ("x = 1 2 3", "1, 2, 3"),
        ("x = 1,,2", "missing"),
        ('x = "a', "quote"),
        ("x =", "its values"),
        ("1..10", "x = 1..10"),
        ("*.dat", "x = *.dat"),
        ("2x = 1", "cannot be a name"),
        ("x = 1; X = 2", "twice"),
        ("job = 1..2", "another name"),
        ("x = *.none", "No file matches"),
        ("none.csv", "no such file"),
        ("x = 1..999999999999999", "limit"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_explained(text, advice, tmp_path):
    with pytest.raises(RoostError) as refusal:
        parse_sweep(text, tmp_path)
    assert advice in str(refusal.value)


def test_a_table_is_read_again_once_it_changes(tmp_path):
    for rows in (["1"], ["1", "2"]):
        (tmp_path / "cases.csv").write_text("\n".join(["a", *rows]))
        assert variables("cases.csv", tmp_path) == {"a": rows}
