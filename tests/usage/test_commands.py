import csv
import getpass
import json

import pytest

from tests.support.pools import wait_until
from tests.support.usage import record_an_hour_a_day

pytestmark = pytest.mark.slow


def test_stats_and_the_report_show_a_running_job(lab):
    assert lab.roost("run", "--", "sleep", "600").returncode == 0
    user = f"user.{getpass.getuser()}"

    def rows():
        return json.loads(lab.roost("stats", "--period", "hour", "--json").stdout)

    wait_until(lambda: any(row.get("jobs.Running") and row.get(user) for row in rows()))
    table = list(csv.DictReader(lab.roost("stats", "--csv", "--points", "2").stdout.splitlines()))
    assert 1 <= len(table) <= 2
    assert 0 < float(table[-1][user]) <= 1
    assert "Claimed" in lab.roost("stats").stdout

    report = lab.roost("report", str(lab.folder / "web"))
    assert report.stdout.strip() == str(lab.folder / "web/index.html")
    assert 'data-name="Running"' in (lab.folder / "web/index.html").read_text()


def test_one_job_is_counted_in_the_singular(lab):
    record_an_hour_a_day(lab, 2, {"jobs.Idle": 1, "finished": 1 / 120})
    stats = lab.roost("stats", "--period", "year").stdout
    assert "1 job finished" in stats and "1 job queued on average" in stats


def test_a_pool_that_is_up_an_hour_a_day_is_credited_with_those_hours_alone(lab):
    record_an_hour_a_day(lab, 300, {"user.ana": 2, "finished": 0.5})
    stats = lab.roost("stats", "--period", "year")
    assert "9,000 jobs finished, 600 core-hours used" in stats.stdout, stats.stderr
