"""The shell around the views: which one shows, on which pool, and the keys that work everywhere."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.events import Event, Key, Paste
from textual.notifications import SeverityLevel
from textual.widget import Widget

from roost.display import safe
from roost.folders import settings_folder
from roost.pools.base import Pool
from roost.tui.keyboard import Keyboard
from roost.tui.keymap import Keymap
from roost.tui.link import Link
from roost.tui.palette import DEFAULT_THEME, Palette, theme_files
from roost.tui.preferences import Preferences
from roost.tui.registry import DESTINATIONS, Destination, destinations_starting
from roost.tui.theming import Theming
from roost.tui.view import View
from roost.tui.widgets.bars import Banner, KeyBar, TopBar
from roost.tui.widgets.prompt import Prompt
from roostd.errors import PoolUnavailable, RoostError
from roostd.query import Table

if TYPE_CHECKING:
    from roost.install.fleet import Fleet
    from roost.tui.dialogs import Dialog

T = TypeVar("T")
HOME = "overview"


class ConsoleApp(App[None]):
    TITLE = "Roost"
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012

    def __init__(
        self,
        pool: Pool,
        *,
        readonly: bool = False,
        ssh_config: Path | None = None,
        folder: Path | None = None,
        alone: str = "",
    ) -> None:
        if os.environ.get("NO_COLOR") == "":
            del os.environ["NO_COLOR"]  # empty means unset, but Textual takes it as set
        # In ANSI mode Textual leaves colours out for NO_COLOR; otherwise it would paint in greys.
        super().__init__(ansi_color="NO_COLOR" in os.environ)
        self.animation_level = "none"
        self.readonly = readonly
        self.alone = alone  # the only view until it switches to a pool; `pool` is not touched meanwhile
        self.ssh_config = ssh_config
        self.folder = folder or Path.cwd()
        self.link = Link(pool, self._pool_changed, self._link_changed)
        self.keyboard = Keyboard(self, super().on_event)
        self.keymap = Keymap()
        self.preferences = Preferences(settings_folder() / "console.json", self._warn)
        self.theming = Theming(self)
        self.theming.use(self.preferences.get("theme", DEFAULT_THEME))
        self.prompt = Prompt()
        self.destination = alone or HOME
        self.view: View | None = None
        self.first_pool = pool
        self._views: dict[str, View] = {}
        self._pages: list[View] = []  # opened over the destination's view
        self._trail: list[str] = []  # destinations that Esc goes back to
        self._loaded_at = 0.0
        self._fleet: Fleet | None = None
        self._top_bar, self._banner, self._key_bar = TopBar(), Banner(), KeyBar()
        self._body = Widget(id="body")

    @property
    def pool(self) -> Pool:
        return self.link.pool

    @property
    def palette(self) -> Palette:
        return self.theming.palette

    @property
    def fleet(self) -> Fleet:
        """One for all views, so that a password is asked for once."""
        from roost.tui.root import fleet_for

        self._fleet = self._fleet or fleet_for(self)
        return self._fleet

    def compose(self) -> ComposeResult:
        yield from (self._top_bar, self._banner, self._body, self.prompt, self._key_bar)

    def on_mount(self) -> None:
        try:
            self.keymap = Keymap.read(settings_folder() / "keys.toml")
        except RoostError as error:
            self.notify(str(error), title="Using the default keys", severity="error")
        if not self.alone:
            self.run_worker(self.link.run(), group="link")
        self.run_worker(self.keyboard.run(), group="keyboard")
        self.theme_changed_signal.subscribe(self, lambda _: self._restyle())
        self.watch(self.screen, "focused", self.refresh_keys, init=False)
        self.set_interval(1, self._tick)
        self.go(self.destination)

    async def on_unmount(self) -> None:
        self.preferences.flush()
        if self._fleet:
            await self._fleet.close()
        await self._close(self.pool)

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            self.keyboard.press(event)
        else:
            await super().on_event(event)

    # What views ask of the shell

    def destinations(self) -> list[Destination]:
        if self.alone:
            return [DESTINATIONS[self.alone]]
        return [each for each in DESTINATIONS.values() if not (self.readonly and (each.needs or each.writes))]

    def go(self, name: str, subject: str = "") -> None:
        """Show a view, and in it perhaps one thing: `go("queue", "12.3")`."""
        if name != self.destination:
            self._trail = [each for each in self._trail if each not in (name, self.destination)]
            self._trail.append(self.destination)
        self._switch(name, subject)

    def open_page(self, page: View) -> None:
        """Show a view over the present one, until Esc."""
        self._pages.append(page)
        self._bring_forward(page)

    async def ask(self, dialog: Dialog[T]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

        def answered(result: T | None) -> None:
            if not answer.done():
                answer.set_result(result)

        self.keyboard.wait_for(self.push_screen(dialog, answered))
        return await answer

    async def confirm(self, question: str, detail: str, verb: str) -> bool:
        from roost.tui.dialogs import Confirm

        return bool(await self.ask(Confirm(question, detail, verb)))

    def attempt(self, work: Awaitable[None]) -> None:
        """Do something in the background, and tell the user if it fails."""

        async def guarded() -> None:
            try:
                await work
            except RoostError as error:
                self.notify(str(error), severity="error")
                if isinstance(error, PoolUnavailable):
                    self.link.report(error)

        self.run_worker(guarded())

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Messages quote users' text, so they are never markup."""
        plain = "\n".join(map(safe, message[:2000].split("\n")))
        seconds = timeout or (3 if severity == "information" else 10)
        super().notify(plain, title=safe(title), severity=severity, timeout=seconds, markup=False)

    def report(self, done: str, problems: Sequence[str]) -> None:
        """How something that was done on several hosts came out."""
        self.notify("\n".join([done, *problems]), severity="warning" if problems else "information")

    def suits(self, action: str) -> bool:
        """Whether an action deserves room in the footer just now."""
        if action == "back":
            typing = self.focused is not None and self.focused.check_consume_key("q", "q")
            return typing or bool(self._pages or (self.view and self.view.narrowed))
        return self.view is None or self.view.suits(action)

    def refresh_keys(self) -> None:
        if self.screen_stack:
            self._key_bar.redraw()

    async def switch_pool(self, pool: Pool) -> None:
        old, self.link = self.pool, Link(pool, self._pool_changed, self._link_changed)
        self.run_worker(self.link.run(), group="link", exclusive=True)
        self.view, self._views, self._pages, self._trail, self.alone = None, {}, [], [], ""
        self._body.remove_children()
        self._switch(HOME)
        self._link_changed()
        await self._close(old)

    # Keys that work everywhere

    def do_go(self) -> None:
        self.prompt.open(":", "", self._go_hint, self._go_typed)

    def do_back(self) -> None:
        if self.view and self.view.back():
            return
        if self._pages:
            closed = self._pages.pop()
            self._bring_forward(self._pages[-1] if self._pages else self._views[self.destination])
            closed.remove()
        elif self._trail:
            self._switch(self._trail.pop())

    async def do_help(self) -> None:
        from roost.tui.help import Help

        await self.ask(Help(DESTINATIONS[self.destination].title, self.keyboard.offers()))

    async def do_find_action(self) -> None:
        from roost.tui.help import action_finder

        offers = {offer.command.name: offer for offer in self.keyboard.offers()}
        if name := await self.ask(action_finder(list(offers.values()), self.keymap)):
            self.keyboard.perform(offers[name])

    async def do_theme(self) -> None:
        from roost.tui.dialogs import Choice, Pick

        choices = [Choice(name, name, "in use" * (name == self.palette.name)) for name in theme_files()]
        if name := await self.ask(Pick("Theme", choices)):
            self.theming.use(name)
            self.preferences.set("theme", name)

    def do_refresh(self) -> None:
        if self.link.outage:
            self.link.retry_now()
        elif self.view:
            self.view.reload()

    def do_quit(self) -> None:
        self.exit()

    def _go_hint(self, text: str) -> Text:
        offered = self.destinations()
        names = [
            each.name for each in destinations_starting(text.strip().partition(" ")[0]) if each in offered
        ]
        if not names:
            return Text("no such view", "warning")
        return Text.assemble((names[0], "key"), ("".join(f" {name}" for name in names[1:]), "muted"))

    def _go_typed(self, text: str | None) -> None:
        word, _, subject = (text or "").strip().partition(" ")
        if not word:
            return
        found = next(iter(destinations_starting(word)), None)
        if word.lower() in ("q", "q!", "quit", "exit"):
            self.exit()
        elif word.lower() in ("help", "theme"):
            self.keyboard.invoke(word.lower())
        elif found is None:
            self._warn(
                f"There is no view called {word}. Try {', '.join(e.name for e in self.destinations())}."
            )
        elif found not in self.destinations():
            reason = "has no pool yet" if self.alone else "is read-only"
            self._warn(f"This console {reason}, so it has no {found.name} view.")
        elif found.needs and found.needs in self.pool.missing:
            self._warn(self.pool.missing[found.needs])
        else:
            self.go(found.name, subject.strip())

    # Keeping the screen true

    def _switch(self, name: str, subject: str = "") -> None:
        self.destination = name
        if name not in self._views:
            self._views[name] = DESTINATIONS[name].build()
        closed, self._pages = self._pages, []
        self._bring_forward(self._views[name], subject)
        for page in closed:
            page.remove()
        self._top_bar.redraw()

    def _bring_forward(self, view: View, subject: str = "") -> None:
        self.screen_stack[0].set_focus(None)
        if self.view:
            self.view.display = False
        self.view, view.display = view, True
        mounting = None if view.is_attached else self._body.mount(view)

        async def arrive() -> None:
            if mounting:
                await mounting
            if self.view is view:
                view.enter()
                if subject:
                    view.reveal(subject)
                self._loaded_at = time.monotonic()
                view.reload_first()
                self.refresh_keys()

        self.keyboard.wait_for(asyncio.create_task(arrive()))

    def _reload(self, view: View) -> None:
        if view.is_mounted:
            self._loaded_at = time.monotonic()
            view.reload(urgent=False)

    def _pool_changed(self, tables: frozenset[Table]) -> None:
        if self.view and (self.view.tables & tables or tables == frozenset(Table)):
            self._reload(self.view)

    def _link_changed(self) -> None:
        self._banner.display = self.link.outage is not None
        self._banner.redraw()
        self._top_bar.redraw()

    def _tick(self) -> None:
        self.theming.reload_if_saved()
        view = self.view
        if self.link.outage:
            self._banner.redraw()
        if view and view.is_mounted:
            if not self.link.outage:
                view.tick()
            if view.every and time.monotonic() - self._loaded_at > view.every - 0.5:
                self._reload(view)

    def _restyle(self) -> None:
        for view in (*self._views.values(), *self._pages):
            view.restyle()
        for widget in self.screen_stack[0].query("*"):
            widget.refresh()

    def _warn(self, message: str) -> None:
        self.notify(message, severity="warning")

    async def _close(self, pool: Pool) -> None:
        if pool is not self.first_pool:
            await pool.close()
