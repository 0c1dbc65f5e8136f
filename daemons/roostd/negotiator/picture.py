"""The pool as the negotiator last heard of it, with the matches that it has made since.

A match counts against its machine, its group and its user from when it is made until the machine's
report shows what came of it.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from roostd.ads import integer_of, number_of, text_of
from roostd.lang.classad import Ad, Expr, references
from roostd.matching import RESOURCES, Request, accounting_name, shares, whole_machine
from roostd.parallel import Seat, is_wide, run_time_limit, width
from roostd.seating import less

UNANSWERED_SECONDS = 10.0
SETTLING_SECONDS = 2.0  # a machine may report that a job has started this long before its schedd does
_FREE = tuple(resource.free for resource in RESOURCES)
_NOTHING = Request(0, 0, 0, 0)


class Match(NamedTuple):
    id: str
    machine: str
    group: str
    job: Ad
    displaces: Sequence[str] = ()  # claims that must go first
    reason: str = ""  # for which their jobs are evicted; without one, those run to their end
    seat: Seat | None = None


class Unmatch(NamedTuple):
    """Takes back a match that still waits for the claims that it displaces."""

    id: str
    machine: str


class Claim(NamedTuple):
    id: str
    owner: str
    account: str
    request: Request
    limits: Mapping[str, float]
    rank: float  # the machine's, of its job
    group: str  # only until its schedd takes it up
    displaces: Sequence[str]
    ad: Ad
    time_limit: float = math.inf
    node: int = 0  # of a wide job, which counts as one job by its node 0


def claim_of(ad: Ad) -> Claim:
    displaces = ad.get("Displaces")
    return Claim(
        id=text_of(ad, "ClaimId"),
        owner=(owner := text_of(ad, "RemoteOwner")),
        account=text_of(ad, "AccountingName", owner),
        request=Request(*(integer_of(ad, name) for name in _FREE)),
        limits=shares(text_of(ad, "ConcurrencyLimits")),
        rank=number_of(ad, "CurrentRank"),
        group=text_of(ad, "MatchedGroup"),
        displaces=list(map(str, displaces)) if isinstance(displaces, list) else (),
        ad=ad,
        time_limit=number_of(ad, "RunTimeLimit", math.inf),
        node=integer_of(ad, "GangNode"),
    )


class Group:
    def __init__(self, name: str, ad: Ad, now: float) -> None:
        self.id, self.ad = name, ad
        self.owner, self.account = text_of(ad, "Owner"), accounting_name(ad)
        self.limits = shares(text_of(ad, "ConcurrencyLimits"))
        self.cpus = max(integer_of(ad, "RequestCpus"), 1)  # a guess, if it depends on the machine
        self.is_wide, self.time_limit = is_wide(ad), run_time_limit(ad)
        self.least, self.most = width(ad)
        self.idle = 0
        self.order: list[int] = []  # among its user's groups, lowest first
        self.waiting_since = now  # none of its jobs has left it since
        self.misfits: set[str] = set()  # machines that it does not match, as they last reported


@dataclass
class Machine:
    name: str
    ad: Ad | None
    room: Ad | None  # its ad, less what unanswered matches take; None while it takes no jobs
    claims: dict[str, Claim] = field(default_factory=dict)  # unanswered matches too
    taste: str = ""  # equal for machines that rank jobs alike; empty if all jobs are the same to it

    def without(self, claims: Iterable[Claim]) -> Ad:
        """Its ad once these have gone."""
        assert self.room is not None
        return less(self.room, (-amount for amount in _total(claims)))

    def with_only(self, claims: Iterable[Claim]) -> Ad:
        assert self.room is not None
        return less(whole_machine(self.room), _total(claims))

    def victims(self, match: Claim) -> list[Claim]:
        return [self.claims[each] for each in match.displaces if each in self.claims]

    def undisputed(self) -> list[Claim]:
        """The claims in use that no match is waiting for."""
        wanted = {each for claim in self.claims.values() for each in claim.displaces}
        return [claim for claim in self.claims.values() if not claim.group and claim.id not in wanted]


class Tally:
    """What claims and matches hold. The cores of a displaced claim count as its successor's already."""

    def __init__(self) -> None:
        self.cores: Counter[str] = Counter()  # by account
        self.jobs: Counter[str] = Counter()  # by owner
        self.unclaimed: Counter[str] = Counter()  # by group: matches that are on their way to a schedd
        self.displacing: Counter[str] = Counter()  # by group: matches that wait for others to go
        self.limits: defaultdict[str, float] = defaultdict(float)

    def count(self, claim: Claim, machine: Machine, sign: int = 1) -> None:
        victims = machine.victims(claim) if claim.displaces else ()
        self.cores[claim.account] += sign * claim.request.cpus
        if claim.node:
            return
        self.jobs[claim.owner] += sign
        for victim in victims:
            self.cores[victim.account] -= sign * victim.request.cpus
        for name, amount in beyond(claim.limits, victims).items() if claim.limits else ():
            self.limits[name] = round(self.limits[name] + sign * amount, 9)
        if claim.group:
            matches = self.displacing if claim.displaces else self.unclaimed
            matches[claim.group] += sign
            if not matches[claim.group]:
                del matches[claim.group]


