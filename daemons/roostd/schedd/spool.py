"""The schedd's share in keeping images: its own store, and telling the servers what to drop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from roostd.ads import text_of
from roostd.ckpt.images import IN_PLACE, SPOOL, Image
from roostd.ckpt.service import ImageService
from roostd.lang.classad import Ad
from roostd.schedd.desk import Desk
from roostd.shell import clock
from roostd.shell.uplink import Uplink
from roostd.wire.framing import Message
from roostd.wire.link import Link


class Spool:
    def __init__(self, desk: Desk, collector: Uplink) -> None:
        self._desk, self._collector = desk, collector
        self._servers: list[str] = []
        self.service = ImageService(desk.network.layout.spooled_images, desk.network.settings, lambda: None)

    def spool_space(self, _: Link) -> Message:
        return {"ad": {"Name": self._desk.site.name, **self.service.store.ad()}}

    def servers_changed(self, servers: list[Ad]) -> None:
        before, self._servers = self._servers, [text_of(server, "Name") for server in servers]
        self._desk.scheduler.checkpoints.servers_changed(self._servers, clock.now())
        self._desk.commit_soon()
        self._reconcile(server for server in self._servers if server not in before)

    def drop(self, images: Iterable[Image]) -> None:
        """Only once the queue's commit has forgotten them."""
        by_server: defaultdict[str, list[str]] = defaultdict(list)
        for image in images:
            by_server[image["Server"]].append(image["Name"])
        by_server.pop(IN_PLACE, None)
        self.service.store.drop(self._desk.site.name, by_server.pop(SPOOL, []))
        for server, names in by_server.items():
            self._collector.notify("prune_images", server=server, names=names, keep=False)

    def reconcile(self) -> None:
        """An order to drop is not repeated, so now and then each store hears all that it should keep."""
        self._reconcile(self._servers)
        if self._desk.stall:
            return
        wanted = set(self._desk.scheduler.checkpoints.names_in(SPOOL))
        self.service.store.keep_only(self._desk.site.name, wanted, clock.now())

    def _reconcile(self, servers: Iterable[str]) -> None:
        self._desk.commit()
        for server in () if self._desk.stall else servers:  # the queue on disk may list more
            names = self._desk.scheduler.checkpoints.names_in(server)
            self._collector.notify("prune_images", server=server, names=names, keep=True)
