"""Where HTCondor accepts a text, the value expected here is the one that condor_config_val 25.7 gives."""

import pytest

from roostd.errors import SourceError
from roostd.lang.macros.expander import Expander, Scope
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Line, Macros


def expand(value, definitions=""):
    macros = Macros()
    scope = Scope(macros.find, {"SET": "yes", "BLANK": ""})
    Reader(macros, scope).read(definitions, "file")
    return Expander(scope).expand(Line(value, "value", 1))


@pytest.mark.parametrize(
    ("modifiers", "part"),
    {
        "p": "/a/b/c/",
        "pb": "/a/b/c",
        "d": "c/",
        "dd": "b/c/",
        "ddb": "b/c",
        "n": "d.tar",
        "x": ".gz",
        "xb": "gz",
        "nx": "d.tar.gz",
        "dnx": "c/d.tar.gz",
        "pn": "/a/b/c/d.tar",
        "w": "\\a\\b\\c\\d.tar.gz",
        "qn": '"d.tar"',
        "qan": "'d.tar'",
    }.items(),
)
def test_f_picks_the_parts_of_a_path(modifiers, part):
    assert expand(f"$F{modifiers}(f)", "f = /a/b/c/d.tar.gz") == part


@pytest.mark.parametrize(
    ("definitions", "value", "expanded"),
    [
        ("f = .bashrc", "$Fn(f)|$Fx(f)", ".bashrc|"),
        ("f = a\\b\\c.d", "$Fu(f) $Fun(f)", "a/b/c.d c"),
        ('f = "a b/c.d"', "$Fn(f) $Fn(x/y.z)", "c y"),
        ("f = /a/c.tar.gz", "$BASENAME(f) $BASENAME(f,.tar.gz) $DIRNAME(f)", "c.tar.gz c /a/"),
        ("n = 3", "$REAL(n) $REAL(n,%.2f) $REAL(n,%g) $REAL(1/3.0)", "3 3.00 3.0 0.3333333333333333"),
        ("n = -3", "$INT(n,%x) $INT(n,%lld) $INT(n,a%i%%) $INT(true)", "fffffffd -3 a-3% 1"),
        ("n = 3", "$INT($(n) * (1 + 1)) $INT(max({1, 2}))", "6 2"),
        ('n = strcat("a", "b")\nm = hi', "$STRING(n) $STRING(m) $STRING(n,%4s)", "ab hi   ab"),
        ("k = 1 + 2", "$EVAL(k) $EVAL(1 > 0) $EVAL(1 + 1.5)", "3 true 2.500000000000000E+00"),
        ("s = abcdef\nn = 2", "$SUBSTR(s,n)|$SUBSTR(s,1+1,n)|$SUBSTR(nope,1)|$SUBSTR(s,-9,2)", "cdef|cd||ab"),
        ("", "$CHOICE(1, a b, c d )|$CHOICE(1,a,,c)", "c d|c"),
        ("", "$ENV(SET)|$ENV(NO)|$ENV(NO:d)|$ENV(BLANK:d)", "yes|UNDEFINED|d|"),
        ("a = 1", "$$(x$(a)) $$([$(a)+1]) $$$(a) $$INT(a)", "$$(x1) $$([1+1]) $$1 $$INT(a)"),
        (
            "",
            "$(date +%s) $(a-b) $(n:a=b) $int(1) $Fz(f) [$()]",
            "$(date +%s) $(a-b) $(n:a=b) $int(1) $Fz(f) []",
        ),
        ("a = $(nope)", "[$(a:default)] $(n:b(c))", "[] b(c)"),
        ("a = $(DOLLAR)(c)\nc = 1", "$(a)", "$(c)"),
        ("a = b\n$(a) = 1", "$(b)", "1"),
        ("f = a/b.c\nf = $Fn(f) x", "$(f)", "b x"),
    ],
)
def test_macros_and_functions_expand(definitions, value, expanded):
    assert expand(value, definitions) == expanded


def test_random_values_cover_their_range_and_no_more():
    assert {expand("$RANDOM_INTEGER(2, 8, 3)") for _ in range(200)} == {"2", "5", "8"}
    assert {expand("$RANDOM_CHOICE(list)", "list = a, b") for _ in range(200)} == {"a", "b"}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("$INT(lots)", '"lots" is not a number'),
        ("$INT(1,%s)", "not a format"),
        ("$INT(1,%999999999d)", "not a format"),
        ("$CHOICE(-1,a,b)", "no choice -1"),
        ("$RANDOM_INTEGER(5,1)", "lowest number first"),
        ("$SUBSTR(a)", r"is written \$SUBSTR\(name,start"),
    ],
)
def test_a_misused_function_is_reported_at_the_line_that_has_it(value, cause):
    with pytest.raises(SourceError, match=f"file:2: .*{cause}"):
        expand("$(a)", f"b = 1\na = {value}")


def doubling(first, times):
    return (
        f"a0 = {first}\n" + "".join(f"a{n + 1} = $(a{n})$(a{n})\n" for n in range(times)) + f"a = $(a{times})"
    )


@pytest.mark.parametrize(
    ("definitions", "cause"),
    [
        pytest.param("a = $(b)\nb = $(c)\nc = $(a)", "loop: a -> b -> c -> a", id="loop"),
        pytest.param(doubling("x", 45), "limit of 1 MB", id="doubling"),
        pytest.param("a = x\n" + "a = $(a)$(a)\n" * 60, "limit of 1 MB", id="doubling itself"),
        pytest.param("".join(f"a{'a' * n} = $Fn(aa{'a' * n})\n" for n in range(300)), "100 deep", id="chain"),
        pytest.param("a = " + "$(" * 500 + "b" + ")" * 500, "32 deep", id="nesting"),
        pytest.param("a = " + "$(b)" * 10_001, "10,000 macros", id="references"),
        pytest.param("a = " + ("x" * 999 + "\\\n") * 2000, "limit of 1 MB", id="continuation"),
        pytest.param("if true\n" * 65, "64 deep", id="if"),
    ],
)
def test_past_a_limit_the_limit_is_named(definitions, cause):
    with pytest.raises(SourceError, match=cause):
        expand("$(a)", definitions)


def test_doubling_nothing_is_not_exponential():
    assert expand("[$(a)]", doubling("", 90)) == "[]"
