"""Each costly case here would outlast the test's timeout, or exhaust memory, if it were not stopped."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from roostd.lang.classad import ERROR, Expr, ExprError, evaluate, parse, to_json
from roostd.lang.classad.functions.table import FORMS
from roostd.lang.classad.limits import MAX_CHARACTERS, MAX_NESTING, MAX_TOKENS
from roostd.lang.classad.operators import BINARY
from roostd.lang.classad.runtime import PROGRAMS


@pytest.fixture(autouse=True)
def no_earlier_suspects():
    PROGRAMS.clear()


def doubling(template, last, length=60):
    """A0 reads A1 twice, which reads A2 twice, and so on."""
    return {f"A{n}": Expr(template.replace("@", f"A{n + 1}")) for n in range(length)} | {f"A{length}": last}


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ('"' + "x" * MAX_CHARACTERS + '"', "characters"),
        ("1" + "+1" * MAX_TOKENS, "operators"),
        ("(" * 5000 + "1" + ")" * 5000, "nested"),
        ("{" * 5000, "nested"),
        ("!" * 5000 + "a", "nested"),
        ("a" + ".a" * 5000, "nested"),
        ("a" + " ?: a" * 5000, "nested"),
    ],
    ids=lambda text: text[:12],
)
def test_text_past_a_limit_is_refused_by_name(text, limit):
    with pytest.raises(ExprError, match=limit):
        parse(text)


@pytest.mark.parametrize("template", ["(@ + 1)", "int(@ + 1)", "ifThenElse(true, @ + 1, 0)"])
def test_nesting_up_to_the_limit_works(template):
    text = "N"
    for _ in range(MAX_NESTING):
        text = template.replace("@", text)
    assert evaluate(Expr("A"), {"A": parse(text), "N": 0}) == MAX_NESTING


@pytest.mark.parametrize(
    "text",
    [
        " || ".join(f'(TARGET.Machine == "node{n}.lab")' for n in range(2000)),
        " || ".join(f'Machine =?= "node{n}.lab" && Cpus > 0' for n in range(500)),
        "".join(f'Machine == "node{n}.lab" ? true : ' for n in range(500)) + "false",
        "member(Machine, {" + ",".join(f'"node{n}.lab"' for n in range(2000)) + "})",
        'stringListMember(Machine, "' + ",".join(f"node{n}.lab" for n in range(20000)) + '")',
        'regexp("^(' + "|".join(rf"node{n}\.lab" for n in range(500)) + ')$", Machine)',
    ],
    ids=lambda text: text[:20],
)
def test_long_lists_of_machines_work(text):
    job = {"Requirements": parse(text)}
    assert evaluate(Expr("Requirements"), job, {"Machine": "node499.lab", "Cpus": 1}) is True
    assert evaluate(Expr("Requirements"), job, {"Machine": "other", "Cpus": 1}) is False


@pytest.mark.parametrize(
    "ad",
    [
        doubling("@ + @", 1),
        doubling("strcat(@, @)", "x"),
        doubling("{@, @}", 1),
        doubling('join(@, split("a b c d e f g h"))', "x"),
        doubling('replaceAll(".", @, "xxxxxxxx")', "x"),
        doubling("@", 1, length=2000),
        {"A0": Expr("eval(Again)"), "Again": "eval(Again)"},
        {"A0": Expr("[a = parent]")},
        {"A0": Expr("string({" + "S," * 5000 + "S})"), "S": "x" * 900_000},
        {"A0": Expr("string({" + "MY," * 5000 + "MY})"), "S": "x" * 900_000},
        {"A0": Expr(r'regexp("^(a*)*(a*)*(a*)*\1\2\3$", S)'), "S": "a" * 200 + "!"},
        {"A0": Expr('regexp("((a{1000}){1000}){1000}", "a")')},
    ],
    ids=lambda ad: ad["A0"].text[:24],
)
def test_a_costly_expression_is_error_in_any_thread(ad):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(evaluate, Expr("A0"), ad).result() is ERROR


def test_a_cost_cannot_be_hidden_from_the_budget_by_testing_for_error():
    assert evaluate(Expr("isError(A0)"), doubling("@ + @", 1)) is ERROR


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(a|aa)*$", "(a*)*b", "(.*a){12}$"])
def test_a_pattern_that_backtracks_still_gets_its_answer(pattern):
    assert evaluate(Expr("regexp(P, S)"), {"P": pattern, "S": "a" * 100 + "!"}) is False


def test_a_caller_with_little_stack_left_gets_error_and_others_are_unharmed():
    deep = Expr("(" * 90 + "1" + ")" * 90)

    def near_the_end():
        try:
            return near_the_end()
        except RecursionError:
            return evaluate(deep)

    assert near_the_end() is ERROR
    assert evaluate(deep) == 1


class CountedAd(dict):
    reads = 0

    def get(self, *arguments):
        self.reads += 1
        return super().get(*arguments)


def test_an_expression_that_keeps_running_out_is_refused_cheaply():
    ad = CountedAd(doubling("@ + @ + ProcId", 1, length=30))
    assert evaluate(Expr("A0"), ad) is ERROR
    one_full_budget = ad.reads
    for ad["ProcId"] in range(2000):
        assert evaluate(Expr("A0"), ad) is ERROR
    assert ad.reads < 30 * one_full_budget


def test_one_job_cannot_spoil_a_policy_for_the_others():
    slot = {"Start": Expr("Helper > 0"), "Helper": Expr("TARGET.A0")}
    hostile, honest = doubling("@ + @", 1, length=30), doubling("@ + @", 1, length=6)
    for _ in range(20):
        assert evaluate(slot["Start"], slot, hostile) is ERROR
    assert all(evaluate(slot["Start"], slot, honest) is True for _ in range(20))


def test_a_few_costly_ads_do_not_spoil_an_expression_for_their_like():
    ad = doubling("@ + @", 1, length=30)
    expression = Expr("ProcId % 10 == 0 ? A0 : A24")
    assert [evaluate(expression, ad | {"ProcId": n}) for n in range(50)] == [ERROR, *[64] * 9] * 5


ODD_VALUES = [
    *("0", "-1", "9223372036854775807", "-9223372036854775808", "1e308", "-1e308", "1e-320", "0.5"),
    *('real("inf")', 'real("nan")', "true", "undefined", "error", "{}", '{1, "a", {}}', "{1e308, 1e308}"),
    *("[a = b]", "MY", "absTime(0)", "relTime(-1.5)", "Odd", '""', '"%"', '"\'"', '"0x' + "f" * 300 + '"'),
    *('"0001-01-01"', '"9999-12-31T23:59:59-99:99"', '"1e999,-1e999"', '"(?<"', '"' + "9" * 400 + '"'),
]


def test_no_function_or_operator_raises_on_odd_values():
    chance = random.Random(3)
    ad = {f"V{n}": Expr(text) for n, text in enumerate(ODD_VALUES)}
    names = list(ad)
    ad["Odd"] = "\0\ud800é"
    calls = [f"{name}({one})" for name, form in FORMS.items() for one in names if form.fewest <= 1]
    for name, form in FORMS.items():
        counts = range(max(form.fewest, 2), min(form.most, 4) + 1)
        calls += [
            f"{name}({','.join(chance.choices(names, k=count))})" for count in counts for _ in range(30)
        ]
    pairs = list(itertools.product(names, repeat=2))
    calls += [f"{left} {symbol} {right}" for symbol in BINARY for left, right in chance.sample(pairs, 50)]
    results = {type(to_json(evaluate(Expr(call), ad))) for call in calls}
    assert results == {type(None), bool, int, float, str, list, dict}
