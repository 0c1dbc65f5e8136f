"""One command on many hosts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from roost.install.plan import Plan, expand_names
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.fleet import Fleet

PATIENCE = 120


class Answer(NamedTuple):
    status: int | None  # None if the command could not be run there; `err` then says why
    out: str
    err: str

    @property
    def verdict(self) -> str:
        return "not run" if self.status is None else f"exit {self.status}"

    @property
    def lines(self) -> list[str]:
        return [line.expandtabs() for text in (self.out, self.err) for line in text.strip("\n").splitlines()]


def choose_hosts(plan: Plan, patterns: Iterable[str] = (), role: str | None = None) -> list[str]:
    """Those named, or all, that have the role."""
    named = [plan.host(name).name for pattern in patterns for name in expand_names(pattern)] or plan.names
    if chosen := [name for name in dict.fromkeys(named) if role is None or role in plan.host(name).roles]:
        return chosen
    raise RoostError(f"None of those hosts has the role {role}.")


async def run_everywhere(
    plan: Plan,
    fleet: Fleet,
    argv: Sequence[str],
    hosts: Sequence[str],
    *,
    user: str = "",
    timeout: float = PATIENCE,
) -> dict[str, Answer]:
    results = await fleet.each(plan, lambda remote: remote.execute(*argv, timeout=timeout, user=user), hosts)
    return {
        host: Answer(None, "", str(result)) if isinstance(result, RoostError) else Answer(*result)
        for host, result in results.items()
    }


def grouped(answers: Mapping[str, Answer]) -> list[tuple[list[str], Answer]]:
    """The commonest answer first, so that the odd ones are left on the screen."""
    hosts: defaultdict[Answer, list[str]] = defaultdict(list)
    for host, answer in answers.items():
        hosts[answer].append(host)
    return sorted(((names, answer) for answer, names in hosts.items()), key=lambda group: -len(group[0]))
