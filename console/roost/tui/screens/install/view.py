"""The wizard's frame: the to-do list, the page of one step, Back and Next."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from roost.install import saved
from roost.install.operator import Failure
from roost.install.plan import Plan
from roost.install.plan_file import write_plan
from roost.pools import catalog
from roost.tui.dialogs import Ask, Choice, Pick
from roost.tui.drawing import fitted, spread
from roost.tui.screens.install.draft import Draft, Keeper
from roost.tui.screens.install.edits import new_plan
from roost.tui.screens.install.page import Confirmation, Page
from roost.tui.screens.install.questions import Interview
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.steps import PAGES, REVIEW
from roost.tui.view import View
from roost.tui.widgets.canvas import Canvas, clickable
from roostd.errors import RoostError

_FRAME_SECONDS = 0.05  # thirty hosts have more news than a screen can show
_SAVE_SECONDS = 1


class InstallView(View):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    InstallView { layout: horizontal; }
    InstallView #todo { width: 18; }
    .-wide InstallView #todo { width: 30; }
    InstallView #onward { height: 1; padding: 0 1; }
    """
    needs_pool = False

    def __init__(self) -> None:
        super().__init__()
        self.session: Session
        self._page: Page | None = None
        self._step = 0
        self._furthest = 0
        self._keeper = Keeper()
        self._announced: Failure | None = None
        self._frame_due = False
        self._todo, self._onward = Canvas("To do", id="todo"), Canvas(id="onward")
        self._stage = Container()

    def compose(self) -> ComposeResult:
        yield from (self._todo, Container(self._stage, self._onward))

    def on_mount(self) -> None:
        app, draft = self.app, None
        try:
            draft = self._keeper.load()
        except RoostError as error:
            advice = f"Until it is mended or deleted, only {app.keymap.label('save_plan')} saves your work."
            app.notify(f"{error}\n{advice}", title="Cannot resume", severity="error")
        if draft:
            app.notify(f"Going on where you left off. {app.keymap.label('other_plan')} starts afresh.")
        self._begin(*(draft or Draft(_fresh_plan(), 0)))
        self._todo.show(self._draw_todo)
        self._onward.show(self._draw_onward)
        self.set_interval(_SAVE_SECONDS, self._keep_in_background)

    async def on_unmount(self) -> None:
        with suppress(RoostError):  # nothing is left to show it on
            await self._keep()
        await self.session.fleet.close()

    def enter(self) -> None:
        if self._page is None:
            self._open(self._step)
        else:
            super().enter()
            self._redraw()

    def _begin(self, plan: Plan, furthest: int) -> None:
        app = self.app
        self.session = Session(plan, Interview(app), app.ssh_config, self.run_worker, self._changed)
        self._furthest = min(furthest, REVIEW)
        self._step = self._within_reach(furthest)

    # Moving between the steps

    def _within_reach(self, step: int) -> int:
        """That step, or the first on the way to it that is not settled."""
        session = self.session
        last = REVIEW + (session.outcome.value is not None) + (session.checks.value is not None)
        step = min(step, self._furthest, last)
        return next((n for n in range(step) if PAGES[n].faults(session.plan)), step)

    def _open(self, step: int) -> None:
        self._step, self._furthest = step, max(self._furthest, step)
        self.screen.set_focus(None)
        old, page = self._page, PAGES[step](self.session)
        self._page = page

        async def arrive() -> None:
            with self.app.batch_update():
                if old:
                    await old.remove()
                await self._stage.mount(page)
                self._redraw()
                if self.display:
                    self.enter()

        self.app.keyboard.wait_for(asyncio.create_task(arrive()))

    def _jump(self, step: int) -> None:
        if self.session.changing_hosts:
            self.app.notify("Wait until the work on the hosts has ended.", severity="warning")
        elif (step := self._within_reach(step)) != self._step:
            self._open(step)

    def do_next_step(self) -> Awaitable[None] | None:
        page = self._page
        if page is None:
            return None
        if not page.ready:
            page.refuse()
            self._redraw()
        elif self._step == len(PAGES) - 1:
            return self.app.switch_pool(self.session.fleet.open_pool(self.session.plan))
        elif confirmation := page.confirmation():
            return self._go_on_if(confirmation, page)
        else:
            self._go_on(page)
        return None

    async def _go_on_if(self, confirmation: Confirmation, page: Page) -> None:
        if await self.app.confirm(*confirmation) and page.ready:
            self._go_on(page)

    def _go_on(self, page: Page) -> None:
        page.leave(first_time=self._step == self._furthest)
        self._open(self._step + 1)

    def back(self) -> bool:
        if self._step == 0:
            return False
        self._jump(self._step - 1)
        return True

    async def do_choose_step(self) -> None:
        steps = range(self._within_reach(len(PAGES)) + 1)
        choices = [Choice(str(n + 1), f"{n + 1:>2} {PAGES[n].label}", self._summary(n).plain) for n in steps]
        if number := await self.app.ask(Pick("Go to a step", choices)):
            self._jump(int(number) - 1)

    async def do_quit(self) -> None:
        detail = "What was done stays. Run `roost install` again to finish."
        if not self.session.changing_hosts or await self.app.confirm("Stop halfway?", detail, "Quit"):
            self.app.exit()

    def suits(self, action: str) -> bool:
        return action != "next_step" and (self._page is None or self._page.suits(action))

    # The plan's file

    async def _keep(self) -> None:
        plan = self.session.plan
        unfinished = plan.hosts and not self.session.complete
        await self._keeper.keep(Draft(plan, min(self._step, REVIEW)) if unfinished else None)

    def _keep_in_background(self) -> None:
        self.app.attempt(self._keep())

    async def do_save_plan(self) -> None:
        folder, plan = self.app.folder, self.session.plan
        note = "`roost install FILE` does the same with no screen. The file holds no secret."
        name = await self.app.ask(Ask("Save the plan", note, f"{plan.pool.name or 'plan'}.toml"))
        if not name or not name.strip():
            return
        path = folder / os.path.expanduser(name.strip())
        if not os.path.exists(path) or await self.app.confirm(f"Replace {path.name}?", str(path), "Replace"):
            await asyncio.to_thread(write_plan, plan, path)
            self.app.notify(f"Saved {path}.")

    async def do_other_plan(self) -> None:
        if self.session.changing_hosts:
            raise RoostError("Wait until the work on the hosts has ended.")
        installed = [Choice(name, f"Change the pool {name}") for name in saved.names()]
        name = await self.app.ask(Pick("Start afresh", [Choice("", "A new pool"), *installed]))
        if name is None:
            return
        plan = await asyncio.to_thread(saved.find, name) if name else _fresh_plan()
        unfinished = self.session.plan.hosts and not self.session.complete
        if unfinished and not await self.app.confirm("Drop this plan?", "No host is changed.", "Drop"):
            return
        old = self.session
        self._begin(plan, REVIEW if name else 0)
        self._open(0)
        await old.fleet.close()

    # Drawing

    def _changed(self) -> None:
        if not self._frame_due and self.is_attached:
            self._frame_due = True
            self.set_timer(_FRAME_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._frame_due = False
        if (failure := self.session.failure) and failure is not self._announced and not self.display:
            self._announced = failure
            self.app.notify(f"{failure.host} failed. `:install` has the choices.", severity="warning")
        if self._page and self._page.is_mounted:
            self._page.redraw()
            self._todo.redraw()
            self._onward.redraw()
            self.app.refresh_keys()

    def _summary(self, step: int) -> Text:
        page, session = PAGES[step], self.session
        if step > self._furthest or (step == self._furthest < REVIEW) or not session.plan.hosts:
            return Text("○ ", "muted")
        return Text("✗ needs a look", "bad") if page.faults(session.plan) else page.summary(session)

    def _draw_todo(self, width: int, height: int) -> Sequence[Text]:
        with_summaries = width > 20 and height >= 2 * len(PAGES)
        lines = []
        for step, page in enumerate(PAGES):
            summary, here = self._summary(step), step == self._step
            name = (page.label, "key" if here else "muted" if step > self._furthest else "")
            sign = ("▸ ", "key") if here else (summary.plain[:2], summary.style)
            line = fitted(Text.assemble(sign, name), width)
            if here:
                line.stylize_before("cursor")
            lines.append(clickable(line, partial(self._jump, step), self._todo.targets))
            if with_summaries:
                lines.append(fitted(Text(f"  {summary.plain[2:]}", "muted"), width))
            if height >= (3 if with_summaries else 2) * len(PAGES) - 1:
                lines.append(Text())
        self._todo.subtitle(f"{self._step + 1} of {len(PAGES)}")
        return lines

    def _draw_onward(self, width: int, height: int) -> Sequence[Text]:
        page, keys = self._page, self.app.keymap
        if page is None or not page.is_mounted:
            return []
        buttons = Text(" ")
        if self._step and not self.session.changing_hosts:
            back = Text.assemble((keys.label("back"), "key"), " Back  ")
            buttons.append(clickable(back, self.back, self._onward.targets))
        label = f"{keys.label('next_step')} {page.onward}"
        onward = Text(f" {label} ▸ ", "lit") if page.ready else Text(f" {label}   ", "muted")
        buttons.append(
            clickable(onward, partial(self.app.keyboard.invoke, "next_step"), self._onward.targets)
        )
        return [spread(page.status(), buttons, width)]


def _fresh_plan() -> Plan:
    taken: list[str] = []
    with suppress(RoostError):  # the Roles step reports it
        taken = [pool.name for pool in catalog.saved_pools()]
    return new_plan(taken)
