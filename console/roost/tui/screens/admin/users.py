"""The pool's users: their standing in fair share, and their accounts on the hosts."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable

from rich.text import Text

from roost.admin.nodes import Result
from roost.admin.plans import plan_file, plan_of
from roost.admin.users import Users, check_managed, check_name, check_password, oddities
from roost.display import counted, safe
from roost.install import saved
from roost.operations.priorities import FIGURES, factor_text, figure, last_used, read_factor, standings
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.list_view import NotedListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.admin.errand import ErrandView
from roost.tui.screens.describe import DescribeView
from roostd.ads import number_of
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad, unparse
from roostd.query import Table
from roostd.shares import NICE_PREFIX


def _figure_column(name: str, need: int, style: str = "") -> Column:
    return Column(
        name, FIGURES[name][0], lambda row: Text(figure(row.ad, name), style), right=True, need=need
    )


def _has_account(row: Row) -> bool:
    return "Uid" in row.ad


def _account_note(row: Row) -> Text:
    return Text(oddities(row.ad) if _has_account(row) else "", "warning")


def _in_words(user: Ad) -> str:
    if "Priority" not in user:
        return "Has not used the pool."
    priority, real, factor = (figure(user, name) for name in ("Priority", "RealPriority", "PriorityFactor"))
    said = [f"Priority {priority} is {real} for recent use, times a factor of {factor}; lower is better."]
    if user.get("CoresWaiting"):
        held, due = counted(int(number_of(user, "ResourcesUsed")), "core"), figure(user, "CoresDue")
        said.append(f"Holds {held} of a share of {due}, and waits for {figure(user, 'CoresWaiting')} more.")
    if "MaxJobsRunning" in user:
        said.append(f"May run {counted(int(number_of(user, 'MaxJobsRunning')), 'job')} at once.")
    return " ".join(said)


class UsersView(ErrandView, NotedListView):
    """Standings are live. Accounts take a login to every host, so they are the errand."""

    label = "Users"
    noun = "user"
    tables = frozenset({Table.SLOTS})
    every = 2  # priorities drift
    searched = ("Name", "FullName", "Uid")
    example_filter = "CoresWaiting > 0"
    reverse_order = "-Priority"
    known_columns = (
        Column("Name", "User", attribute_cell("Name", "bold"), need=10),
        _figure_column("Priority", 9),
        _figure_column("RealPriority", 3, "muted"),
        _figure_column("PriorityFactor", 7),
        _figure_column("ResourcesUsed", 8),
        _figure_column("CoresDue", 6),
        _figure_column("CoresWaiting", 6),
        _figure_column("MaxJobsRunning", 5),
        _figure_column("WeightedAccumulatedUsage", 4),
        Column("LastUsageTime", "Last used", lambda row: Text(last_used(row.ad), "muted"), need=2),
        Column("Uid", "Uid", attribute_cell("Uid"), right=True, need=5),
        Column("FullName", "Name", attribute_cell("FullName"), narrowest=12, need=7),
        Column("Home", "Home", attribute_cell("Home", "muted"), narrowest=12, need=1),
        Column("Shell", "Shell", attribute_cell("Shell", "muted"), need=1),
        Column("MissingOn", "Note", _account_note, "-", 60, 16, need=9),
    )
    do_mark = do_mark_all = None  # type: ignore[assignment]

    def __init__(self) -> None:
        self._standings: list[Ad] = []
        self._no_standings = ""  # why
        self._lacking: set[str] = set()  # the known columns in which no user has anything
        super().__init__()

    def make_source(self) -> Source:
        return LocalSource(self._everyone, self.searched)

    @property
    def columns(self) -> list[Column]:
        return [column for column in super().columns if column.name not in self._lacking]

    def when_idle(self) -> Text:
        if self._no_standings:
            return Text(safe(self._no_standings), "warning")
        if plan_file(self.pool.name):
            return self.hint("Nobody has used the pool yet.\nPress", "add_user", "to add a user.")
        return self.hint("Nobody has used the pool yet.\nPress", "view_submit", "to submit a job.")

    def note(self, row: Row) -> Text:
        if trouble := self._no_standings or self._failure:
            return Text(safe(trouble), "warning")
        return Text(_in_words(row.ad))

    def enter(self) -> None:
        super().enter()
        # Someone who only uses the pool must not be asked for root's password.
        if self.pool.name in saved.names() or (plan_file(self.pool.name) and os.geteuid() == 0):
            self.do_refresh()

    def suits(self, action: str) -> bool:
        row = self.list.selected
        if action == "add_user":
            return plan_file(self.pool.name) is not None
        if action in ("password", "remove_user"):
            return row is not None and _has_account(row)
        return super().suits(action)

    def do_refresh(self) -> None:
        self.app.do_refresh()
        if plan_file(self.pool.name) and not self.is_busy:
            self.send("Reading every host's accounts…", self._list)

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DescribeView(f"User {safe(row.key)}", row.ad))

    def do_open(self) -> None:
        if row := self.list.selected:
            owner = row.key.removeprefix(NICE_PREFIX).partition("@")[0]
            self.app.go("queue", f"/Owner == {unparse(owner)}")

    # Fair share

    async def do_set_factor(self) -> None:
        if row := self.list.selected:
            name, present = row.key, number_of(row.ad, "PriorityFactor", 1)

            async def store(text: str) -> None:
                await self.pool.set_priority_factor(name, read_factor(text))

            title = f"Priority factor of {name}"
            note = "Lower is better. In the long run, 4 times the factor gets half the cores."
            shown = factor_text(present).replace(",", "")
            if await self.app.ask(Ask(title, note, shown, check=read_factor, accept=store)):
                self.reload()

    async def do_reset_usage(self) -> None:
        if row := self.list.selected:
            name, detail = row.key, "They get a newcomer's real priority. Their factor stays."
            if await self.app.confirm(f"Forget what {name} has used?", detail, "Reset"):
                await self.pool.reset_usage(name)
                self.reload()

    async def _everyone(self) -> list[Ad]:
        """Best priority first, and then the accounts that have used nothing."""
        if not self.app.link.outage:
            await self._read_standings()
        users: dict[object, Ad] = {}
        for ad in (*self._standings, *self._rows):
            users[ad["Name"]] = users.get(ad["Name"], {}) | ad
        lacking = {column.name for column in self.known_columns}.difference(["Name"], *users.values())
        if lacking != self._lacking:
            self._lacking = lacking
            self.lay_out()
        return list(users.values())

    async def _read_standings(self) -> None:
        """Accounts can be managed while the pool is down."""
        try:
            self._standings, self._no_standings = await standings(self.pool), ""
        except PoolUnavailable as error:
            self.app.link.report(error)
        except RoostError as error:
            self._no_standings = str(error)

    # Accounts

    async def do_add_user(self) -> None:
        check_managed(plan_of(self.pool.name))
        if not (name := await self.app.ask(Ask("Add a user", "The name to log in with.", check=check_name))):
            return
        full_name = await self.app.ask(Ask(f"Add {name}", "The person's full name. It may be empty."))
        if full_name is not None and (password := await self._new_password(name)):
            self._change(
                f"Adding {name}…", f"Added {name}.", lambda u: u.add(name, password, full_name=full_name)
            )

    async def do_password(self) -> None:
        check_managed(plan_of(self.pool.name))
        if (row := self.list.selected) and (password := await self._new_password(name := row.key)):
            done = f"{name} has a new password."
            self._change("Changing the password…", done, lambda users: users.set_password(name, password))

    async def do_remove_user(self) -> None:
        check_managed(plan_of(self.pool.name))
        if row := self.list.selected:
            name, detail = row.key, "The account goes from every host. Its files stay."
            if await self.app.confirm(f"Remove {name}?", detail, "Remove"):
                self._change(f"Removing {name}…", f"Removed {name}.", lambda users: users.remove(name))

    async def _new_password(self, name: str) -> str | None:
        title = f"Password of {name}"
        first = await self.app.ask(Ask(title, "It is never saved.", check=check_password, secret=True))

        async def compare(second: str) -> None:
            if second != first:
                raise RoostError("The two differ.")

        return first and await self.app.ask(Ask(title, "The same again.", accept=compare, secret=True))

    def _change(self, doing: str, done: str, work: Callable[[Users], Awaitable[Result]]) -> None:
        async def errand() -> list[Ad]:
            self.app.report(done, (await work(await self._users())).problems)
            return (await self._users()).rows()

        self.send(doing, errand)

    async def _list(self) -> list[Ad]:
        users = await self._users()
        if users.unreached:
            self.app.report("Some hosts are left out.", [f"{h}: {why}" for h, why in users.unreached.items()])
        return users.rows()

    async def _users(self) -> Users:
        return await Users.read(plan_of(self.pool.name), self.app.fleet)
