"""Judging a job against thousands of machines at once.

Machines that agree in all that an expression reads give it one value, so it is evaluated once for each such
class, and once for all the jobs that share it. A survey only rules machines out: `matches` has the last word.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from typing import TypeVar

from roostd.ads import integer_of
from roostd.lang.classad import Ad, Expr, evaluate, is_true, references
from roostd.lang.classad.clauses import comparison, conjuncts
from roostd.matching import RESOURCES, accepts, rank
from roostd.negotiator.census import Census, Members
from roostd.negotiator.picture import likeness

Result = TypeVar("Result")
Work = Generator[None, None, Result]  # it yields wherever it may be paused
Preference = tuple[float, float, int, str]  # see `placing.preference`

WORTH_A_SURVEY = 100  # machines; fewer are as soon tried one by one
CARVED = frozenset(resource.free.lower() for resource in RESOURCES)
_MOST_CLAUSES = 20
_SAMPLED = 30
_BETWEEN_PAUSES = 100  # evaluations


class Survey:
    def __init__(self, rooms: dict[str, Ad]) -> None:
        self.census = Census(rooms)
        self._ruled_out: dict[tuple[object, str], set[str]] = {}  # by clause or policy, and sort of job
        self._ranks: dict[str, list[float]] = {}

    def misfits(self, job: Ad, as_if_empty: bool = False) -> Work[set[str]]:
        """Machines that the job does not match. With `as_if_empty`, whichever of their jobs were to leave."""
        census, found = self.census, set[str]()
        for resource in RESOURCES:
            if type(wanted := job.get(resource.request, resource.default)) is int and wanted > 0:
                found |= census.with_less((resource.total if as_if_empty else resource.free).lower(), wanted)
        for clause in conjuncts(job.get("Requirements", True), job)[:_MOST_CLAUSES]:
            names = census.read_by(clause, job) if len(found) < len(census.names) else None
            if names is not None and "requirements" not in names and not (as_if_empty and names & CARVED):
                found |= yield from self._failing(clause, job, names)
        if len(found) < len(census.names):
            found |= yield from self._unwilling(job, as_if_empty)
        return found

    def preferences(self, job: Ad) -> Work[tuple[Iterable[Preference], bool]]:
        """Of each machine, and whether the ranks in them hold however the machines are carved."""
        census, its_rank = self.census, job.get("Rank")
        by_job, by_machines = census.read_by(its_rank, job), census.read_by(census.expressions["rank"], job)
        ranks = yield from self._negated(repr(its_rank), job, by_job, lambda room: rank(job, room))
        likings = yield from self._negated("", job, by_machines, lambda room: rank(room, job), "rank")
        is_steady = all(names is not None and not names & CARVED for names in (by_job, by_machines))
        return zip(ranks, likings, self._negated_cores, census.names, strict=True), is_steady

    @cached_property
    def _negated_cores(self) -> list[int]:
        return [-integer_of(room, "Cpus") for room in self.census.rooms]

    def _negated(
        self, label: str, job: Ad, names: frozenset[str] | None, rank_of: Callable[[Ad], float], *more: str
    ) -> Work[list[float]]:
        """A rank for each machine, which reads these `names` of either ad, and `more` of the machine's."""
        rooms, key = self.census.rooms, label + (repr(job) if names is None else likeness(job, names))
        if key not in self._ranks:
            ranks = [0.0] * len(rooms)
            classes = (
                [[n] for n in range(len(rooms))] if names is None else self.census.classes({*names, *more})
            )
            for start in range(0, len(classes), _BETWEEN_PAUSES):
                for members in classes[start : start + _BETWEEN_PAUSES]:
                    value = -rank_of(rooms[members[0]])
                    for member in members:
                        ranks[member] = value
                yield
            self._ranks[key] = ranks
        return self._ranks[key]

    def _failing(self, clause: Expr, job: Ad, names: frozenset[str]) -> Work[set[str]]:
        def fails(members: Members) -> bool:
            return not is_true(evaluate(clause, job, self.census.rooms[members[0]]))

        if (key := (clause, likeness(job, names))) not in self._ruled_out:
            if classes := self._in_order_for(clause, job, names):
                first = fails(classes[0])
                turn = bisect_left(classes, True, key=lambda members: fails(members) != first)
                failing = classes[:turn] if first else classes[turn:]
            else:
                failing = yield from _sifted(self.census.classes(names), fails)
            self._ruled_out[key] = self.census.named(failing)
        return self._ruled_out[key]

    def _in_order_for(self, clause: Expr, job: Ad, names: frozenset[str]) -> list[Members]:
        """For a clause such as `Mips > 3000`, the classes in an order along which it turns at most once."""
        census, compared = self.census, comparison(clause)
        if not compared or compared.operator[0] not in "<>":
            return []
        name = compared.left.text.lower().removeprefix("target.")
        if census.present(names) != {name} or name in map(str.lower, job):
            return []
        return [] if name in references(compared.right, job) else census.in_order[name]

    def _unwilling(self, job: Ad, as_if_empty: bool) -> Work[set[str]]:
        """Policies read what differs on every machine, so each is asked, once for all like jobs."""
        census, found = self.census, set[str]()
        for number, (members, read) in enumerate(self._policies):
            names = read | references([job[name] for name in job if name.lower() in read], job)
            leads_back = "*" in names or any(census.expressions[name] for name in names - read)
            if leads_back or (as_if_empty and names & CARVED):
                continue
            if (key := (number, likeness(job, names))) not in self._ruled_out:
                unwilling = yield from _sifted(members, lambda each: not accepts(census.rooms[each], job))
                self._ruled_out[key] = census.named([unwilling])
            found |= self._ruled_out[key]
        return found

    @cached_property
    def _policies(self) -> list[tuple[Members, frozenset[str]]]:
        """The machines that share each policy, and the names that it reads."""
        census, names, pending = self.census, {"requirements"}, ["requirements"]
        while pending:
            fresh = references(census.expressions[pending.pop()]) - names
            names |= fresh
            pending += fresh
        return [
            (members, references((room := census.rooms[members[0]]).get("Requirements"), room))
            for members in census.classes(name for name in names if census.expressions[name])
            if len(members) > 1
        ]


def _sifted(items: list[Result], fails: Callable[[Result], bool]) -> Work[list[Result]]:
    """Those that fail, unless a sample shows them to be so few that they are better met one by one."""
    failing: list[Result] = []
    if len(items) < 10 * _SAMPLED or any(map(fails, items[:: len(items) // _SAMPLED])):
        for start in range(0, len(items), _BETWEEN_PAUSES):
            failing += filter(fails, items[start : start + _BETWEEN_PAUSES])
            yield
    return failing
