import json
import re
import time
from pathlib import Path

import pytest

from roostd.jobs import JobStatus
from roostd.lang.classad import (
    ERROR,
    Expr,
    attribute,
    depends_on_time,
    evaluate,
    is_name,
    is_true,
    lookup,
    put,
    references,
    spelling,
    to_json,
)


def test_a_well_known_name_is_stored_in_its_one_spelling():
    ad = {}
    put(ad, "requestcpus", 2)
    assert ad == {"RequestCpus": 2}
    assert lookup(ad, "REQUESTCPUS") == 2


def test_another_name_keeps_its_first_spelling_and_is_found_in_any():
    ad = {}
    put(ad, "myGroup", "a")
    put(ad, "MYGROUP", "b")
    assert ad == {"myGroup": "b"}
    assert attribute(ad, "mygroup") == evaluate(Expr("TARGET.MyGroup"), {}, ad) == "b"


def test_every_documented_attribute_is_well_known():
    page = (Path(__file__).parents[3] / "docs" / "attributes.md").read_text(encoding="utf-8")
    names = re.findall(r"`([A-Z]+[a-z]\w*)`", page)
    assert "RequestCpus" in names
    assert [name for name in names if spelling(name.lower()) != name] == []


@pytest.mark.parametrize("text", ["", "1a", "a b", "a.b", "é", "True", "isnt"])
def test_what_cannot_be_a_name(text):
    assert not is_name(text)


def test_only_true_and_numbers_other_than_zero_are_true():
    values = [True, 2, -0.5, False, 0, 0.0, "true", None, ERROR, [1], Expr("true")]
    assert [value for value in values if is_true(value)] == [True, 2, -0.5]


def test_an_enumeration_in_an_ad_is_its_number():
    assert evaluate(Expr("JobStatus =?= 5"), {"JobStatus": JobStatus.HELD}) is True


def test_expressions_inside_stored_lists_and_ads_are_evaluated():
    ad = {"N": 2, "Sizes": [Expr("N * 2")], "Card": {"memory": Expr("N + 1")}}
    assert evaluate(Expr("{Sizes[0], Card.Memory, Card}"), ad) == [4, 3, {"memory": 3}]


def test_changing_a_result_does_not_change_the_next():
    evaluate(Expr("{1, 2}")).append(3)
    assert evaluate(Expr("{1, 2}")) == [1, 2]


@pytest.mark.parametrize(
    ("my", "target"),
    [
        ({"A": Expr("A + 1")}, {}),
        ({"A": Expr("B"), "B": Expr("MY.A")}, {}),
        ({"A": Expr("TARGET.A")}, {"A": Expr("TARGET.A")}),
        ({"A": Expr("[b = c; c = b].b")}, {}),
        ({"A": Expr('eval("A")')}, {}),
    ],
)
def test_a_circular_reference_is_undefined(my, target):
    assert attribute(my, "A", target) is None


def test_one_expression_in_both_ads_is_not_circular():
    shared = Expr("Own ?: TARGET.A")
    assert evaluate(Expr("A"), {"A": shared}, {"A": shared, "Own": 0, "Other": 1}) == 0
    assert evaluate(Expr("A"), {"A": shared, "Own": None}, {"A": shared, "Own": 7}) == 7


def test_the_clock_can_be_simulated():
    assert evaluate(Expr("{time(), CurrentTime}"), {"CurrentTime": 50}) == [50, 50]
    before = int(time.time())
    assert all(
        before <= now <= time.time() for now in evaluate(Expr("{time(), CurrentTime, MY.CurrentTime}"))
    )


def test_references_are_followed_through_the_ad():
    ad = {"Fits": Expr("TARGET.Memory > MY.Need && Fits"), "Need": 4, "Unused": Expr("Disk")}
    assert references(Expr("fits || size(Name) > 1"), ad) == {"fits", "memory", "need", "name"}


@pytest.mark.parametrize("text", ['eval("a")', "MY[Name]", "size(TARGET)"])
def test_references_that_cannot_be_known_are_a_star(text):
    assert "*" in references(Expr(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Age > 5", True),
        ("CurrentTime", True),
        ("random()", True),
        ("formatTime()", True),
        ("formatTime(QDate)", False),
    ],
)
def test_dependence_on_time(text, expected):
    assert depends_on_time(Expr(text), {"Age": Expr("time() - QDate")}) is expected


def test_json_has_expressions_for_what_it_cannot_hold():
    ad = {"A": Expr("B + 1"), "L": [None, ERROR, float("inf")], "N": 1.5}
    assert json.loads(json.dumps(to_json(ad), allow_nan=False)) == {
        "A": "/Expr(B + 1)/",
        "L": [None, "/Expr(error)/", '/Expr(real("INF"))/'],
        "N": 1.5,
    }
