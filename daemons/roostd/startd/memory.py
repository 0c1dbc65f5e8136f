"""Which job must go when memory runs out, and what its owner is told."""

from __future__ import annotations

from roostd.ads import flag_of, integer_of
from roostd.jobs import HoldCode
from roostd.startd.inventory import Inventory
from roostd.startd.slot import Run, Slot
from roostd.wire.runs import Result, held

STARTERS_MEGABYTES = 64  # it shares the job's cgroup, with whatever it runs to take a checkpoint


def allowed(machine: Inventory, slot: Slot) -> int:
    """MPI starts all of a machine's ranks under one node, so a job's nodes here share their memory."""
    if slot.seat is None:
        return slot.request.memory
    return sum(
        each.request.memory
        for each in machine.slots.values()
        if each.seat and each.seat.gang == slot.seat.gang
    )


def ceiling(machine: Inventory, slot: Slot, run: Run) -> int:
    """The MB at which the kernel steps in, for a job that grows faster than its starter can look."""
    most = allowed(machine, slot) if _has_asked(slot, run) else machine.terms.memory
    return most + most // 10 + STARTERS_MEGABYTES


def greediest(machine: Inventory) -> Slot | None:
    """If memory is running short, the job that is furthest over a request that it never made."""
    runs = [(slot, slot.run) for slot in machine.slots.values() if slot.run]
    fits = sum(_used(run) for _, run in runs) <= machine.terms.memory
    if fits and integer_of(machine.readings, "MemoryAvailable") >= machine.terms.low_memory:
        return None
    if any(run.verdict for _, run in runs):  # one is leaving already, which may be enough
        return None
    excess = {
        slot.claim: _used(run) - allowed(machine, slot)
        for slot, run in runs
        if flag_of(run.job, "RequestMemoryIsDefault")
    }
    worst = max(excess, key=excess.__getitem__, default=None)
    return machine.slots[worst] if worst is not None and excess[worst] > 0 else None


def hold(machine: Inventory, slot: Slot, run: Run) -> Result:
    given, used = allowed(machine, slot), _used(run)
    if _has_asked(slot, run):
        return held(f"The job asked for {given} MB of memory, and used {used} MB.", HoldCode.OUT_OF_MEMORY)
    reason = (
        f"{machine.terms.name} ran short of memory. The job asked for none, so it was given the default of "
        f"{given} MB, and it used {used} MB."
    )
    return held(reason, HoldCode.OUT_OF_MEMORY)


def _has_asked(slot: Slot, run: Run) -> bool:
    return slot.request.memory > 0 and not flag_of(run.job, "RequestMemoryIsDefault")


def _used(run: Run) -> int:
    return integer_of(run.usage["attributes"], "MemoryUsage")
