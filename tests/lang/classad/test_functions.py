"""What the conformance cases leave out. The answers are HTCondor's, except where Roost is kinder."""

import os
import pwd
import re
import time
from pathlib import Path

import pytest

from roostd.lang.classad import ERROR, Expr, evaluate, parse
from roostd.lang.classad.functions.table import FORMS

JOB = {
    "Least": 10,
    "Site": "north",
    "RequireGPUs": Expr("Mem > Least"),
    "Odd": Expr("Foo + Least + TARGET.Bar + MY.Baz"),
    "Scaled": Expr("1.5*Least"),
}
SLOT = {"Site": "south", "Cards": [{"Mem": 8}, {"Mem": 40}]}


@pytest.fixture(autouse=True)
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def check(text, expected):
    assert repr(evaluate(parse(text), JOB, SLOT)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pow(-2, 3)", -8),
        ('stringListMax("-3,-1")', -1),
        ('stringListAvg("1,2")', 1.5),
        ("pow(3, 39)", 3**39),
    ],
)
def test_roost_is_right_where_htcondor_is_plainly_wrong(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1.0 / 0", float("-inf")),
        ("1e308 * 10", ERROR),
        ('int("0x1A")', 26),
        ("quantize(5000, {128, 512, 2048})", 6144),
        ("quantize(-5, 2)", -4),
        ("random(1)", 0),
        ("random(0)", ERROR),
        ("random() < 1 && isReal(random(2.0))", True),
        ("avg({})", 0),
        ('stringListSum("1x,2")', 3.0),
        ('split("a, ,b")', ["a", "", "b"]),
        ('split("a,;b", ",;")', ["a", "b"]),
        ('substr("café!", 3, 2)', "é"),
        ('toUpper("é")', "é"),
        ('splitSlotName("host")', ["", "host"]),
        ('versioncmp("1.100", "1.9")', 2),
        ('versioncmp("000", "00")', -1),
        ('string([b = 1+2; a = "x"])', '[ a = "x"; b = 1 + 2 ]'),
        ("debug(1 + 2)", 3),
    ],
)
def test_numbers_and_text(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'regexp("^(\w+) \1$", "go go")', True),
        (r'regexp("^(?<w>a|b)\k<w>$", "ab")', False),
        (r'regexp("\Qa.b\E", "axb")', False),
        (r'regexp("\x41\h\bb\z", "A b")', True),
        ('regexp("^[]a-]+$", "]-a")', True),
        ('regexp("^b$", "a\nb\nc", "m")', True),
        ('regexp("a.b", "a\nb")', False),
        ('regexp("a.b", "a\nb", "s")', True),
        ('regexp("a(?i)b", "AB")', False),
        ('regexp("a{x", "a{x")', True),
        ('regexp("a**", "a")', ERROR),
        (r'regexp("\y", "y")', ERROR),
        ('regexp("(?<=a+)b", "ab")', ERROR),
        ('regexp("[z-a]", "a")', ERROR),
        ('regexps("b", "abcb", "X", "fg")', "aXcX"),
        (r'regexps("(a)|(b)", "b", "[\1|\2]")', "[|b]"),
        (r'regexps("(a)", "a", "\5")', ERROR),
        (r'replaceAll("\b", "ab cd.", "_")', "_ab_ _cd_."),
    ],
)
def test_regular_expressions(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('int(absTime("2024-03-05T06:07:08+01:00"))', 1709615228),
        ('string(absTime("20240305T060708-0500"))', "2024-03-05T06:07:08-05:00"),
        ('absTime("2024-03-05")', Expr('absTime("2024-03-05T00:00:00-00:00")')),
        ('absTime("junk")', ERROR),
        ("absTime(0, 0) == absTime(0, 3600)", True),
        ("absTime(0, 0) =?= absTime(0, 3600)", False),
        ("absTime(50) - absTime(5)", Expr('relTime("45")')),
        ("int(absTime(50) + relTime(5) * 2)", 60),
        ("absTime(5) + 1", ERROR),
        ('real(relTime("1+02:03:04"))', 93784.0),
        ('real(relTime("-1d 2h 3m 4.5s"))', -93784.5),
        ("string(relTime(65))", "01:05"),
        ("{isAbsTime(absTime()), isRelTime(dayTime()), int(timeZoneOffset())}", [True, True, 0]),
        ("{getYear(absTime(0)), getMonth(absTime(0)), getDayOfMonth(absTime(0))}", [1970, 1, 1]),
        ("{getDayOfWeek(absTime(0)), getDayOfYear(absTime(0)), getHours(absTime(7200))}", [4, 0, 2]),
        ("{getDays(relTime(90061)), getMinutes(relTime(-90061)), getSeconds(relTime(62.5))}", [1, -1, 2]),
        ("splitTime(absTime(5, 3600)).Hours", 1),
        ("splitTime(relTime(-90061.5)).Days", -1),
        ("formatTime(0)", "Thu Jan  1 00:00:00 1970"),
        ('formatTime(86400, "%Y-%m-%d %j")', "1970-01-02 002"),
    ],
)
def test_times(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("countMatches(MY.RequireGPUs, TARGET.Cards)", 1),
        ("countMatches(Mem > 1, Missing)", 0),
        ("evalInEachContext(Mem * 2, Cards)", [16, 80]),
        ("evalInEachContext(strcat(Site), Cards)", ["south", "south"]),
        ("evalInEachContext(Mem, {1, undefined})", [ERROR, None]),
        ("unparse(Scaled)", "1.500000000000000E+00 * Least"),
        ("unresolved(Odd)", "Bar,Baz,Foo"),
        ('unresolved(Odd, "^B")', True),
        ("[z = 1].Site", "north"),
        ('[z = 1]["Site"]', None),
        ("[a = Cards].a", None),
    ],
)
def test_scopes(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("argsToList(\"a 'b c'\")", ["a", "b c"]),
        ('argsToList(listToArgs({"it\'s", "", "b c"}))', ["it's", "", "b c"]),
        ('listToArgs({"b c"}, 1)', ERROR),
        ('envV1ToV2("A=1;B=2")', "A=1 B=2"),
        ('mergeEnvironment("A=1 B=2", undefined, "A=3")', "A=3 B=2"),
        ('userHome("root")', os.path.normpath(pwd.getpwnam("root").pw_dir)),
        ('userHome("no such user", "/tmp")', "/tmp"),
        ('userMap("groups", "mia", "a", "none")', "none"),
    ],
)
def test_arguments_environments_and_users(text, expected):
    check(text, expected)


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[3] / "docs" / "classads.md").read_text(encoding="utf-8")
    table = page.partition("## Functions")[2].partition("Patterns are")[0]
    assert {name.lower() for name in re.findall(r"`(\w+)`", table)} == set(FORMS)
