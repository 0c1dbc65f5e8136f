"""Which job is taken for a flood, on a disk whose readings are made up."""

import pytest

from roostd.lang.units import GB, MB
from roostd.startd.starter.disk_watch import Gauge, Reading


def free_when_stopped(free, own, others=0, used=0, allowed=64 * MB):
    """The job and others write so many bytes a second. None if the disk fills with the job left alone."""
    gauge = Gauge(allowed)
    for second in range(1, 1_000_000):
        free, used = free - own - others, used + own
        if free <= 0:
            break
        if gauge.culprits_use(Reading(second, free, GB), lambda used=used: used):
            return free
    return None


@pytest.mark.parametrize("rate", [5 * MB, 100 * MB, 2 * GB])
def test_a_flood_of_any_speed_is_stopped_short_of_the_room_that_is_kept(rate):
    assert GB <= free_when_stopped(50 * GB, rate) <= GB + 4 * rate


def test_a_trickle_goes_on_until_ten_minutes_before_the_disk_is_full():
    assert free_when_stopped(2 * GB, 100_000) == pytest.approx(60e6, rel=0.01)


def test_a_job_is_not_stopped_within_its_request_or_for_what_others_write():
    assert free_when_stopped(50 * GB, 100 * MB, allowed=60 * GB) is None
    assert free_when_stopped(50 * GB, 0, others=100 * MB, used=10 * GB) is None
    assert free_when_stopped(50 * GB, 1000, others=100 * MB, used=10 * GB) is None
