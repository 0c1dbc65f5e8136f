import os

import pytest

from roostd.errors import SourceError
from roostd.lang.macros.expander import Scope
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Macros
from tests.support.conformance import write_files


@pytest.fixture
def read(tmp_path):
    def read(text, files=None):
        write_files(tmp_path, files or {})
        macros = Macros()
        reader = Reader(macros, Scope(macros.find, os.environ), str(tmp_path))
        reader.read(text, "file")
        return {macro.name: macro.text for macro in macros}, [str(notice) for notice in reader.notices]

    return read


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("$(n) > 3", True),
        ("$(n) > 3 && $(n) < 5", False),
        ("! $(n) > 9", True),
        ("!false && false", False),
        ('"$(word)" == "FAST"', True),
        ("defined $(word)", False),
        ("defined $(n)", True),
        ("defined $(nope)", False),
        ("! $(nope)", True),
        ("version == 25.7", True),
        ("version > 25.7", False),
        ("version >= 8", True),
        ("true # note", True),
    ],
)
def test_conditions(read, condition, holds):
    macros, _ = read(f"n = 5\nword = fast\nif {condition}\ntaken = 1\nendif")
    assert ("taken" in macros) == holds


def test_a_skipped_branch_is_neither_checked_nor_run(read):
    text = "if false\nnot a statement\nerror : no\nif nonsense\nendif\nx @=end\nendif\n@end\nendif\ny = 1"
    assert read(text) == ({"y": "1"}, [])


def test_else_if_is_else_as_in_htcondor_and_is_warned_of(read):
    macros, notices = read("if false\nelse if false\nx = 1\nendif")
    assert macros == {"x": "1"}
    assert notices == ["file:2: what follows `else` is ignored. Write `elif`."]


def test_pasted_spaces_around_names_are_spaces(read):
    assert read("\xa0\xa0a\xa0=\xa01\xa0\n\u200bb\u200b = 2")[0] == {"a": "1", "b": "2"}


def test_keywords_can_be_names(read):
    assert read("error = a:b\ninclude = 2\nuse = 3")[0] == {"error": "a:b", "include": "2", "use": "3"}


def test_a_warning_statement_is_expanded(read):
    assert read("a = 1\nwarning : a is $(a)")[1] == ["file:2: a is 1"]


@pytest.mark.parametrize(
    "statement",
    ["include command : ./make 5", "include : ./make 5 |", "include command into no.cache : ./make 5"],
)
def test_a_command_can_be_included(read, statement, tmp_path):
    assert read(statement, {"make": "#!/bin/sh\necho x = $1\n"})[0] == {"x": "5"}
    assert os.listdir(tmp_path) == ["make"]


def test_a_commands_cache_is_read_in_its_place(read):
    assert read("include command into cache : false", {"cache": "x = 1"})[0] == {"x": "1"}


def test_a_file_that_is_not_in_the_working_folder_is_found_beside_its_includer(read):
    assert read("include : sub/a", {"sub/a": "include : b", "sub/b": "x = 1"})[0] == {"x": "1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nif true\nb = 1", "file:2: this `if` has no `endif`"),
        ("endif", "no `if` before it"),
        ("if true\nelse\nelif true\nendif", "file:3: `elif` comes after the `else`"),
        ("if fast\nendif", "neither true nor false"),
        ("X += y", r"Write `X = \$\(X\) y`"),
        ("X+=y", r"Write `X = \$\(X\) y`"),
        ("a-b = 1", "cannot be a name"),
        ("NAME value", "Write `NAME = value`"),
        ("use ROLE : Execute", "`use ROLE : Execute` names one of HTCondor's templates"),
        ("a = 1\nerror : a is $(a)", "file:2: error : a is 1"),
        ("include common", "Write `include : common`"),
        ("include : gone", "file:1: gone: no such file"),
        ("include : bad", "bad:2: "),
        ("include : ping", "includes itself, in a loop"),
        ("include : fan0", "more than 1,000 files"),
        ("include command : false", "`false` failed with exit status 1"),
        ("include command : ./gone", "cannot be run"),
    ],
)
def test_faults_name_their_line_and_the_fix(read, text, message):
    files = {"bad": "a = 1\n?", "ping": "include : pong", "pong": "include : ping", "fan15": ""}
    files |= {f"fan{n}": f"include : fan{n + 1}\n" * 2 for n in range(15)}
    with pytest.raises(SourceError, match=message):
        read(text, files)
