"""Tables that go to a pipe."""

from roost.cli.output import Column, TablePrinter


def offsets_of_the_second_column(capsys, cells):
    TablePrinter([Column("FIRST", str, share=1), Column("|", lambda _: "|")]).print(cells)
    return [line.index("|") for line in capsys.readouterr().out.splitlines()]


def test_a_short_table_stays_in_line(capsys):
    assert offsets_of_the_second_column(capsys, ["a", "b" * 200, "c"]) == [202] * 4


def test_one_long_cell_is_whole_and_does_not_pad_a_long_listing(capsys):
    assert offsets_of_the_second_column(capsys, ["b" * 200, *"a" * 1000]) == [42, 202, *[42] * 1000]
