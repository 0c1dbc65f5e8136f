"""Which claims must not go on to their holder's next job.

Nobody knows which job will end first. So every claim that would do is named, with the number of cores that
its holder owes, and the schedd gives up those that come free until the debt is paid.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterable, Set

from roostd.matching import matches, rank
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Claim, Group, Machine
from roostd.shares import Debt


def debts(line: Line) -> Generator[None, None, dict[str, Debt]]:
    """By account. Nothing is owed while nobody else waits."""
    waiting = [
        (line.place(account), group)
        for account in sorted(line.groups, key=line.place)
        if line.is_ahead_of_a_holder(account)
        for group in line.groups[account]
        if line.wants(group) and not group.is_wide
    ]
    holders = {owner for owner, jobs in line.picture.tally.jobs.items() if jobs}
    if not waiting and all(line.under_cap(owner) >= 0 for owner in holders):
        return {}
    unusable: dict[Group, Set[str]] = {}
    claims: defaultdict[str, list[str]] = defaultdict(list)
    creditors: defaultdict[str, set[Group]] = defaultdict(set)
    over_cap: defaultdict[str, list[int]] = defaultdict(list)  # cores of each claim
    for name in list(line.picture.machines):
        if (machine := line.picture.machines.get(name)) is None or not (held := machine.undisputed()):
            continue
        for _, group in waiting[len(unusable) :]:  # once, and only if some claim is in use
            unusable[group] = yield from line.unusable(group)
        takers: dict[object, Group | None] = {}  # a machine's claims are mostly alike
        for claim in held:
            kind = claim.account, claim.request, claim.rank, *claim.limits.items()
            if kind not in takers:
                takers[kind] = _first_taker(line, waiting, unusable, claim, machine)
            if taker := takers[kind]:
                creditors[claim.account].add(taker)
            if (excess := -line.under_cap(claim.owner)) > len(over_cap[claim.account]):
                over_cap[claim.account].append(claim.request.cpus)
            if taker or excess > 0:
                claims[claim.account].append(claim.id)
        yield
    return {
        account: Debt(
            cores=max(_owed(line, account, creditors[account]), sum(over_cap[account]), 1), claims=ids
        )
        for account, ids in claims.items()
    }


def _first_taker(
    line: Line,
    waiting: list[tuple[float, Group]],
    unusable: dict[Group, Set[str]],
    claim: Claim,
    machine: Machine,
) -> Group | None:
    holders_place = line.place(claim.account, claim.request.cpus)
    if machine.room is None or not waiting or waiting[0][0] >= holders_place:
        return None
    room = None
    for place, group in waiting:
        if place >= holders_place:
            break
        if machine.name in unusable[group] or (claim.rank and line.liking(machine, group) < claim.rank):
            continue
        room = room or machine.without([claim])
        if (
            line.within_limits(group, [claim])
            and matches(group.ad, room)
            and rank(room, group.ad) >= claim.rank
        ):
            return group
    return None


def _owed(line: Line, debtor: str, creditors: Iterable[Group]) -> int:
    """The cores that would bring each creditor level with the debtor, if it has jobs for them."""
    return round(
        sum(
            min(
                (line.place(debtor) - line.place(group.account))
                / (line.priority(debtor) + line.priority(group.account)),
                line.picture.unmatched(group) * group.cpus,
            )
            for group in creditors
        )
    )
