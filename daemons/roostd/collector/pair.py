"""A collector's dealings with that of the pool's other manager: who leads, and keeping each other in step.

The standby dials the first manager. Over that link each says how it stands, at every beat, and hands over
its master's settings and its negotiator's ledger. Both are merged, so either may be sent at any time.
"""

from __future__ import annotations

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Protocol

from roostd.collector.election import Election, Standing
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.access import Level
from roostd.shell.network import Network
from roostd.shell.uplink import Uplink
from roostd.wire.callers import MANAGING_ROLES
from roostd.wire.framing import Message
from roostd.wire.link import Handler, Link, by_name

STARTING_SECONDS = 1.0  # for which a daemon that is missing is taken to be on its way

log = logging.getLogger(__name__)


class Host(Protocol):
    """What this needs of the collector."""

    layout: Layout
    network: Network
    settings: Settings

    @property
    def master(self) -> Link | None: ...
    @property
    def callers(self) -> list[Link]: ...
    def background(self, work: Awaitable[None]) -> None: ...


class Pair:
    """With no other manager it leads, and does nothing."""

    def __init__(
        self,
        collector: Host,
        negotiator: Callable[[], Link | None],
        start_afresh: Callable[[], None],
        on_news: Callable[[], None],
    ) -> None:
        """`start_afresh` hangs up on the pool's daemons, which then look for the leader again."""
        self._collector, self._negotiator = collector, negotiator
        self._start_afresh, self._on_news = start_afresh, on_news
        self._clock = asyncio.get_running_loop().time
        self._terms: tuple[list[str], float] | None = None
        self._election: Election | None = None
        self._tasks: list[asyncio.Future[None]] = []
        self._uplink: Uplink | None = None
        self.link: Link | None = None
        self._has_theirs = self._they_have_ours = self._in_step = False
        self._their_settings = self._said = self._problem = ""
        self._shared_at = 0.0
        self._sharing = asyncio.Lock()
        self._news = asyncio.Event()
        self.from_hosts = by_name(self.who_leads, self.confer, self.absorb)
        self.from_guests: dict[str, Handler] = {"who_leads_for_guests": self.who_leads}

    @property
    def leads(self) -> bool:
        return self._election is None or self._election.leads

    @property
    def _other(self) -> str:
        return self._collector.settings.other_manager if self._collector.network.shared else ""

    def configure(self) -> None:
        settings = self._collector.settings
        terms = (settings.managers, settings.number("MANAGER_TIMEOUT")) if self._other else ([], 0)
        self._news.set()
        if terms == self._terms:
            return
        was_running, led, self._terms = self._terms is not None, self.leads, terms
        for task in self._tasks:
            task.cancel()
        self._tasks, self._election, self._uplink = [], None, None
        self._part()
        if self._other:
            is_first = settings.managers[0] == settings.host
            self._election = Election(is_first, terms[1], self._clock(), leads=was_running and led)
            work = [self._keep_time(self._election), self._keep_in_step()]
            if not is_first:
                dial, handlers = self._collector.network.dial_first_manager, by_name(self.confer, self.absorb)
                self._uplink = Uplink("the first manager", dial, handlers, self._introduce, self._part)
                work.append(self._uplink.maintain())
            self._tasks = [asyncio.ensure_future(each) for each in work]
            for task in self._tasks:
                self._collector.background(task)
        if was_running:
            self._start_afresh()

    def takes(self, op: str, level: Level) -> bool:
        """A collector that stands by keeps only its own negotiator, which then has nothing to match."""
        return self.leads or level is Level.NEGOTIATOR or op in self.from_hosts or op in self.from_guests

    def describe(self, host: str) -> Ad:
        """For the rows of a manager's daemons."""
        settings = self._collector.settings
        if not self._other or host not in settings.managers:
            return {}
        return {"Managers": list(settings.managers), "Leads": host == settings.host, "InStep": self._in_step}

    def link_closed(self, link: Link) -> None:
        if link is self.link:
            self._part()
        elif link is self._negotiator():  # the next may start from an older file, or none
            self._has_theirs = False

    async def share(self) -> None:
        """Returns when the other has all that this one knows, or has failed to take it."""
        if not (self._election and (link := self.link)):
            return
        try:
            await asyncio.wait_for(self._hand_over(link), self._election.timeout)
        except (RoostError, asyncio.TimeoutError) as error:
            self._they_have_ours = False
            if (problem := str(error) or "It does not answer.") != self._problem:
                log.warning("cannot bring %s into step: %s", self._other, problem)
            self._problem = problem
        else:
            self._problem = ""

    # From any daemon

    def who_leads(self, _: Link) -> Message:
        """With a `patience`, the caller can count on a word from us at least that often."""
        return {"leads": self.leads, "patience": self._election.timeout if self._election else 0}

    # From the other manager

    def confer(self, link: Link, leads: bool, fit: bool, settings: str, has_yours: bool) -> None:
        if not (self._admit(link) and self._election):
            return
        if link is not self.link:
            self._part()
            self.link = link
            log.info("in touch with %s", self._other)
        self._their_settings, self._they_have_ours = settings, has_yours
        in_step = self._has_theirs and has_yours and settings == self._digest()
        self._election.heard(Standing(leads, fit), in_step, self._clock())
        self._note_step(in_step)
        self._decide(self._election)
        if not in_step and not self._problem:  # after a failure, the next beat is soon enough
            self._news.set()

    async def absorb(self, link: Link, settings: str, users: list[dict[str, Any]] | None) -> None:
        if not self._admit(link):
            return
        try:
            await self._ask_master("merge_pool_settings", text=settings)
            if users is not None:
                await self._ask_negotiator("merge_ledger", users=users)
        except RoostError:
            self._has_theirs = False
            raise
        self._has_theirs = users is not None and link is self.link
        self._speak()

    def _admit(self, link: Link) -> bool:
        """The standby's own link was checked as it was dialled."""
        caller = link.caller
        was_dialled = self._uplink is not None and not caller.host
        if not (was_dialled or (caller.host == self._other and caller.roles & MANAGING_ROLES)):
            link.refuse(f"{caller.host} is not the standby of {self._collector.settings.host}. See HAD_LIST.")
        return not link.closed

    # Leading

    async def _keep_time(self, election: Election) -> None:
        def note_answer(answer: asyncio.Future[Message]) -> None:
            if not answer.cancelled() and not answer.exception():
                election.negotiator_answered(self._clock())

        asked: asyncio.Future[Message] | None = None
        while True:
            if (negotiator := self._negotiator()) and not negotiator.closed and (not asked or asked.done()):
                asked = negotiator.call("pulse")
                asked.add_done_callback(note_answer)
            self._said = ""
            self._decide(election)
            if self.link and election.other is None:
                self._part()
                for link in self._collector.callers:  # or every order for all hosts would wait for that one
                    if link.caller.host == self._other:
                        link.close()
            if election.leads:
                for link in self._collector.callers:
                    link.beat()
            self._news.set()
            await asyncio.sleep(election.beat)

    def _decide(self, election: Election) -> None:
        led = election.leads
        if election.decide(self._clock()) != led:
            why = self._explain(election)
            log.warning("%s", why)
            if master := self._collector.master:
                master.notify("lead_changed", leads=election.leads, why=why)
            if led:
                self._start_afresh()
                self._shared_at = -1  # what was counted since the last time
                self._news.set()
        self._speak()

    def _explain(self, election: Election) -> str:
        here, there = self._collector.settings.host, self._other
        if not election.leads:
            cause = "" if election.standing.fit else ", since its own negotiator does not answer"
            return f"{here} leaves the lead to {there}{cause}."
        if election.other is None:
            return f"{here} leads the pool, since {there} has not answered for {election.timeout:g} s."
        cause = "" if election.other.fit else f", since the negotiator of {there} does not answer"
        return f"{here} leads the pool{cause}."

    def _speak(self) -> None:
        """At each beat, and in between only if there is news."""
        if self.link and (words := self._words()) and str(words) != self._said:
            self._said = str(words)
            self.link.notify("confer", **words)

    def _introduce(self) -> None:
        if self._uplink:
            self._uplink.notify("confer", **self._words())

    def _words(self) -> Message:
        assert self._election is not None
        return {
            **self._election.standing._asdict(),
            "settings": self._digest(),
            "has_yours": self._has_theirs,
        }

    def _part(self) -> None:
        if link := self.link:
            log.warning("lost touch with the other manager")
            link.close()
        self.link, self._said, self._problem = None, "", ""
        self._has_theirs = self._they_have_ours = False
        self._note_step(False)
        if self._election:
            self._election.lost_touch()

    # Keeping in step

    async def _keep_in_step(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            interval = self._collector.settings.number("REPLICATION_INTERVAL")
            is_due = self._shared_at < 0 or (self.leads and self._clock() - self._shared_at >= interval)
            if is_due or not self._they_have_ours or self._their_settings != self._digest():
                await self.share()
                self._speak()

    async def _hand_over(self, link: Link) -> None:
        async with self._sharing:
            self._shared_at, users = self._clock(), None
            settings = (await self._ask_master("pool_settings"))["text"]
            with suppress(RoostError):  # the settings can go without
                users = (await self._ask_negotiator("copy_ledger"))["users"]
            await link.call("absorb", settings=settings, users=users)
            if users is None:
                raise RoostError("The negotiator here is not running.")

    def _note_step(self, in_step: bool) -> None:
        if in_step != self._in_step:
            self._in_step = in_step
            self._on_news()

    def _digest(self) -> str:
        try:
            return hashlib.sha256(self._collector.layout.pool_file.read_bytes()).hexdigest()
        except OSError:
            return ""

    async def _ask_master(self, op: str, /, **arguments: Any) -> Message:
        return await (await self._reach("master", lambda: self._collector.master)).call(op, **arguments)

    async def _ask_negotiator(self, op: str, /, **arguments: Any) -> Message:
        return await (await self._reach("negotiator", self._negotiator)).call(op, **arguments)

    async def _reach(self, daemon: str, link_to: Callable[[], Link | None]) -> Link:
        give_up_at = self._clock() + STARTING_SECONDS
        while (link := link_to()) is None or link.closed:
            if self._clock() > give_up_at:
                raise RoostError(f"The {daemon} of {self._collector.settings.host} is not running.")
            await asyncio.sleep(0.05)
        return link
