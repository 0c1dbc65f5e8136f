import pytest

from roostd.errors import RoostError
from roostd.lang.units import KB, MB, format_size, parse_size


@pytest.mark.parametrize(
    ("text", "megabytes"),
    [("512", 512), ("2GB", 2048), ("2 GiB", 2048), ("2\xa0g", 2048), (".5G", 512), ("1025K", 2), ("1T", MB)],
)
def test_sizes_are_rounded_up_to_the_unit(text, megabytes):
    assert parse_size(text, MB) == megabytes


@pytest.mark.parametrize("text", ["", "2 gigs", "-1", "1,5G", "G", ".", "9" * 40])
def test_what_is_not_a_size_gets_an_example(text):
    with pytest.raises(RoostError, match=r"Write 2GB or 2048 \(MB\)"):
        parse_size(text, MB)


@pytest.mark.parametrize(
    ("size", "text"), [(0, "0 B"), (KB, "1 KB"), (8 * MB, "8 MB"), (1536 * MB, "1.5 GB")]
)
def test_sizes_are_shown_in_the_largest_unit_that_fits(size, text):
    assert format_size(size) == text
