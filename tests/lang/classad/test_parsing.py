import random
import subprocess
import sys

import pytest

from roostd.lang.classad import ERROR, Expr, ExprError, evaluate, parse, quote, unparse


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 42 ", 42),
        ("-2.5", -2.5),
        ("-9223372036854775808", -(2**63)),
        ('"a b"', "a b"),
        ("TRUE", True),
        ("undefined", None),
        ("error", ERROR),
        ('{1, {"x"}}', [1, ["x"]]),
        ("[a = 1; b = [c = 2]]", {"a": 1, "b": {"c": 2}}),
        (" 1 + 1 ", Expr("1 + 1")),
        ("{1, Cpus}", Expr("{1, Cpus}")),
    ],
)
def test_a_literal_is_its_value_and_anything_else_an_expression(text, value):
    assert (parse(text), type(parse(text))) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("OpSys == \u201cLINUX\u201d", r'left double quotation mark.*Write "'),
        ("Memory \u2013 1", r"en dash.*Write -"),
        ("Memory = 4", r"character 8.*Write == to compare"),
        ("Memory => 4", "The comparisons are"),
        ("Memory > 4GB", "4096"),
        ("a and b", "Write &&"),
        ("not a", "Write !"),
        ("true # note", "line of its own"),
        ('Name == "open', "never closed"),
        ("1 /* open", r"closing \*/"),
        ("(1 + 2", r"at the end.*\) is missing"),
        ("Version >= 8.9.1", "in quotes"),
        ("007", "cannot start with 0"),
        ("9" * 5000, "too large"),
        ("  ", "empty"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_error_says_what_to_write(text, advice):
    with pytest.raises(ExprError, match=advice):
        parse(text)


def test_a_syntax_error_cannot_steer_a_terminal():
    with pytest.raises(ExprError) as raised:
        parse("1 \x1b[2J")
    assert str(raised.value).isprintable()


def test_space_that_a_document_brings_along_is_space():
    assert evaluate(parse("\ufeff1\u00a0+\r\n2")) == 3


def test_text_that_was_never_checked_evaluates_to_error():
    assert evaluate(Expr("1 +")) is ERROR


def random_text(chance):
    return "".join(chance.choices('\\\\""\'ab \n\t\0é/*$(', k=chance.randrange(7)))


def test_a_quoted_string_is_exactly_itself_wherever_it_stands():
    chance = random.Random(1)
    for _ in range(1000):
        text, other = random_text(chance), random_text(chance)
        assert parse(quote(text)) == text
        assert evaluate(parse(f"strcat({quote(text)}, {quote(other)})")) == text + other
        assert evaluate(parse(f"[a = strcat({quote(text)})].a")) == text


def random_value(chance, depth=2):
    kind = chance.randrange(7 if depth else 5)
    if kind == 5:
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    if kind == 6:
        return {
            name: random_value(chance, depth - 1) for name in chance.sample(["a", "b c", "true", "it's"], 2)
        }
    return [
        chance.choice([None, ERROR, True, False]),
        chance.randrange(-(2**63), 2**63),
        chance.uniform(-1, 1) * 10.0 ** chance.randrange(-300, 300),
        float(chance.randrange(100)),
        random_text(chance),
    ][kind]


def test_a_value_comes_back_from_its_text():
    chance = random.Random(2)
    for _ in range(1000):
        value = random_value(chance)
        assert repr(parse(unparse(value))) == repr(value)


@pytest.mark.parametrize("name", ["inf", "-inf", "nan"])
def test_a_real_with_no_digits_comes_back_from_its_text(name):
    assert repr(evaluate(parse(unparse(float(name))))) == name


def test_reading_and_printing_ads_loads_no_parser():
    program = (
        "import sys; from roostd.lang.classad import *\n"
        "ad = {}; put(ad, 'rank', Expr('a')); put(ad, 'n', parse('3')); to_json(ad); attribute(ad, 'N')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "roostd.lang.classad.values" in loaded
    assert not {f"roostd.lang.classad.{name}" for name in ("parser", "compiler", "functions")} & {
        *loaded.split()
    }
