"""Where a job has any prospect of room that others hold, so that it need not bid for every machine."""

from __future__ import annotations

from collections import defaultdict

from roostd.negotiator.line import Line
from roostd.negotiator.picture import Group
from roostd.negotiator.preemption import Preemption
from roostd.negotiator.survey import Work


class Holdings:
    """For one pass. A claim that is made meanwhile waits for the next."""

    def __init__(self, line: Line, preemption: Preemption) -> None:
        self._line, self._preemption = line, preemption
        self._by_holder: defaultdict[str, set[str]] = defaultdict(set)  # machines
        self._by_taste: defaultdict[tuple[str, float], set[str]] = defaultdict(set)  # and a claim's rank
        self._exposed: dict[str, set[str]] = {}  # by holder: where one of their claims may be preempted
        self._is_listed = False

    def open_to_eviction(self, group: Group) -> Work[set[str]]:
        yield from self._list()
        line, machines, names = self._line, self._line.picture.machines, set[str]()
        for (taste, least), alike in self._by_taste.items():
            sample = next((m for m in map(machines.get, alike) if m and m.room and m.taste == taste), None)
            if sample and line.liking(sample, group) > least:
                names |= alike
        for holder in self._behind(group):
            if self._preemption.may_preempt(group.account, holder):
                names |= yield from self._exposed_of(holder)
        return names and names - (yield from line.unusable(group))

    def open_to_waiting(self, group: Group, may_wait_for_its_own: bool) -> Work[set[str]]:
        yield from self._list()
        holders = [*self._behind(group), *[group.account] * may_wait_for_its_own]
        names = set[str]().union(*(self._by_holder[holder] for holder in holders))
        return names and names - (yield from self._line.unusable(group))

    def _behind(self, group: Group) -> list[str]:
        """The holders who would still be behind its user in line without some claim of theirs."""
        place = self._line.place(group.account)
        return [holder for holder in self._by_holder if place < self._line.place(holder, 1)]

    def _list(self) -> Work[None]:
        if not self._is_listed:
            for machine in list(self._line.picture.machines.values()):
                for claim in machine.claims.values():
                    if not claim.group:
                        self._by_holder[claim.account].add(machine.name)
                        if machine.taste:
                            self._by_taste[machine.taste, claim.rank].add(machine.name)
            self._is_listed = True
            yield

    def _exposed_of(self, holder: str) -> Work[set[str]]:
        if holder not in self._exposed:
            exposed = set()
            for machine in filter(None, map(self._line.picture.machines.get, self._by_holder[holder])):
                theirs = (
                    each for each in machine.claims.values() if each.account == holder and not each.group
                )
                if not all(map(self._preemption.is_protected, theirs)):
                    exposed.add(machine.name)
                yield
            self._exposed[holder] = exposed
        return self._exposed[holder]
