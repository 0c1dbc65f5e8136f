"""Carries images between this machine's starters and the pool's stores."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from roostd.ads import integer_of, text_of
from roostd.ckpt import transfer
from roostd.ckpt.images import IN_PLACE, SPOOL, Label, Pass, checkpoint_kind, nearest_first
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad
from roostd.settings import Settings
from roostd.shell.files import open_regular
from roostd.shell.network import Network
from roostd.startd.queues import Queues
from roostd.startd.trial import try_criu
from roostd.wire.link import Link
from roostd.wire.runs import ImageFault, Result, unresumed

log = logging.getLogger(__name__)


class Waybill(NamedTuple):
    schedd: str
    run: str
    job: Ad
    images: Pass

    def label(self, name: str) -> Label:
        return Label(queue=self.schedd, owner=text_of(self.job, "Owner"), name=name, key=self.images["key"])


class Courier:
    def __init__(
        self, network: Network, queues: Queues, execute: Path, on_probe: Callable[[Ad], None]
    ) -> None:
        self.servers: list[Ad] = []  # those that are answering
        self._network, self._queues, self._execute, self._on_probe = network, queues, execute, on_probe
        self._waybills: dict[str, Waybill] = {}  # by claim
        self._criu_setting: str | None = None
        self._ability: Ad = {}

    async def probe(self, settings: Settings) -> None:
        """Find out whether CRIU works here, unless this very one is known to."""
        criu = settings.text("CRIU")
        if criu == self._criu_setting and self._ability.get("HasCheckpointing") is not False:
            return
        self._criu_setting = criu
        account = settings.text("SERVICE_ACCOUNT") if self._network.shared else ""
        ability = await try_criu(criu, self._execute, account)
        if criu == self._criu_setting:
            self._ability = ability
            self._on_probe(ability)

    def expect(self, claim: str, waybill: Waybill) -> dict[str, Any]:
        """Returns what the starter must know."""
        self._waybills[claim] = waybill
        image, is_transparent = waybill.images["resume"], checkpoint_kind(waybill.job) == "transparent"
        return {
            "resumes": image is not None and image["Server"] != IN_PLACE,
            **({"criu": text_of(self._ability, "CheckpointProgram")} if is_transparent else {}),
        }

    def forget(self, claim: str) -> None:
        self._waybills.pop(claim, None)

    async def store(self, claim: str, starter: str, file_name: str, kind: str, taken: float) -> None:
        """Returns when a store has the image and the schedd has recorded it."""
        waybill = self._waybill(claim)
        job = waybill.job
        name = f"{job['ClusterId']}.{job['ProcId']}-{os.urandom(6).hex()}"
        server, size, checksum = IN_PLACE, 0, 0
        if file_name:
            with self._open(waybill, starter, file_name, "rb") as file:
                server, size, checksum = await self._put(waybill, name, file)
        platform = text_of(self._ability, "CheckpointPlatform") if kind == "transparent" else ""
        image = {
            "Name": name,
            "Server": server,
            "Kind": kind,
            "Size": size,
            "Checksum": checksum,
            "Platform": platform,
        }
        while self._waybills.get(claim) is waybill:
            with suppress(PoolUnavailable):
                schedd = await self._queues.uplinks[waybill.schedd].link()
                await schedd.call("checkpointed", run=waybill.run, image=image, age=time.time() - taken)
                return
        raise RoostError("This run has been given up.")

    async def fetch(self, claim: str, starter: str, file_name: str) -> Result | None:
        """Returns how the run ends, if the image cannot be had."""
        waybill = self._waybill(claim)
        if (image := waybill.images["resume"]) is None:
            raise RoostError("This run has no image.")
        try:
            with self._open(waybill, starter, file_name, "wb") as file:
                async with self._link_to(image["Server"], waybill) as link:
                    await transfer.get(link, waybill.label(image["Name"]), image, file)
        except transfer.Damaged as error:
            return unresumed(str(error), damaged=True)
        except RoostError as error:
            return {**unresumed(str(error), damaged=False), "code": ImageFault.UNREACHABLE}
        except OSError as error:
            # The starter judges whose fault that is.
            raise RoostError(f"there is no room for it on the machine: {error.strerror}") from None
        return None

    async def _put(self, waybill: Waybill, name: str, file: BinaryIO) -> tuple[str, int, int]:
        settings, refusals = self._network.settings, []
        servers = nearest_first(self.servers, settings.host, settings.text("CKPT_SERVER_DOMAIN").lower())
        for server in [*(text_of(each, "Name") for each in servers), SPOOL]:
            try:
                async with self._link_to(server, waybill) as link:
                    return server, *await transfer.put(link, waybill.label(name), file)
            except RoostError as error:
                log.warning("cannot store the image %s in %s: %s", name, server, error)
                refusals.append(f"{server}: {str(error).rstrip('.')}")
        raise RoostError(f"no store took the image ({'; '.join(refusals)})")

    @asynccontextmanager
    async def _link_to(self, server: str, waybill: Waybill) -> AsyncIterator[Link]:
        """One of its own, so that no order waits behind an image."""
        if server == SPOOL:
            streams = await self._queues.dial(waybill.schedd)
        elif listed := [each for each in self.servers if each["Name"] == server]:
            streams = await self._network.dial_image_server(server, text_of(listed[0], "Address"))
        else:
            raise PoolUnavailable(f"The checkpoint server {server} is down.")
        link = Link(*streams, server).greet()
        try:
            yield link
        finally:
            link.close()

    def _waybill(self, claim: str) -> Waybill:
        if claim not in self._waybills:
            raise RoostError("This job makes no checkpoints.")
        return self._waybills[claim]

    def _open(self, waybill: Waybill, starter: str, name: str, mode: str) -> BinaryIO:
        """The starter's folder is its job's owner's, who must not get at another's file through us."""
        owner = integer_of(waybill.job, "OwnerUid") if self._network.shared else os.geteuid()
        flags = (os.O_RDONLY if mode == "rb" else os.O_WRONLY) | os.O_NOFOLLOW
        try:
            descriptor = open_regular(self._execute / starter / os.path.basename(name), flags)
        except OSError as error:
            raise RoostError(f"Cannot open the image: {error.strerror}.") from None
        if os.fstat(descriptor).st_uid != owner:
            os.close(descriptor)
            raise RoostError("The image does not belong to the job's owner.")
        return open(descriptor, "rb") if mode == "rb" else open(descriptor, "wb")
