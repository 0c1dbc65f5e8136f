"""A past for a pool that has not started yet."""

import time

from roost.usage.graphs import DAY
from roostd.collector.samples import Stretch
from roostd.collector.store import UsageStore


def record_an_hour_a_day(lab, days, series):
    """As if the pool had been up for an hour on each of the last days, with these averages."""
    lab.layout.create()
    store = UsageStore(lab.layout.usage)
    totals = {name: value * 3600 for name, value in series.items()}
    for days_ago in range(days, 0, -1):
        start = time.time() - days_ago * DAY
        store.add(Stretch(start, start + 3600, 3600, totals))
    store.close()
