"""Seeded random expressions, evaluated by Roost and by HTCondor's own library."""

import math
import random

import pytest

from roostd.lang.classad import ERROR, Expr, evaluate, parse
from roostd.lang.classad.parser import parse_tree
from roostd.lang.classad.unparser import unparse_tree

classad2 = pytest.importorskip("classad2", reason="the htcondor package is not installed")

AD = {"Cpus": "4", "Load": "0.25", "Site": '"North"', "Twice": "cpus * 2", "Sizes": "{1, 2.5, 3}"}
LEAVES = [
    *("0", "1", "2", "7", "1000", "0.5", "2.0", "true", "false", "undefined", "error"),
    *('""', '"a"', '"A"', '"north"', '"12"', '"1.10"', '"1.9"', '"a, b"'),
    *("Cpus", "LOAD", "Site", "Twice", "Missing", "Sizes[1]"),
]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "!=",
    "=?=",
    "=!=",
    "&&",
    "||",
    "&",
    "|",
    "^",
]
FORMS = [
    *(
        "(@)",
        "@ ?: (@)",
        "!@",
        "-(@)",
        "~@",
        "(@ ? @ : @)",
        "{@, @}[@]",
        "[x = @; y = x].y",
        "ifThenElse(@, @, @)",
    ),
    *("isUndefined(@)", "isError(@)", "isString(@)", "isInteger(@)", "isReal(@)", "isBoolean(@)"),
    *("int(@)", "real(@)", "string(@)", "bool(@)", "floor(@)", "ceiling(@)", "round(@)", "size(@)"),
    *("strcat(@, @)", "join(@, @, @)", "substr(@, @)", "toUpper(@)", "strcmp(@, @)", "versioncmp(@, @)"),
    *(
        "member(@, {@, @})",
        "identicalMember(@, {@})",
        "sum({@, @})",
        "avg({@, @})",
        "min({@, @})",
        "max({@, @})",
    ),
    *(
        'anyCompare("<", {@, @}, @)',
        'allCompare("==", {@, @}, @)',
        'regexp("^[a1]", @)',
        'replace("1", @, @)',
    ),
]


def random_expression(chance, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(LEAVES)
    first, *rest = (
        chance.choice(FORMS) if chance.random() < 0.6 else f"@ {chance.choice(OPERATORS)} @"
    ).split("@")
    return first + "".join(random_expression(chance, depth - 1) + piece for piece in rest)


def their_value(text):
    ad = classad2.ClassAd(
        "[" + "; ".join(f"{name} = {value}" for name, value in AD.items()) + f"; It = {text}]"
    )
    value = ad.eval("It")
    if isinstance(value, classad2.Value):
        return None if value is classad2.Value.Undefined else ERROR
    return value


def alike(ours, theirs):
    return type(ours) is type(theirs) and (
        ours == theirs or (type(ours) is float and math.isnan(ours - theirs))
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_have_the_same_value(seed):
    chance = random.Random(seed)
    ad = {name: parse(text) for name, text in AD.items()}
    for _ in range(500):
        text = random_expression(chance, chance.randint(1, 3))
        assert alike(evaluate(parse(text), ad), their_value(text)), text


def random_pattern(chance, depth=2):
    def piece():
        if chance.random() < 0.1:
            return chance.choice(["^", "$", "(?<=a)", "(?<!b|ca)"])
        if depth and chance.random() < 0.3:
            opening = chance.choice(["(", "(?:", "(?i:", "(?>", "(?=", "(?!"])
            return (
                f"{opening}{random_pattern(chance, depth - 1)}a){chance.choice(['', '', '*', '+?', '{2}'])}"
            )
        atom = chance.choice(["a", "b", "c", ".", "[ab]", "[^a]", "[[:upper:]]", "[a-c1]"])
        return atom + chance.choice(["", "", "", "*", "+", "?", "*?", "??", "{1,2}", "{2,}", "*+"])

    return "|".join(
        "".join(piece() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 2))
    )


def test_random_patterns_match_the_same_text():
    chance = random.Random(5)
    for _ in range(400):
        subject = "".join(chance.choices("aaabbcAB1", k=chance.randrange(9)))
        text = f'replace("{random_pattern(chance)}", "{subject}", "_", "{chance.choice(["", "i"])}")'
        assert evaluate(Expr(text)) == their_value(text), text


def test_a_tree_comes_back_from_its_text():
    chance = random.Random(6)
    for _ in range(500):
        tree = parse_tree(random_expression(chance, 4))
        assert repr(parse_tree(unparse_tree(tree))) == repr(tree)
