"""The views that `:` and the number keys lead to. A new view needs one line here."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from roost.pools.base import Capability

if TYPE_CHECKING:
    from roost.tui.view import View


class Destination(NamedTuple):
    name: str
    keys: str
    help: str
    view: str  # "module:Class", under `screens`
    aliases: tuple[str, ...] = ()
    needs: Capability | None = None
    writes: bool = False  # changes something other than the pool, so `--readonly` removes it too

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def build(self) -> View:
        module, _, class_name = self.view.partition(":")
        view: View = getattr(import_module(f"roost.tui.screens.{module}"), class_name)()
        return view


DESTINATIONS = {
    destination.name: destination
    for destination in (
        Destination("overview", "1", "The pool at a glance", "overview.view:OverviewView", ("home",)),
        Destination("queue", "2", "Batches and their jobs", "jobs.queue:QueueView", ("jobs",)),
        Destination(
            "machines", "3", "Machines and their load", "machines.listing:MachinesView", ("nodes", "status")
        ),
        Destination("graphs", "4", "Use of the pool over time", "graphs:GraphsView", ("usage",)),
        Destination("history", "5", "Finished jobs", "jobs.history:HistoryView"),
        Destination("daemons", "6", "Daemons and their logs", "daemons:DaemonsView"),
        Destination("settings", "7", "Every setting and its source", "settings:SettingsView", ("config",)),
        Destination("pools", "8", "Switch to another pool", "pools:PoolsView"),
        Destination("submit", "9 N", "Submit a new job", "submit:SubmitView", ("new",), Capability.SUBMIT),
        Destination(
            "checkpoints", "0", "Jobs' images, and work kept", "jobs.checkpoints:CheckpointsView", ("images",)
        ),
        Destination(
            "workflows", "W", "Graphs of dependent jobs", "workflows.listing:WorkflowsView", ("dag",)
        ),
        Destination("policy", "", "When machines run jobs, and why", "policy.view:PolicyView"),
        Destination("flock", "", "Friendly pools, and our jobs there", "flock:FlockView", ("friends",)),
        Destination("doctor", "", "Check every layer, and name each fix", "admin.doctor:DoctorView"),
        Destination(
            "users", "", "Fair shares and accounts", "admin.users:UsersView", ("accounts", "userprio")
        ),
        Destination("exec", "", "Run a command on many hosts", "admin.execute:ExecView", writes=True),
        Destination("install", "", "Make a pool of several hosts", "install:InstallView", writes=True),
    )
}


def destinations_starting(text: str) -> list[Destination]:
    """Those that `text` may stand for, the likeliest first."""
    text = text.strip().lower()
    by_name = [each for each in DESTINATIONS.values() if each.name.startswith(text)]
    by_alias = [each for each in DESTINATIONS.values() if any(a.startswith(text) for a in each.aliases)]
    return list(dict.fromkeys(by_name + by_alias))
