"""The checkpoint server as a process. Images come from execute hosts, and orders through the collector."""

from __future__ import annotations

import time

from roostd.ckpt.service import ImageService
from roostd.layout import Layout
from roostd.shell.access import Level
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.pacing import Pacer
from roostd.wire.link import Link, by_name

REPORT_SECONDS = 60.0  # others may fill the disk
REPORT_SPACING = 1.0


class CheckpointServer(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        self._reporter = Pacer(self._report)
        folder = layout.served_images(self.settings.text("CKPT_SERVER_DIR"))
        self._service = ImageService(folder, self.settings, lambda: self._reporter.spaced(REPORT_SPACING))
        self._collector = self.collector_uplink(by_name(self.prune_images), self._reporter.soon)

    async def start(self) -> None:
        service = self._service
        await self.serve(
            {Level.EXECUTE: service.requests()}, service.link_closed, port_setting="CKPT_SERVER_PORT"
        )
        self.background(self._collector.maintain())

    def apply_settings(self) -> None:
        self._service.configure(self.settings)

    def prune_images(self, _: Link, queue: str, names: list[str], keep: bool) -> None:
        if keep:
            self._service.store.keep_only(queue, set(names), time.time())
        else:
            self._service.store.drop(queue, names)
        self._reporter.spaced(REPORT_SPACING)

    def _report(self) -> None:
        self._reporter.within(REPORT_SECONDS)
        ad = {"Domain": self.settings.text("CKPT_SERVER_DOMAIN").lower(), **self._service.store.ad()}
        lack = "The checkpoint server has no room for images. They go to another, or to their queue's spool."
        self.complain("images", "" if ad["Free"] else lack)
        self._collector.notify("report_image_server", ad=ad)


def main(name: str, settings: str, state: str) -> None:
    run_supervised(CheckpointServer, name, settings, state)
