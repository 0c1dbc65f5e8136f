"""Slips that a maintainer might make. The schedules must catch each, or they prove nothing.

Each changes one piece of the product's own source, in this process only.
"""

import inspect
import textwrap
from typing import NamedTuple

from roostd.negotiator.picture import Picture
from roostd.schedd.core import Scheduler
from roostd.schedd.store import Store
from roostd.startd.core import Machine
from roostd.startd.leases import Leases
from tests.support.simulation.schedule import CLAIMED, HEALS, KEPT, ONCE


class Mutation(NamedTuple):
    owner: type
    method: str
    right: str
    wrong: str
    breaks: tuple[str, ...]  # at least one of these promises

    def apply(self):
        function = getattr(self.owner, self.method)
        source = textwrap.dedent(inspect.getsource(function))
        assert source.count(self.right) == 1, (
            f"{function.__qualname__} has changed: bring its mutation up to date"
        )
        made = {}
        exec(
            "from __future__ import annotations\n" + source.replace(self.right, self.wrong),
            function.__globals__,
            made,
        )
        setattr(self.owner, self.method, made[self.method])


MUTATIONS = {
    "short-lease": Mutation(
        Scheduler, "renew", "now + self.rules.lease", "now + self.rules.lease / 2", (CLAIMED,)
    ),
    "endless-lease": Mutation(Scheduler, "expire_leases", "+ LEASE_MARGIN", "+ 1e9", (HEALS,)),
    "lease-from-arrival": Mutation(Leases, "grant", "self._invited_at.get(claim) or ", "", (CLAIMED, ONCE)),
    "leases-follow-the-date": Mutation(Scheduler, "clock_was_set", "end + step", "end", (CLAIMED, HEALS)),
    "any-run-counts": Mutation(
        Scheduler,
        "job_on",
        "    job = self.runs.get(",
        "    return next((j for r, j in self.runs.items() if r.split('#')[0] == part.split('#')[0]), None)\n"
        "    job = self.runs.get(",
        (ONCE, CLAIMED),
    ),
    "forgotten-runs": Mutation(
        Store, "load", "Run(**loads(row[5])) if row[5] else None", "None", (CLAIMED, HEALS)
    ),
    "outbox-repeated": Mutation(Store, "recover", "Account(*owner), True", "Account(*owner), False", (ONCE,)),
    "outbox-dropped": Mutation(Store, "recover", "FROM outbox", "FROM outbox WHERE 0", (ONCE,)),
    "submits-dropped": Mutation(
        Store,
        "recover",
        "SELECT id FROM clusters",
        "SELECT cluster FROM jobs WHERE events IS NOT NULL",
        (KEPT,),
    ),
    "results-kept": Mutation(Machine, "settled", "self.results.pop((schedd, run), None)", "pass", (HEALS,)),
    "matches-never-expire": Mutation(Picture, "expire", "> UNANSWERED_SECONDS", "> math.inf", (HEALS,)),
}
