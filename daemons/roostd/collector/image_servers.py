"""The pool's checkpoint servers, as the collector knows them."""

from __future__ import annotations

import time
from collections.abc import Callable

from roostd.lang.classad import Ad
from roostd.wire.link import Link


class ImageServers:
    def __init__(self, on_change: Callable[[], None]) -> None:
        """`on_change` is for what startds and schedds must hear: which servers there are, and where."""
        self._on_change = on_change
        self._links: dict[str, Link] = {}
        self._ads: dict[str, Ad] = {}

    def report_image_server(self, link: Link, ad: Ad) -> None:
        host = link.caller.host
        is_news = self._links.get(host) is not link or self._ads[host]["Domain"] != ad["Domain"]
        self._links[host] = link
        self._ads[host] = {
            **ad,
            "Name": host,
            "Address": link.caller.address,
            "LastHeardFrom": int(time.time()),
        }
        if is_news:
            self._on_change()

    def prune_images(self, link: Link, server: str, names: list[str], keep: bool) -> None:
        """A schedd speaks only of its own queue's images."""
        if found := self._links.get(server):
            found.notify("prune_images", queue=link.caller.host, names=names, keep=keep)

    def link_closed(self, link: Link) -> None:
        if self._links.get(link.caller.host) is link:
            del self._links[link.caller.host], self._ads[link.caller.host]
            self._on_change()

    def answering(self, approves: Callable[[str], bool]) -> list[Ad]:
        return [ad for host, ad in sorted(self._ads.items()) if approves(host)]
