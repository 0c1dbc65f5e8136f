"""The record of changes, on files of our own."""

import ast
from contextlib import closing
from pathlib import Path

import pytest

from roost.install import on_host
from roost.install.on_host.programs import Refusal
from roost.install.on_host.record import Record


@pytest.fixture
def record(tmp_path):
    with closing(Record(str(tmp_path / "record"), str(tmp_path / "kept")).acquire()) as record:
        begin(record, "first")
        yield record


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "nsswitch.conf"
    path.write_bytes(b"passwd: files\n# caf\xe9\n")
    path.chmod(0o640)
    return path


def begin(record, summary, undo=()):
    record.begin({"summary": summary, "undo": [{"argv": argv} for argv in undo], "after_undo": []})


def test_undoing_restores_a_file_through_many_changes_and_leaves_no_trace(record, file, tmp_path):
    record.write(str(file), "one\n", 0o644)
    begin(record, "second")
    record.write(str(file), "two\n", 0o600)
    record.write(str(tmp_path / "new" / "deep" / "file"), "x", 0o644)
    assert record.undo(record.entries[1:]) == []
    assert file.read_text() == "one\n"
    record.undo(record.entries)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"passwd: files\n# caf\xe9\n", 0o640)
    assert list(tmp_path.iterdir()) == [file]


def test_later_edits_to_other_lines_outlive_the_undoing(record, file):
    file.write_text("passwd: files\nhosts: dns\n")
    record.write(str(file), "passwd: files nis\nhosts: dns\n", 0o644)
    file.write_text("passwd: files nis\nhosts: mdns dns\n")
    assert record.undo(record.entries) == []
    assert file.read_text() == "passwd: files\nhosts: mdns dns\n"


def test_a_later_edit_to_our_own_line_is_kept_aside(record, file, tmp_path):
    file.write_text("passwd: files\n")
    record.write(str(file), "passwd: files nis\n", 0o644)
    file.write_text("passwd: files nis ldap\n")
    (remark,) = record.undo(record.entries)
    (kept,) = (tmp_path / "kept").iterdir()
    assert str(kept) in remark
    assert (file.read_text(), kept.read_text()) == ("passwd: files\n", "passwd: files nis ldap\n")


def test_a_block_is_replaced_in_place_and_goes_alone(record, file):
    file.write_text("before\n")
    record.block(str(file), "one")
    file.write_text(file.read_text() + "after\n")
    record.block(str(file), "two")
    assert [line for line in file.read_text().splitlines() if line[0] != "#"] == ["before", "two", "after"]
    record.undo(record.entries)
    assert file.read_text() == "before\nafter\n"


def test_only_a_folder_that_roost_made_for_itself_goes_with_its_contents(record, tmp_path):
    (tmp_path / "theirs").mkdir()
    for name, ours in (("theirs", True), ("shared", False), ("ours", True)):
        record.folder(str(tmp_path / name), ours=ours)
        (tmp_path / name / "thesis").touch()
    (tmp_path / "ours" / "link").symlink_to(tmp_path / "theirs")
    record.undo(record.entries)
    assert sorted(path.parent.name for path in tmp_path.glob("*/thesis")) == ["shared", "theirs"]


def test_an_undoing_that_fails_stays_on_record(record, file, tmp_path):
    record.write(str(file), "ours\n", 0o644)
    record.end()
    begin(record, "second", undo=[["sh", "-c", "echo it is busy >&2; exit 1"]])
    with pytest.raises(Refusal, match='Cannot take back "second": it is busy'):
        record.undo(record.entries)
    stored = Record(str(tmp_path / "record"))
    assert (len(stored.entries), stored.unfinished, file.read_text()) == (2, ["second"], "ours\n")


@pytest.mark.parametrize(("text", "words"), [('{"version": 2}', "Upgrade Roost"), ("[", "damaged")])
def test_a_record_that_cannot_be_read_is_refused(tmp_path, text, words):
    (tmp_path / "record.json").write_text(text)
    with pytest.raises(Refusal, match=words):
        Record(str(tmp_path))


@pytest.mark.parametrize("path", sorted(Path(on_host.__path__[0]).glob("*.py")), ids=lambda path: path.name)
def test_what_runs_on_a_host_has_the_syntax_of_an_old_python(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 6))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert all(name.startswith(on_host.__name__) or not name.startswith(("roost", "__")) for name in imported)
