"""A built-in pool over SSH. Jobs' files are used in place if the host shares our folder, else copied."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from roost.pools.base import Submitted
from roost.pools.builtin import BuiltinPool
from roost.pools.ssh.address import Address
from roost.pools.ssh.courier import Courier
from roost.pools.ssh.receipts import Receipt
from roost.pools.ssh.threads import in_thread
from roost.pools.ssh.transport import SshTransport
from roost.pools.ssh.upload import not_shared, text
from roostd.jobs import JobId
from roostd.lang.classad import Ad

if TYPE_CHECKING:
    from roostd.dagman.launch import Launch
    from roostd.lang.submit import Description


class SshPool(BuiltinPool):
    def __init__(self, name: str, address: str, ssh_config: Path | None, if_unreachable: str = "") -> None:
        self._ssh_config = ssh_config
        self._ssh = SshTransport(Address.parse(address), ssh_config, if_unreachable)
        self._courier = Courier(self._ssh, address)
        self._uploaded: dict[int, Receipt] = {}  # by cluster, until its submit returns
        super().__init__(name, self._ssh)

    async def submit(self, description: Description) -> Submitted:
        submitted = await super().submit(description)
        if receipt := self._uploaded.pop(submitted.cluster, None):
            await self._courier.submitted(self, receipt)
        return submitted

    async def submit_workflow(self, launch: Launch) -> int:
        if await self._courier.shares(Path(launch.folder)):
            return await super().submit_workflow(launch)
        from roostd.dagman.launch import runner_description

        if not launch.upload:
            raise not_shared(launch.folder, f"on {self._ssh.address.host}")
        submitted = await self.submit(runner_description(launch, "transfer_input_files = ./\n"))
        for note in submitted.notes:
            launch.on_note(note)
        return submitted.cluster

    async def fetch(self, job: JobId) -> list[Path]:
        return await self._courier.fetch(self, job)

    async def _ssh_options(self, job: JobId) -> list[str]:
        """By way of the connected host, which can reach the others even where we cannot."""
        host, user, port = self._ssh.address
        jump = (
            (f"{user}@" if user else "")
            + (f"[{host}]" if ":" in host else host)
            + (f":{port}" if port else "")
        )
        config = ["-F", str(self._ssh_config)] if self._ssh_config else []
        return [*config, "-J", jump, "-l", text(await self.job(job), "Owner")]

    async def _job_batches(
        self, description: Description, cluster: int
    ) -> AsyncGenerator[tuple[Ad, list[Ad]]]:
        async with (
            self._courier.uploading(description.cwd) as upload,
            aclosing(super()._job_batches(description, cluster)) as batches,
        ):
            async for batch in batches:
                yield await in_thread(upload.send, *batch) if upload else batch
            if upload:
                await in_thread(upload.finish)
                self._uploaded[cluster] = upload.receipt
