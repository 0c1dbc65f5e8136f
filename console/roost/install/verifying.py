"""The proof that a pool works: a real job on every execute host."""

from __future__ import annotations

from roost.install.fleet import Fleet
from roost.install.plan import EXECUTE, Plan
from roost.install.remote import Remote
from roost.install.results import Check, Outcome
from roostd.errors import RoostError


async def verify(plan: Plan, fleet: Fleet, outcome: Outcome | None) -> list[Check]:
    def ask(remote: Remote) -> str:
        return remote.check(f"{plan.folders.commands}/roost", "status", remote.name)

    hosts = [name for name in plan.having(EXECUTE) if outcome is None or name not in outcome.failed]
    results = await fleet.each(plan, ask, hosts)
    return [Check(name, not isinstance(each, RoostError), str(each)) for name, each in results.items()]
