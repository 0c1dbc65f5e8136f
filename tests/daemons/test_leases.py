"""A machine's side of a lease, on clocks that the test moves."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from roostd.shell import clock
from roostd.startd.leases import Leases

LEASE = 300


class Machine:
    """With one claim of the schedd `far`, and one of `near`, which is on the same host."""

    def __init__(self):
        self.clocks = {time.CLOCK_BOOTTIME: 0, time.CLOCK_MONOTONIC: 0}
        self.asked, self.answer, self.told = asyncio.Event(), asyncio.Event(), asyncio.Queue()
        self.slots = {name: SimpleNamespace(schedd=name, run=None) for name in ("far", "near")}
        self.connected = True
        queues = SimpleNamespace(uplinks={"far": self}, is_here=lambda schedd: schedd == "near")
        starters = SimpleNamespace(by_claim={"far": self})
        self.leases = Leases(self.slots, queues, starters, LEASE, asyncio.ensure_future, self.told.put_nowait)

    def spend(self, seconds, asleep=False):
        self.clocks[time.CLOCK_BOOTTIME] += seconds
        self.clocks[time.CLOCK_MONOTONIC] += 0 if asleep else seconds

    async def link(self):
        return self

    async def call(self, op):
        self.asked.set()
        await self.answer.wait()
        return {"lease": LEASE}

    def notify(self, op, lease):
        self.told.put_nowait(clock.Deadline(*lease))


@pytest.fixture
async def machine(monkeypatch):
    machine = Machine()
    names = {name: getattr(time, name) for name in ("CLOCK_BOOTTIME", "CLOCK_MONOTONIC")}
    monkeypatch.setattr(clock, "time", SimpleNamespace(clock_gettime=machine.clocks.__getitem__, **names))
    return machine


async def test_an_order_to_run_that_was_held_up_brings_only_the_rest_of_its_lease(machine):
    machine.leases.invite("far")
    machine.spend(25)
    assert machine.leases.grant("far", "far", LEASE).left() == LEASE - 25


async def test_a_renewal_that_is_read_after_a_sleep_gives_no_new_life(machine):
    machine.slots["far"].run = True
    machine.leases.renew_soon()
    await machine.asked.wait()
    machine.spend(1000, asleep=True)
    machine.answer.set()
    assert (await machine.told.get()).left() == LEASE - 1000


async def test_sleep_counts_against_a_lease_unless_its_schedd_slept_too(machine):
    far, near = (machine.leases.grant(name, name, LEASE) for name in ("far", "near"))
    machine.spend(1000, asleep=True)
    assert (far.left(), near.left()) == (LEASE - 1000, LEASE)
