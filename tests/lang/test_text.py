import io

import pytest

from roostd.errors import SourceError
from roostd.lang.text import decode, read_stream, read_text

TEXT = "name = café\nqueue\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]
)
def test_every_encoding_and_line_end_reads_alike(encoding, end):
    assert decode(TEXT.replace("\n", end).encode(encoding), "f") == TEXT


def test_one_windows_line_does_not_garble_the_utf8_ones():
    assert decode("# “é”\n".encode("cp1252") + "é\n".encode(), "f") == "# “é”\né\n"


def test_joined_files_lose_their_inner_marks():
    assert decode("a\n".encode("utf-8-sig") * 2, "f") == "a\na\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"{\\rtf1 queue}", "Rich Text"),
        (b"PK\x03\x04", "Word or Excel"),
        (b"first\nsec\0ond\n", "f:2: .*NUL"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
    ],
)
def test_what_is_not_text_is_named(data, cause):
    with pytest.raises(SourceError, match=cause):
        decode(data, "f")


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    with pytest.raises(SourceError, match="no such file"):
        read_text(tmp_path / "gone")
    with pytest.raises(SourceError, match="is a folder"):
        read_text(tmp_path)


def test_the_limit_holds_for_files_and_for_streams(tmp_path):
    (tmp_path / "f").write_text("x" * 1024)
    assert len(read_text(tmp_path / "f", limit=1024)) == 1024
    with pytest.raises(SourceError, match="limit of 1023 B"):
        read_text(tmp_path / "f", limit=1023)
    with pytest.raises(SourceError, match="limit of 1 KB"):
        read_stream(io.BytesIO(b"x" * 1025), "pipe", limit=1024)
