"""The masters of a shared pool. Each dials the collector, which carries orders between them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Any

from roostd.collector.core import SILENT
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.query import Query
from roostd.shell.network import Network
from roostd.shell.pacing import Pacer
from roostd.tables import natural, page, select
from roostd.wire.framing import Message
from roostd.wire.link import Link

PATIENCE = 30.0
ANNOUNCEMENT_SPACING = 0.2


class Hosts:
    def __init__(self, network: Network, describe: Callable[[str], Ad]) -> None:
        """`describe` gives what else is known of a host."""
        self._network, self._describe = network, describe
        self.masters: dict[str, Link] = {}
        self._daemons: dict[str, list[Ad]] = {}  # by host, silent ones too
        self._lost_at: dict[str, float] = {}
        self._pool_settings: str | None = None
        self._announcer = Pacer(self._announce)

    def report_host(self, link: Link, daemons: list[Ad]) -> bool:
        """True if the link is new."""
        host = link.caller.host
        is_new, self.masters[host] = self.masters.get(host) is not link, link
        self._daemons[host] = daemons
        self._lost_at.pop(host, None)
        self.changed()
        if is_new and self._pool_settings is not None and not link.caller.is_local:
            link.notify("take_pool_settings", text=self._pool_settings)
        return is_new

    def link_closed(self, link: Link) -> None:
        if self.masters.get(host := link.caller.host) is link:
            del self.masters[host]
            self._lost_at[host] = time.monotonic()
            self.changed()

    def expire(self, lifetime: float) -> None:
        now = time.monotonic()
        for host in [host for host, lost_at in self._lost_at.items() if now - lost_at > lifetime]:
            del self._lost_at[host], self._daemons[host]
            self.changed()

    def forget_all(self) -> None:
        self.masters, self._daemons, self._lost_at, self._pool_settings = {}, {}, {}, None

    def changed(self) -> None:
        self._announcer.spaced(ANNOUNCEMENT_SPACING)

    # Requests from masters

    def list_daemons(self, _: Link, query: dict[str, Any]) -> Message:
        asked, ads = Query(**query), []
        unheard: list[Ad] = [{"Name": "master", "Restarts": 0}]  # the other manager is never forgotten
        daemons = (
            dict.fromkeys(filter(self._describe, self._network.settings.managers), unheard) | self._daemons
        )
        for host in sorted(daemons, key=natural):
            link = self.masters.get(host)
            known: Ad = {"Address": link.caller.address} if link else {"State": SILENT}
            known["Approved"] = self._network.access.approves(host)
            known |= self._describe(host)
            ads += [ad | known | {"Name": f"{ad['Name']}@{host}", "Host": host} for ad in daemons[host]]
        return page(select(ads, asked, ("Name", "Machine", "State", "LastExit")), asked)

    async def pass_order(self, link: Link, host: str, user: str, uid: int, **order: Any) -> Message:
        """To one host's master, or with no host to the manager's. That one judges who may."""
        person = self._network.access.person(link.caller, user, uid)
        caller = {"host": person.host, "user": user, "uid": uid, "vouched": person.vouched}
        return await self._ask(host or self._network.settings.host, "obey", caller=caller, **order)

    async def spread_settings(self, link: Link, text: str) -> Message:
        if not link.caller.is_local:
            raise RoostError("Only the manager sets the whole pool's settings.")
        self._pool_settings = text
        others = sorted(self._daemons.keys() - {link.caller.host}, key=natural)
        answers = await asyncio.gather(
            *(self._ask(host, "take_pool_settings", text=text) for host in others), return_exceptions=True
        )
        return {"problems": [str(answer) for answer in answers if isinstance(answer, Exception)]}

    async def renew_certificate(self, link: Link) -> Message:
        authority = next(iter(self._network.settings.managers), self._network.settings.host)
        if authority not in self.masters:
            raise RoostError(f"Only {authority} can renew a certificate, and it is not answering.")
        return await self._ask(authority, "sign_again", host=link.caller.host)

    async def _ask(self, whom: str, op: str, /, **arguments: Any) -> Message:
        if whom not in self._daemons:
            raise RoostError(f"The pool has no host {whom!r}. It has: {', '.join(sorted(self._daemons))}.")
        try:
            if link := self.masters.get(whom):
                return await asyncio.wait_for(link.call(op, **arguments), PATIENCE)
        except asyncio.TimeoutError:
            pass
        except RoostError as error:
            raise RoostError(f"{whom}: {error}") from None
        raise RoostError(f"{whom} is not answering.")

    def _announce(self) -> None:
        for link in self.masters.values():
            link.notify("daemons_changed")
