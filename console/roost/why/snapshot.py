"""What the analysis knows of a pool at one moment."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from roost.why.machines import Machine
from roostd.ads import integer_of, number_of, text_of
from roostd.lang.classad import Ad
from roostd.matching import shares
from roostd.shares import BEST_PRIORITY, NICE_PREFIX, place_in_line


def user_of(ad: Ad, name: str) -> str:
    """HTCondor's slots say `mia@domain` where its jobs say `mia`."""
    return text_of(ad, name).partition("@")[0]


def holder_of(claim: Ad) -> str:
    """Whose usage it counts as."""
    return user_of(claim, "AccountingName") or user_of(claim, "RemoteOwner")


class Snapshot:
    def __init__(
        self,
        machines: Sequence[Machine],
        waiting: Sequence[Ad],
        settings: Mapping[str, str],
        priorities: Sequence[Ad] = (),
    ) -> None:
        self.machines = machines
        self.waiting = waiting  # the first few idle jobs of each user
        self._settings = {name.upper(): value for name, value in settings.items()}
        self._users = {user_of(row, "Name"): row for row in priorities}

    @cached_property
    def claims(self) -> list[Ad]:
        return [claim for machine in self.machines for claim in machine.claims]

    @cached_property
    def cores_held(self) -> Counter[str]:
        cores: Counter[str] = Counter()
        for claim in self.claims:
            cores[holder_of(claim)] += integer_of(claim, "Cpus")
        return cores

    @cached_property
    def jobs_running(self) -> Counter[str]:
        return Counter(user_of(claim, "RemoteOwner") for claim in self.claims)

    @cached_property
    def limits_in_use(self) -> defaultdict[str, float]:
        used: defaultdict[str, float] = defaultdict(float)
        for claim in self.claims:
            for name, amount in shares(text_of(claim, "ConcurrencyLimits")).items():
                used[name] += amount
        return used

    @cached_property
    def policy_names(self) -> frozenset[str]:
        return frozenset().union(*(machine.policy_names for machine in self.machines))

    def priority(self, account: str) -> float:
        """The negotiator may not have heard of a newcomer yet."""
        setting = "NICE_USER_PRIO_FACTOR" if account.startswith(NICE_PREFIX) else "DEFAULT_PRIO_FACTOR"
        known, factor = self.ceiling(setting)
        return number_of(self._users.get(account, {}), "Priority", BEST_PRIORITY * (factor if known else 1))

    def place(self, account: str, less_cores: int = 0) -> float:
        """In the negotiator's line. The lowest is served first."""
        return place_in_line(self.cores_held[account] - less_cores, self.priority(account))

    def cap(self, account: str) -> float:
        return number_of(self._users.get(account, {}), "MaxJobsRunning", math.inf)

    def setting(self, name: str) -> str:
        return self._settings.get(name, "")

    def ceiling(self, *settings: str) -> tuple[str, float]:
        """The first of these settings that is a number, and that number."""
        for name in map(str.upper, settings):
            try:
                return name, float(self._settings[name])
            except (KeyError, ValueError):
                continue
        return "", math.inf
