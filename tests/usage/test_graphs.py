import time
from datetime import datetime

import pytest

from roost.pools.base import Sample
from roost.usage.axes import amount, time_ticks, value_ticks
from roost.usage.graphs import JOBS, MOST_LAYERS, OTHERS, PERIODS, USERS, columns, layers, recorded_part
from roost.usage.period import Period


def test_layers_keep_their_order_and_leave_out_what_is_always_zero():
    samples = [
        Sample(0, 10, {"jobs.Held": 1, "jobs.Idle": 0}),
        Sample(10, 30, {"jobs.Running": 4, "user.a": 4}),
    ]
    assert layers(JOBS, samples) == [("Running", [0, 4], 3), ("Held", [1, 0], 0.25)]


def test_the_lightest_users_are_merged_and_nothing_is_lost():
    stack = layers(USERS, [Sample(0, 1, {f"user.u{cores}": cores for cores in range(1, 21)})])
    assert (len(stack), stack[0].name, stack[-1].name) == (MOST_LAYERS, "u20", OTHERS)
    assert sum(layer.mean for layer in stack) == 210


def test_a_column_is_the_average_over_its_time_and_a_gap_is_not_a_zero():
    samples = [Sample(0, 5, {"jobs.Idle": 2}), Sample(5, 15, {"jobs.Idle": 4}), Sample(30, 10, {})]
    assert columns(layers(JOBS, samples), samples, 0, 40, 4) == [[3], [4], None, [0]]


def test_a_young_pool_fills_the_graph_but_a_stopped_one_shows_its_gap():
    assert recorded_part([Sample(3590, 4, {})], 0, 3600) == (3590, 3594)
    assert recorded_part([Sample(100, 4, {})], 0, 3600) == (100, 3600)


def test_totals_are_weighted_by_time():
    busy = {"user.a": 3, "user.b": 1, "cores.Claimed": 4, "finished": 2, "jobs.Idle": 5, "jobs.Running": 4}
    samples = [Sample(0, 3600, busy), Sample(3600, 10800, {"cores.Unclaimed": 4})]
    assert list(Period(0, 14400, samples).totals().values()) == ["120", "4.0", "25%", "2"]


@pytest.mark.parametrize(
    ("peak", "ticks"),
    [(0, [1]), (0.3, [1]), (3.0000000001, [1, 2, 3]), (7, [2, 4, 6, 8]), (1001, [500, 1000, 1500])],
)
def test_value_ticks_are_round_whole_numbers(peak, ticks):
    assert value_ticks(peak, 5) == ticks


def test_amounts_are_short():
    values = (0, 0.01, 2.0, 2.26, 1234.5, 25_000, 999_999, 1_500_000)
    assert list(map(amount, values)) == ["0", "<0.1", "2", "2.3", "1234", "25k", "1M", "1.5M"]


@pytest.fixture
def madrid(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("period", "labels"),
    [
        ("hour", ["11:15", "11:30", "11:45", "12:00"]),
        ("day", ["12:00", "18:00", "30 Mar", "06:00", "12:00"]),
        ("week", ["24 Mar", "26 Mar", "28 Mar", "30 Mar"]),
        ("year", ["Apr", "Jul", "Oct", "2025"]),
    ],
)
def test_time_ticks_are_round_local_times_even_as_the_clocks_change(madrid, period, labels):
    end = datetime(2025, 3, 30, 12, 7).timestamp()
    found = [label for _, label in time_ticks(end - PERIODS[period], end, 5)]
    assert found == labels
