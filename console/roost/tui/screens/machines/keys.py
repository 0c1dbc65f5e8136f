"""What can be done with a machine, in the list and on its page."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Sequence
from functools import cached_property

from roost import display
from roost.admin.host_names import in_ranges
from roost.admin.nodes import Order
from roost.pools.base import Pool
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.log import DaemonLogView
from roost.tui.screens.machines import acting
from roost.tui.view import View
from roostd.errors import RoostError
from roostd.lang.classad import Ad, quote
from roostd.query import Query, Table

# The states in which an action has a use, and those in which it has none.
_NEEDS = {"resume": {"Drained", "Paused"}, "approve": {"Unapproved"}, "lend": {"Reclaimed"}}
_CLOSED = {"Drained", "Paused", "Silent", "Unapproved"}
_IDLE_IN = {"drain": _CLOSED, "pause": _CLOSED, "reclaim": {"Reclaimed", "Silent", "Unapproved"}}


async def machine_log(pool: Pool, name: str) -> DaemonLogView:
    daemons = (await pool.query(Table.DAEMONS, Query(text="startd"))).rows
    own = [ad for ad in daemons if str(ad["Name"]).lower() == f"startd.{name.lower()}"]
    own = own or [
        ad for ad in daemons if ad["Name"] in ("startd", f"startd@{name}") and ad.get("Machine") == name
    ]
    if not own:
        raise RoostError(f"The log of {name} is on that machine, out of this pool's reach.")
    return DaemonLogView(str(own[0]["Name"]))


class MachineActions(View):
    def machine(self) -> Ad | None:
        raise NotImplementedError

    def do_describe(self) -> None:
        if machine := self.machine():
            name = str(machine["Name"])
            self.app.open_page(DescribeView(f"Machine {display.safe(name)}", machine, name, [Table.MACHINES]))

    async def do_logs(self) -> None:
        if machine := self.machine():
            self.app.open_page(await machine_log(self.pool, str(machine["Name"])))

    def chosen_names(self) -> list[str]:
        return [str(machine["Name"])] if (machine := self.machine()) else []

    def do_machine_jobs(self) -> None:
        if names := self.chosen_names():
            tests = [f"splitSlotName(RemoteHost)[1] == {quote(name)}" for name in names]
            pattern = quote(f"@({'|'.join(map(re.escape, names))})(,|$)")  # a wide job's other nodes
            self.app.go("queue", f"/{' || '.join(tests)} || regexp({pattern}, AllRemoteHosts)")

    async def take_names(self) -> list[str]:
        """Of all the machines that an action is meant for."""
        return self.chosen_names()

    def acted(self) -> None:
        """An order was given."""

    def suits_machines(self, action: str, machines: Sequence[Ad]) -> bool:
        if action == "add_node":
            return self._has_plan
        if action == "resume" and any("SetAside" in machine for machine in machines):
            return True
        states = {display.machine_state(machine) for machine in machines}
        if action in _IDLE_IN:
            return bool(states - _IDLE_IN[action])
        return bool(states & _NEEDS[action]) if action in _NEEDS else True

    @cached_property
    def _has_plan(self) -> bool:
        from roost.admin.plans import plan_file

        return plan_file(self.pool.name) is not None

    async def _order(self, order: Order) -> None:
        if await acting.order(self.app, order, await self.take_names()):
            self.acted()

    def do_drain(self) -> Awaitable[None]:
        return self._order(Order.DRAIN)

    def do_pause(self) -> Awaitable[None]:
        return self._order(Order.PAUSE)

    def do_resume(self) -> Awaitable[None]:
        return self._order(Order.RESUME)

    def do_reclaim(self) -> Awaitable[None]:
        return self._order(Order.RECLAIM)

    def do_lend(self) -> Awaitable[None]:
        return self._order(Order.LEND)

    def do_machine_policy(self) -> None:
        if machine := self.machine():
            self.app.go("policy", str(machine["Name"]))

    def do_approve(self) -> Awaitable[None]:
        return self._order(Order.APPROVE)

    def do_add_node(self) -> Awaitable[None]:
        return acting.add(self.app)

    async def do_remove_node(self) -> None:
        if names := await self.take_names():
            await acting.remove(self.app, names)
            self.acted()

    async def do_exec_there(self) -> None:
        self.app.go("exec", in_ranges(await self.take_names()))
