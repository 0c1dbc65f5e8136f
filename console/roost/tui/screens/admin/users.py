"""The pool's users."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from rich.text import Text

from roost.admin.nodes import Result
from roost.admin.plans import plan_of
from roost.admin.users import Users, check_managed, check_name, check_password, oddities
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.screens.admin.errand import ErrandView
from roost.tui.screens.describe import DescribeView
from roostd.errors import RoostError
from roostd.lang.classad import Ad


class UsersView(ErrandView):
    label = "Users"
    noun = "user"
    searched = ("Name", "FullName", "Uid")
    example_filter = "size(MissingOn) > 0"
    known_columns = (
        Column("Name", "User", attribute_cell("Name", "bold"), need=10),
        Column("Uid", "Uid", attribute_cell("Uid"), right=True, need=8),
        Column("FullName", "Name", attribute_cell("FullName"), narrowest=12, need=7),
        Column("Home", "Home", attribute_cell("Home", "muted"), narrowest=12, need=4),
        Column("Shell", "Shell", attribute_cell("Shell", "muted"), need=2),
        Column("Note", "Note", lambda row: Text(oddities(row.ad), "warning"), "-", 60, 16, need=9),
    )
    do_mark = do_mark_all = None  # type: ignore[assignment]

    def when_idle(self) -> Text:
        return self.hint("The pool has no users.\nPress", "add_user", "to add one.")

    def enter(self) -> None:
        super().enter()
        self.do_refresh()

    def suits(self, action: str) -> bool:
        return action == "add_user" or super().suits(action)

    def do_refresh(self) -> None:
        if not self.is_busy:
            self.send("Reading every host's accounts…", self._list)

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DescribeView(f"User {row.key}", row.ad))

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
