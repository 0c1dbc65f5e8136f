import platform

import pytest

from roostd.errors import SourceError
from roostd.lang.config import Config
from tests.support.conformance import write_files


@pytest.fixture
def load(tmp_path):
    def load(text, files=None, **options):
        write_files(tmp_path, {"roost.conf": text, **(files or {})})
        return Config.load(tmp_path / "roost.conf", **options)

    return load


def test_a_file_builds_on_the_defaults_and_they_see_its_values(load):
    config = load("LIST = $(LIST), b\nBASE = 2", defaults={"LIST": "a", "BASE": "1", "TWICE": "$(BASE) * 2"})
    assert (config.get("LIST"), config.get("TWICE")) == ("a, b", "2 * 2")
    assert config.names() == ["LIST", "BASE", "TWICE"]


def test_a_policy_can_use_htcondors_own_macros_or_replace_them(load):
    config = load("KILL = $(ActivityTimer) > $(MINUTE)\nStateTimer = 5\nWHERE = $(OPSYS) $(StateTimer)")
    assert config.get("KILL") == "(time() - EnteredCurrentActivity) > 60"
    assert config.get("WHERE") == f"{platform.system().upper()} 5"


def test_a_definition_says_where_it_was_made(load, tmp_path):
    config = load("\nName = a \\\n $(B)", defaults={"B": "b"})
    assert config.definition("NAME") == ("Name", "a $(B)", str(tmp_path / "roost.conf"), 2)
    assert config.definition("b").source == "default"
    assert config.definition("nope") is None


def test_the_first_prefix_that_has_a_name_wins_even_inside_macros(load):
    config = load("CPUS = 1\nSTARTD.CPUS = 2\nnode1.CPUS = 3\nTEXT = $(CPUS) cores")
    values = [config.get("TEXT", prefixes) for prefixes in ((), ["startd"], ["NODE1", "startd"], ["other"])]
    assert values == ["1 cores", "2 cores", "3 cores", "1 cores"]


def test_a_prefixed_setting_can_extend_the_plain_one(load):
    assert load("X = a\nSTARTD.X = $(X) b\nn1.X = $(X) c").get("X", ["n1", "startd"]) == "a b c"


def test_overrides_come_after_local_files_and_may_be_missing(load, tmp_path):
    files = {"local": "X = $(X) local", "set": "X = $(X) set"}
    text = "X = root\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)/local"
    assert load(text, files, overrides=[tmp_path / "gone", tmp_path / "set"]).get("X") == "root local set"


def test_local_files_that_name_each_other_are_read_once(load):
    files = {name: f"X = $(X){name}\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)/{to}" for name, to in ("ab", "ba")}
    assert load("LOCAL_CONFIG_FILE = $(CONFIG_ROOT)/a", files).get("X") == "ab"


def test_a_local_file_can_be_a_command(load):
    assert load("LOCAL_CONFIG_FILE = /bin/echo X = 7 |").get("X") == "7"


def test_the_files_of_a_local_folder_can_be_excluded_by_a_pattern(load):
    text = "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/d\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = [.]bak$"
    assert load(text, {"d/a~": "X = a", "d/b.bak": "X = b"}).get("X") == "a"


def test_a_missing_local_file_is_laid_at_the_line_that_names_it(load):
    with pytest.raises(SourceError, match=r"roost.conf:2: .*REQUIRE_LOCAL_CONFIG_FILE = false"):
        load("\nLOCAL_CONFIG_FILE = /no/such/file")


def test_a_comment_in_a_value_is_kept_and_warned_of(load):
    config = load('A = 1 # one\nB = "a # b"')
    assert config.get("A") == "1 # one"
    assert [(notice.line, "`# one`" in notice.message) for notice in config.warnings] == [(1, True)]


def test_a_file_saved_by_notepad_reads_the_same(load):
    assert load("A = é \\\r\n b\r\n".encode("utf-16")).get("A") == "é b"
