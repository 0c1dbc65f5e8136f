"""Why a job waits, is held or failed, in plain words. Only `asking` talks to a pool; the rest is pure."""

from roost.why.asking import Reasons, apply_remedy, count_machines, explain, weigh_machines
from roost.why.findings import Clause, Explanation, MachineCount, Remedy

__all__ = [
    "Clause",
    "Explanation",
    "MachineCount",
    "Reasons",
    "Remedy",
    "apply_remedy",
    "count_machines",
    "explain",
    "weigh_machines",
]
