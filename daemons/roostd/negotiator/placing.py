"""Giving free cores to jobs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import NamedTuple

from roostd.ads import integer_of
from roostd.lang.classad import Ad, references
from roostd.matching import Request, matches, rank, requested
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Group, Machine, Match, likeness
from roostd.negotiator.survey import WORTH_A_SURVEY, Preference, Survey, Work


class _Keeping(NamedTuple):
    room: Ad
    favourite: Group
    liking: float
    machine: Machine


class Ranking:
    """Machines, best first, for all the groups that like them alike. Each group walks it once.

    A machine that has been carved is entered again, and its old entry is left for the walkers to skip.
    """

    def __init__(
        self, job: Ad, free: dict[str, Ad], keys: list[Preference], carved: list[str] | None
    ) -> None:
        """Without `carved`, ranks read nothing that carving changes, so an entry is mended when it is met."""
        self._job, self._free = job, free
        self._carved, self._caught_up = carved, 0
        self._latest = {key[-1]: key for key in keys}
        self._keys = sorted(keys)
        self._reached: dict[str, int] = {}  # by group

    def best(self, group: Group) -> str | None:
        """Among the machines that the group has not passed."""
        if self._carved and len(self._carved) > self._caught_up:
            self._catch_up(self._carved)
        if len(self._keys) > 2 * len(self._free) + WORTH_A_SURVEY:
            self._tidy()
        keys, latest, free, misfits = self._keys, self._latest, self._free, group.misfits
        index = self._reached.get(group.id, 0)
        while index < len(keys):
            name = (key := keys[index])[-1]
            if name in free and name not in misfits and latest[name] is key:
                had = -key[2]  # cores; a machine that is free still has one
                if had == 1 or (cores := integer_of(free[name], "Cpus")) >= had:
                    self._reached[group.id] = index
                    return name
                self._enter((key[0], key[1], -cores, name))
            index += 1
        return None

    def pass_over(self, group: Group) -> None:
        self._reached[group.id] += 1

    def _tidy(self) -> None:
        """Drops what every walker would skip."""
        before, latest, free = self._keys, self._latest, self._free
        self._keys = keys = [key for key in before if key[-1] in free and latest[key[-1]] is key]
        self._reached = {
            group: bisect_left(keys, before[at]) if at < len(before) else len(keys)
            for group, at in self._reached.items()
        }

    def _catch_up(self, carved: list[str]) -> None:
        for name in dict.fromkeys(carved[self._caught_up :]):
            if name in self._free and name in self._latest:
                self._enter(preference(self._job, self._free[name], name))
        self._caught_up = len(carved)

    def _enter(self, key: Preference) -> None:
        before, self._latest[key[-1]] = self._latest[key[-1]], key
        self._keys.insert(index := bisect_left(self._keys, key), key)
        if key <= before:  # a job may prefer fuller machines
            self._reached = {group: min(at, index) for group, at in self._reached.items()}


def preference(job: Ad, slot: Ad, name: str) -> Preference:
    """The lowest is best. With equal ranks the emptiest machine wins, which spreads the load."""
    return -rank(job, slot), -rank(slot, job), -integer_of(slot, "Cpus"), name


class Placing:
    def __init__(self, line: Line) -> None:
        self._line, self._picture = line, line.picture
        self._rankings: dict[str, Ranking] = {}
        self._carved: list[str] = []
        self._survey: Survey | None = None
        self._kept: dict[str, _Keeping] = {}

    def search(self, group: Group) -> Iterator[Match | None]:
        line, picture, job = self._line, self._picture, group.ad
        ranking = None
        while picture.free and line.wants(group) and line.within_limits(group):
            if ranking is None:
                ranking = yield from self._ranking_for(group)
                continue
            while (name := ranking.best(group)) in self._kept and self._is_still_kept(name, group):
                ranking.pass_over(group)
            if name is None:
                return
            slot, machine = picture.free[name], picture.machines[name]
            if machine.taste and self._is_kept_for_another(machine, slot, group):
                ranking.pass_over(group)
                yield None
            elif not matches(job, slot) or (request := requested(job, slot)) is None:
                group.misfits.add(name)
                yield None
            elif not self._takes(group, name, request):
                ranking.pass_over(group)
                yield None
            else:
                match = picture.match(group, machine, request, line.now)
                if name in picture.free:
                    self._carved.append(name)
                yield match

    def _takes(self, group: Group, machine: str, request: Request) -> bool:
        """The last word before a match."""
        return True

    def _is_kept_for_another(self, machine: Machine, slot: Ad, group: Group) -> bool:
        """A job that the machine prefers is waiting, and would evict this one at once."""
        line = self._line
        for liking, rival in line.favourites(machine, over=line.liking(machine, group)):
            if machine.name not in rival.misfits and line.within_limits(rival):
                if matches(rival.ad, slot):
                    self._kept[machine.name] = _Keeping(slot, rival, liking, machine)
                    return True
                rival.misfits.add(machine.name)
        return False

    def _is_still_kept(self, name: str, group: Group) -> bool:
        """As another group has found, which spares this one the matching."""
        room, rival, liking, machine = self._kept[name]
        line = self._line
        return (
            room is self._picture.free[name]
            and liking > line.liking(machine, group)
            and line.wants(rival)
            and line.within_limits(rival)
        )

    def _few_untried(self, group: Group) -> list[str] | None:
        """The free machines that it may match, or None if they are many."""
        untried = filterfalse(group.misfits.__contains__, self._picture.free)
        few = list(islice(untried, WORTH_A_SURVEY + 1))
        return few if len(few) <= WORTH_A_SURVEY else None

    def _ranking_for(self, group: Group) -> Work[Ranking]:
        job, free = group.ad, self._picture.free
        if (untried := self._few_untried(group)) is None:
            self._survey = self._survey or Survey(free)
            group.misfits |= yield from self._survey.misfits(job)
            untried = self._few_untried(group)
        if untried is not None:
            return Ranking(job, free, [preference(job, free[name], name) for name in untried], self._carved)
        assert self._survey is not None
        read = self._picture.ranked_by | {"rank"}
        read |= references([job[name] for name in job if name.lower() in read], job)
        if (taste := likeness(job, read)) not in self._rankings:
            keys, is_steady = yield from self._survey.preferences(job)
            still_free = [key for key in keys if key[-1] in free]
            self._rankings[taste] = Ranking(job, free, still_free, None if is_steady else self._carved)
        return self._rankings[taste]
