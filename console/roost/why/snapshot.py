"""What the analysis knows of a pool at one moment."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from roost.why.machines import Machine
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad
from roostd.matching import shares


def user_of(ad: Ad, name: str) -> str:
    """HTCondor's slots say `mia@domain` where its jobs say `mia`."""
    return text_of(ad, name).partition("@")[0]


class Snapshot:
    def __init__(
        self, machines: Sequence[Machine], waiting: Sequence[Ad], settings: Mapping[str, str]
    ) -> None:
        self.machines = machines
        self.waiting = waiting  # the first few idle jobs of each user
        self._settings = {name.upper(): value for name, value in settings.items()}

    @cached_property
    def claims(self) -> list[Ad]:
        return [claim for machine in self.machines for claim in machine.claims]

    @cached_property
    def cores_held(self) -> Counter[str]:
        cores: Counter[str] = Counter()
        for claim in self.claims:
            cores[user_of(claim, "RemoteOwner")] += integer_of(claim, "Cpus")
        return cores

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

    def ceiling(self, *settings: str) -> tuple[str, float]:
        """The first of these settings that is a number, and that number."""
        for name in map(str.upper, settings):
            try:
                return name, float(self._settings[name])
            except (KeyError, ValueError):
                continue
        return "", math.inf
