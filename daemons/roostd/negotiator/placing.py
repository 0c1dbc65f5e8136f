"""Giving free cores to jobs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator

from roostd.ads import integer_of
from roostd.lang.classad import Ad, references
from roostd.matching import Request, matches, rank, requested
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Group, Match, likeness

_Key = tuple[float, float, int, str]


class Ranking:
    """Machines, best first, for all the groups that like them alike. Each group walks it once.

    A machine that has been carved is entered again, and its old entry is left for the walkers to skip.
    """

    def __init__(self, job: Ad, free: dict[str, Ad], names: Collection[str], carved: list[str]) -> None:
        self._job, self._free = job, free
        self._carved, self._caught_up = carved, len(carved)
        self._latest = {name: self._key(name) for name in names}
        self._keys = sorted(self._latest.values())
        self._reached: dict[str, int] = {}  # by group

    def best(self, group: Group) -> str | None:
        """Among the machines that the group has not passed."""
        self._catch_up()
        keys, latest, free, misfits = self._keys, self._latest, self._free, group.misfits
        for index in range(self._reached.get(group.id, 0), len(keys)):
            name = (key := keys[index])[-1]
            if name in free and latest[name] is key and name not in misfits:
                self._reached[group.id] = index
                return name
        return None

    def pass_over(self, group: Group) -> None:
        self._reached[group.id] += 1

    def _catch_up(self) -> None:
        for name in self._carved[self._caught_up :]:
            if name in self._free and name in self._latest:
                before, key = self._latest[name], self._key(name)
                index = bisect_left(self._keys, key)
                self._keys.insert(index, key)
                self._latest[name] = key
                if key <= before:  # a job may prefer fuller machines
                    self._reached = {group: min(at, index) for group, at in self._reached.items()}
        self._caught_up = len(self._carved)

    def _key(self, name: str) -> _Key:
        return preference(self._job, self._free[name], name)


def preference(job: Ad, slot: Ad, name: str) -> _Key:
    """The lowest is best. With equal ranks the emptiest machine wins, which spreads the load."""
    return -rank(job, slot), -rank(slot, job), -integer_of(slot, "Cpus"), name


class Placing:
    def __init__(self, line: Line) -> None:
        self._line, self._picture = line, line.picture
        self._rankings: dict[str, Ranking] = {}
        self._carved: list[str] = []

    def search(self, group: Group) -> Iterator[Match | None]:
        line, picture, job = self._line, self._picture, group.ad
        ranking = None
        while picture.free and line.wants(group) and line.within_limits(group):
            ranking = ranking or self._ranking_for(group)
            if (name := ranking.best(group)) is None:
                return
            slot = picture.free[name]
            if not matches(job, slot) or (request := requested(job, slot)) is None:
                group.misfits.add(name)
                yield None
            elif self._is_kept_for_another(name, job) or not self._takes(group, name, request):
                ranking.pass_over(group)
                yield None
            else:
                self._carved.append(name)
                yield picture.match(group, picture.machines[name], request, line.now)

    def _takes(self, group: Group, machine: str, request: Request) -> bool:
        """The last word before a match."""
        return True

    def _is_kept_for_another(self, name: str, job: Ad) -> bool:
        """A job that the machine prefers is waiting, and would evict this one at once."""
        machine, slot = self._picture.machines[name], self._picture.free[name]
        return bool(machine.taste) and any(
            self._line.within_limits(rival) and matches(rival.ad, slot)
            for _, rival in self._line.favourites(machine, over=rank(slot, job))
        )

    def _ranking_for(self, group: Group) -> Ranking:
        job, free = group.ad, self._picture.free
        if len(group.misfits) > len(free) / 2:
            return Ranking(job, free, free.keys() - group.misfits, self._carved)
        read = self._picture.ranked_by | {"rank"}
        taste = likeness(job, read | references([job[name] for name in job if name.lower() in read], job))
        if taste not in self._rankings:
            self._rankings[taste] = Ranking(job, free, free.keys(), self._carved)
        return self._rankings[taste]
