"""What a machine has and who holds it, as the ads that the pool and the policy read."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, Expr, Value, evaluate, is_true
from roostd.startd.effects import Advertise, Effect, TellSchedd, TellStarter
from roostd.startd.slot import Phase, Slot, Status
from roostd.startd.terms import Terms
from roostd.startd.troubles import Troubles


class Inventory:
    def __init__(self, terms: Terms, readings: Ad, now: float) -> None:
        self.terms = terms
        self.readings = readings
        self.findings: Ad = {}  # of the benchmarks, and of the trial of CRIU
        self.troubles = Troubles()
        self.status = Status(Phase.OWNER, now, now)
        self.slots: dict[str, Slot] = {}  # by claim
        self.effects: list[Effect] = []

    def ad(self, now: float, without: Container[str] = ()) -> Ad:
        """The partitionable slot: the machine, less what its claims hold."""
        terms = self.terms
        taken = [slot.held(self.slots) for slot in self.slots.values() if slot.claim not in without]
        disk = max(integer_of(self.readings, "TotalDisk") - terms.reserved_disk, 0)
        blindness = text_of(self.readings, "KeyboardProblem") if terms.heeds_keys else ""
        present = (slot.owner for slot in self.slots.values() if slot.claim not in without)
        return {
            **terms.attributes,
            **self.readings,
            **self.findings,
            **self.status.ad(),
            **self.troubles.ad(blindness, present),
            "Name": f"slot1@{terms.name}",
            "Machine": terms.name,
            "SlotType": "Partitionable",
            "PartitionableSlot": True,
            "SlotID": 1,
            **dict.fromkeys(("TotalCpus", "TotalSlotCpus"), terms.cpus),
            **dict.fromkeys(("TotalMemory", "TotalSlotMemory"), terms.memory),
            "TotalDisk": disk,
            "TotalGPUs": len(terms.gpus),
            "Cpus": max(terms.cpus - sum(request.cpus for request in taken), 0),
            "Memory": max(terms.memory - sum(request.memory for request in taken), 0),
            "Disk": max(disk - sum(request.disk for request in taken), 0),
            "GPUs": len(self.free_gpus(without)),
            "MyCurrentTime": int(now),
        }

    def my(self, now: float, without: Container[str] = ()) -> Ad:
        """The ad as an expression sees it, at this time."""
        return {**self.ad(now, without), "CurrentTime": int(now)}

    def ask(self, expression: Value, slot: Slot, now: float) -> Value:
        """About one claim, with its job as TARGET."""
        if not isinstance(expression, Expr):
            return expression
        return evaluate(expression, self.my(now) | slot.ad(), slot.run.ad() if slot.run else None)

    def holds(self, expression: Value, slot: Slot, now: float) -> bool:
        return is_true(self.ask(expression, slot, now))

    def free_gpus(self, without: Container[str] = ()) -> list[str]:
        taken = {gpu for slot in self.slots.values() if slot.claim not in without for gpu in slot.gpus}
        return [gpu for gpu in self.terms.gpus if gpu not in taken]

    def enter(self, slot: Slot, phase: Phase, now: float) -> None:
        if phase is not slot.phase:
            slot.status = slot.status.then(phase, now)
            self.effects.append(Advertise(urgent=False))

    def move_dates(self, step: float) -> None:
        self.status = self.status.moved(step)
        self.troubles.move_dates(step)
        for slot in self.slots.values():
            slot.status = slot.status.moved(step)
            if slot.run:
                slot.run.move_dates(step)
        self.effects.append(Advertise(urgent=True))

    def tell_schedd(self, schedd: str, op: str, /, **arguments: Any) -> None:
        self.effects.append(TellSchedd(schedd, op, arguments))

    def tell_starter(self, claimed: Slot, op: str, /, **arguments: Any) -> None:
        self.effects.append(TellStarter(claimed.claim, op, arguments))
