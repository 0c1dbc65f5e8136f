"""Targets for ClassAds, their regular expressions, and a job's arguments and environment."""

import json
import re

from roostd.lang import arguments, classad, dependencies, units
from roostd.lang.classad import Expr, clauses
from roostd.lang.classad.functions.table import FORMS
from roostd.lang.classad.parser import parse_tree
from roostd.lang.classad.unparser import unparse_tree
from roostd.wire import codec
from tests.fuzz.target import Target, conformance, refusable, text_of

_MY = {
    "a": 1,
    "b": Expr("a + TARGET.c"),
    "s": "café, 2",
    "l": [1, 2.5, "x", None, [True]],
    "r": {"a": Expr("b"), "n": -(2**63)},
    "loop": Expr("loop + 1"),
}
_TARGET = {"c": 2**63 - 1, "Memory": 2048, "Name": "slot1@node1", "x": float("inf")}


def check_expression(data):
    text = text_of(data)
    result = classad.evaluate(Expr(text), _MY, _TARGET)  # whether or not it parses
    json.dumps(classad.to_json(result), allow_nan=False)
    codec.loads(codec.dumps(result))
    classad.unparse(result)
    value = classad.parse(text)
    classad.references(value, _MY)
    classad.depends_on_time(value, _MY)
    for clause in clauses.conjuncts(value, _MY):
        clauses.comparison(clause)
        clauses.foreign_names(clause, _MY)


def check_round_trip(data):
    text = text_of(data)
    written = unparse_tree(parse_tree(text))
    try:
        again = unparse_tree(parse_tree(written))
    except classad.ExprError as error:
        assert "nested over" in str(error), f"{written!r} does not parse: {error}"  # `?:` gains brackets
    else:
        assert again == written or "-0" in written  # which is 0
    if not re.search("(?i)random|time", text):
        before, after = (classad.evaluate(Expr(each), _MY, _TARGET) for each in (text, written))
        assert repr(before) == repr(after)


def check_string(text):
    assert classad.parse(classad.quote(text)) == text


def check_regex(data):
    pattern, subject, options, replacement, *_ = (*text_of(data).split("\n", 3), "", "", "")
    ad = {"P": pattern, "S": subject, "O": options, "R": replacement}
    found = classad.evaluate(Expr("regexp(P, S, O)"), ad)
    assert found is classad.ERROR or isinstance(found, bool)
    for call in ("regexps(P, S, R, O)", "replace(P, S, R, O)", "replaceall(P, S, R, O)"):
        replaced = classad.evaluate(Expr(call), ad)
        assert replaced is classad.ERROR or isinstance(replaced, str)


def check_arguments(data):
    text = text_of(data)
    check_string(text)
    words = text.split("\x1f")
    assert arguments.split_arguments(arguments.join_arguments(words)) == words
    with refusable():
        units.format_size(units.parse_size(text, units.MB))
    with refusable():
        asked = dependencies.parse(text)
        assert dependencies.parse(dependencies.written(asked)) == asked
    with refusable():
        variables = arguments.split_environment(text)
        assert arguments.split_environment(arguments.join_environment(variables)) == variables
    arguments.split_arguments(text)


def _expressions():
    return [case["expr"] for case in conformance("classad.jsonl")]


_OPERATORS = '=?= =!= ?: >>> && || isnt undefined error MY. TARGET. 9223372036854775807 1e308 0x -1 \\" l r s'
_WORDS = f'{_OPERATORS} {" ".join(f"{name}(" for name in FORMS)} %d %s %Y real("NaN") real("INF")'

TARGETS = {
    "classad": Target(check_expression, _expressions, _WORDS),
    "unparse": Target(check_round_trip, _expressions, _OPERATORS),
    "regex": Target(
        check_regex,
        lambda: [
            "^slot(\\d+)@(.*)$\nslot12@node1\ni\n\\2-\\1",
            "(a|ab)*?c{2,5}[^x-z[:digit:]]\nababccq\nms\n\\0",
            "(?<=a)(?!b)(?>c+)(?P<n>d)\\1\\b\naccdd e\nx\n",
            "(?i:é)++\\x41\\Q.\\E$\nÉéA.\ngf\n\\\\",
        ],
        "(?: (?= (?! (?<= (?<! (?> (?P< (?i) (?# {99999} [[:alpha:]] \\1 \\g{1} \\k< \\x{ \\Q \\E \\z *+ ??",
    ),
    "arguments": Target(
        check_arguments,
        lambda: ["one 'two words' 'it''s' ''", "A=1 B='x y' C=", "a\x1f\x1f'b\\", "2.5 GB", "afterok:1.2:3"],
        "'' afterany: afternotok: after: KiB TB e308",
    ),
}
