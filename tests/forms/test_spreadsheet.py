import pytest

from roost.forms.spreadsheet import Reading, read_columns
from roostd.errors import SourceError

TABLE = {"name": ["béta, or so", "c"], "load": ["0.5", "1250.75"]}
CLEAN = 'name,load\n"béta, or so",0.5\nc,1250.75\n'


@pytest.fixture
def read(tmp_path):
    def read(content, reading=None):
        path = tmp_path / "cases.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_columns(path, reading)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip().encode("cp1252"),
        "name\tload\r\nbéta, or so\t0,5\r\nc\t1250,75\r\n".encode("utf-16"),
        "name;load\nbéta, or so;0,5\nc;1.250,75\n",
        "sep=;\nname;load\nbéta, or so;0.5\nc;1250.75",
        "\nname ; load;;\n;;;\nbéta, or so ; 0,5;;\n\nc;1\u202f250,75;;\n;;;\n",
        "Runs of May;\n;\nname;load\nbéta, or so;0,5\nc;1250,75\n",
        "Runs of May\nname;load\nbéta, or so;0,5\nc;1250,75\n",
        "Runs of May\nname\tload\nbéta, or so\t0.5\nc\t1250.75\n",
        f"Runs of May\n{CLEAN}",
        f"# exported today\n{CLEAN}",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == TABLE


def test_a_typographic_minus_and_wide_digits_are_made_plain_in_numbers_alone(read):
    table = read("a;b\n\u22120,5;x\u2212y\n\uff11\uff12;1\u20132\n")
    assert table == {"a": ["-0.5", "12"], "b": ["x\u2212y", "1\u20132"]}


def test_one_column_may_have_decimal_commas(read):
    assert read("load\n0,5\n0,75\n") == {"load": ["0.5", "0.75"]}


@pytest.mark.parametrize("cells", [["Lee, Ana", "Ruiz, Mia"], ["make; test", "make; run"], ["a, 1", "b, 2"]])
def test_the_header_of_one_column_is_not_taken_for_a_title(read, cells):
    assert read("\n".join(["what", *cells])) == {"what": cells}


def test_a_word_among_numbers_does_not_keep_them_from_being_read(read):
    assert read("a;b\n0,5;x\nnot yet;x\n0,7;x\n")["a"] == ["0.5", "not yet", "0.7"]


def test_text_and_padded_numbers_are_kept_as_they_are(read):
    table = read('id;Load (%);note\n007;1,5;1.2.3\n008;2;"two\nlines"\n')
    assert table == {"id": ["007", "008"], "Load": ["1.5", "2"], "note": ["1.2.3", "two\nlines"]}


@pytest.mark.parametrize(
    ("reading", "value"), [(Reading.COMMA, "1.234"), (Reading.POINT, "1234"), (Reading.TEXT, "1,234")]
)
def test_an_ambiguous_number_is_read_as_told(read, reading, value):
    assert read("a;b\n1,234;x\n", reading)["a"] == [value]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1;x\n1,234;x\n", r":3: 1,234 under a .*decimal comma"),
        ("a;b\n0.5;x\n0,7;x\n", r":3: 0,7 under a"),
        ("a;b\n1.234;x\n", r":2: 1.234 under a"),
        ('a,b\n"1,2",x\n', r":2: 1,2 under a .*as text"),
        ("a;b,c\n1;2,3\n", "semicolons or by commas"),
        ("a,b\n0,5,x\n", ":2: the row has 3 cells"),
        ("a,b\n1,2\n3\n", ":3: the row has 1 cell and"),
        ('a,b\n1,"x\n2,y\n', ":2: a quoted cell"),
        ("1,2\n3,4\n", "must name the columns"),
        ("a,A\n1,2\n", "two columns"),
        ("a,,c\n1,2,3\n", "no name"),
        ("a,b\nms,kg\n1,2\n3,4\n", ":2: .*second header"),
        ("a,b\nx,2\nTotal,2\n", ":3: .*totals"),
        ("a,b\n", "no rows"),
        ("\n", "empty"),
        (b"PK\x03\x04", "Excel"),
    ],
)
def test_a_doubtful_table_is_refused_at_its_line(read, content, message):
    with pytest.raises(SourceError, match=message):
        read(content)
