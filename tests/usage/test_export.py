import csv
import io

from roost.pools.base import Sample
from roost.usage.export import as_rows, write_csv


def test_every_row_has_every_series():
    samples = [Sample(0, 60, {"jobs.Idle": 2}), Sample(60, 60, {"user.ann": 0.5}, down=20)]
    assert as_rows(samples) == [
        {"time": 0, "seconds": 60, "up": 60, "jobs.Idle": 2, "user.ann": 0},
        {"time": 60, "seconds": 60, "up": 40, "jobs.Idle": 0, "user.ann": 0.5},
    ]


def test_no_name_makes_a_formula_whichever_separator_the_spreadsheet_expects():
    file = io.StringIO()
    write_csv(
        [Sample(0, 60, {f"user.{name}": 1 for name in ("=1+1", "a;=1", 'b",@x', "c\n-1", "d\t+1")})], file
    )
    for delimiter in ",;\t":
        header, row = csv.reader(io.StringIO(file.getvalue()), delimiter=delimiter)
        assert all(cell[0].isalnum() for cell in header + row)
    assert file.getvalue().splitlines()[1] == "1970-01-01T00:00:00Z,60,60,1,1,1,1,1"
