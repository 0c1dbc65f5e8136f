"""The engines that a plan can choose."""

from __future__ import annotations

from typing import NamedTuple

from roost.install.plan import BUILTIN, HTCONDOR, Plan


class Engine(NamedTuple):
    name: str  # as the plan has it
    label: str
    meaning: str
    checkpoints: bool = False  # of unmodified programs, with servers for the images
    scheme: str = ""  # before ssh:// in the pool's address
    takes_prefix: bool = False


CHOICES = (
    Engine(
        BUILTIN,
        "Built-in",
        "Roost's own daemons, for a lab. They can checkpoint any program.",
        checkpoints=True,
    ),
    Engine(
        HTCONDOR,
        "HTCondor",
        "Real HTCondor, for a pool that outgrows a lab.",
        scheme="htcondor+",
        takes_prefix=True,
    ),
)


def engine_of(plan: Plan) -> Engine:
    return next((each for each in CHOICES if each.name == plan.pool.engine), CHOICES[0])


def pool_address(plan: Plan) -> str:
    """As `--pool` takes it."""
    return engine_of(plan).scheme + plan.ssh_address(plan.host(plan.entrance))


def leads_to(address: str, plan: Plan) -> bool:
    """Whether a saved pool is on one of the plan's hosts, with whichever engine."""
    return any(address == each.scheme + plan.ssh_address(host) for each in CHOICES for host in plan.hosts)
