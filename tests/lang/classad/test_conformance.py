"""The answers in `conformance/classad.jsonl` are those of HTCondor 25.7.2."""

import json
from pathlib import Path

import pytest

from roostd.lang import classad

LINES = (Path(__file__).parents[1] / "conformance" / "classad.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def ad_from(texts):
    ad = {}
    for name, text in texts.items():
        classad.put(ad, name, classad.parse(text))
    return ad


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_an_expression_has_the_value_that_htcondor_gives(case):
    if case["expect"]["type"] == "syntax_error":
        with pytest.raises(classad.ExprError):
            classad.parse(case["expr"])
        return
    value = classad.evaluate(classad.parse(case["expr"]), ad_from(case["my"]), ad_from(case["target"]))
    plain = None if value is classad.ERROR else classad.to_json(value)
    assert {"type": classad.type_name(value), "value": plain} == case["expect"], case["expr"]