class Picture:
    def __init__(self, life: str) -> None:
        self.groups: dict[str, Group] = {}
        self.machines: dict[str, Machine] = {}
        self.free: dict[str, Ad] = {}  # the machines that would take a job
        self.tally = Tally()
        self.made = 0  # matches
        self.ranked_by: frozenset[str] = frozenset()  # the attributes that machines' RANK may read
        self._unanswered: dict[str, tuple[str, float]] = {}  # the machine, and when it was made
        self._evicting: set[str] = set()  # matches
        self._settling: deque[tuple[float, str]] = deque()  # when a match of which group came to an end
        self._reported: set[str] = set()  # machines heard from since misfits were last reviewed
        self._ids = (f"{life}.{number}" for number in count(1))

    # News

    def machine_reported(
        self, name: str, ad: Ad | None, claims: list[Claim], answered: list[str], now: float
    ) -> None:
        before = self.machines.pop(name, None) or Machine(name, None, None)
        machine = Machine(
            name, ad, ad if ad and _takes_jobs(ad) else None, {each.id: each for each in claims}
        )
        for match in (*answered, *machine.claims):
            self._unanswered.pop(match, None)
        for claim in claims:
            self.tally.count(claim, machine)
        for claim in before.claims.values():
            self.tally.count(claim, before, -1)
            if claim.id in self._unanswered:
                self._add(claim, machine)
            elif claim.group and not (claim.id in machine.claims and machine.claims[claim.id].group):
                self._settling.append((now, claim.group))
                self._evicting.discard(claim.id)
        while self._settling and now - self._settling[0][0] > SETTLING_SECONDS:
            self._settling.popleft()
        if machine.room and isinstance(liking := machine.room.get("Rank"), Expr):
            read = references(liking, machine.room)
            machine.taste = likeness(machine.room, read | {"rank"})
            self.ranked_by |= read
        if ad or machine.claims:
            self.machines[name] = machine
        self._reported.add(name)
        self._offer(machine)

    def groups_reported(self, changes: dict[str, dict[str, Any] | None], now: float) -> None:
        for name, change in changes.items():
            if change is None:
                self.groups.pop(name, None)
                continue
            if name not in self.groups:
                self.groups[name] = Group(name, change.get("ad", {}), now)
            group = self.groups[name]
            if change["order"] != group.order:
                group.waiting_since = now
            group.idle, group.order = change["idle"], change["order"]

    def expire(self, now: float) -> bool:
        """Gives up on matches that their machines never answered."""
        late: defaultdict[str, list[str]] = defaultdict(list)
        for match, (name, made_at) in self._unanswered.items():
            if now - made_at > UNANSWERED_SECONDS:
                late[name].append(match)
        for name, matches in late.items():
            machine = self.machines[name]
            reported = [claim for claim in machine.claims.values() if claim.id not in self._unanswered]
            self.machine_reported(name, machine.ad, reported, matches, now)
        return bool(late)

    def forget_misfits(self) -> None:
        """Time alone can make a match, if a job or a policy reads the clock."""
        self._reported.update(self.free)

    def review_misfits(self, in_passing: bool = False) -> None:
        """`in_passing`, a cycle may be under way, and yet find misfits by the ads that it began with."""
        reported, self._reported = self._reported, self._reported if in_passing else set()
        for group in self.groups.values():
            if group.misfits:
                group.misfits -= reported

    # Questions

    def unmatched(self, group: Group) -> int:
        """Its jobs that no machine is ready for."""
        return group.idle - self.tally.unclaimed[group.id] if group.id in self.groups else 0

    def settling(self, now: float) -> Counter[str]:
        """By group, the jobs that may have started though their schedd still counts them as idle."""
        return Counter(group for at, group in self._settling if now - at <= SETTLING_SECONDS)

    def evicts(self, match: Claim) -> bool:
        return match.id in self._evicting

    # Decisions

    def match(
        self,
        group: Group,
        machine: Machine,
        request: Request,
        now: float,
        victims: Sequence[Claim] = (),
        reason: str = "",
        seat: Seat | None = None,
    ) -> Match:
        name, displaces = next(self._ids), [victim.id for victim in victims]
        request = request if request.cpus else request._replace(cpus=1)
        whose, node = (group.owner, group.account), seat.node if seat else 0
        claim = Claim(name, *whose, request, group.limits, 0, group.id, displaces, {}, group.time_limit, node)
        self._add(claim, machine)
        self._offer(machine)
        self._unanswered[name] = machine.name, now
        self.made += 1
        if reason:
            self._evicting.add(name)
        return Match(name, machine.name, group.id, group.ad, displaces, reason, seat)

    def match_gang(self, group: Group, seats: Sequence[tuple[Machine, Request]], now: float) -> list[Match]:
        gang = next(self._ids)
        return [
            self.match(group, machine, request, now, seat=Seat(gang, node, len(seats)))
            for node, (machine, request) in enumerate(seats)
        ]

    def unmatch(self, match: Claim, machine: Machine) -> Unmatch:
        self.tally.count(match, machine, -1)
        del machine.claims[match.id]
        self._unanswered.pop(match.id, None)
        self._evicting.discard(match.id)
        return Unmatch(match.id, machine.name)

    def _add(self, match: Claim, machine: Machine) -> None:
        machine.claims[match.id] = match
        self.tally.count(match, machine)
        if machine.room and match.displaces:
            freed = _total(machine.victims(match))
            beyond_freed = (max(n - had, 0) for had, n in zip(freed, match.request, strict=True))
            machine.room = less(machine.room, beyond_freed)
        elif machine.room:
            machine.room = less(machine.room, match.request)

    def _offer(self, machine: Machine) -> None:
        if machine.room and integer_of(machine.room, "Cpus") > 0:
            self.free[machine.name] = machine.room
        else:
            self.free.pop(machine.name, None)


def beyond(limits: Mapping[str, float], victims: Sequence[Claim]) -> Mapping[str, float]:
    """What a job needs of each concurrency limit over what the claims that it displaces give back."""
    if not (limits and victims):
        return limits
    return {name: max(n - sum(v.limits.get(name, 0) for v in victims), 0) for name, n in limits.items()}


def likeness(ad: Ad, names: frozenset[str]) -> str:
    """Equal for ads that agree in the attributes with these lower-case names."""
    return repr([item for item in ad.items() if item[0].lower() in names or "*" in names])


def _total(claims: Iterable[Claim]) -> Iterable[int]:
    return map(sum, zip(_NOTHING, *[claim.request for claim in claims], strict=True))


def _takes_jobs(ad: Ad) -> bool:
    return ad["State"] == "Unclaimed" and ad["Activity"] == "Idle"
