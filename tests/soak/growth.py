"""Whether daemons grow. Each is compared with itself within one life, since a restart hides any leak."""

from statistics import median
from typing import NamedTuple

from roostd.collector.shell import RECENT_SECONDS

WARMING_SECONDS = 150.0  # in which SQLite's cache fills, and late imports are made
LEAST_SECONDS = 300.0
MOST_KIB, MOST_FILES = 1024, 3  # for what comes and goes: queued jobs and links
GRAPHS_KIB = 2.0  # a second, while the collector gathers the hour of samples that it keeps in memory


class Reading(NamedTuple):
    time: float
    kib: int  # of anonymous memory, resident or swapped
    files: int


class Life(NamedTuple):
    host: str
    daemon: str
    readings: list[Reading]

    @property
    def seconds(self):
        return self.readings[-1].time - self.readings[0].time

    def early_and_late(self, measure):
        """Medians of the first and the last third of its time after warming up."""
        warm = self.readings[0].time + WARMING_SECONDS
        values = [getattr(reading, measure) for reading in self.readings if reading.time >= warm]
        third = max(len(values) // 3, 1)
        return median(values[:third]), median(values[-third:])

    def allowed_kib(self):
        gathering = min(self.seconds, RECENT_SECONDS) - WARMING_SECONDS
        return MOST_KIB + (GRAPHS_KIB * gathering if self.daemon == "collector" else 0)


def long_lives(lives):
    return [life for life in lives if life.seconds >= LEAST_SECONDS]


def leaks(lives):
    for life in long_lives(lives):
        for measure, most in (("kib", life.allowed_kib()), ("files", MOST_FILES)):
            early, late = life.early_and_late(measure)
            if late - early > most:
                who = f"the {life.daemon} of {life.host}"
                yield f"{who} grew from {early:g} to {late:g} {measure} in a life of {life.seconds:.0f} s"
