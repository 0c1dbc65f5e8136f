"""A built-in pool over SSH. Jobs' files are used in place if the host shares our folder, else copied."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roost.pools.base import Submitted
from roost.pools.builtin import BuiltinPool
from roost.pools.ssh import receipts, results
from roost.pools.ssh.address import Address
from roost.pools.ssh.receipts import Receipt
from roost.pools.ssh.sftp import HostFiles
from roost.pools.ssh.threads import in_thread
from roost.pools.ssh.transport import SshTransport
from roost.pools.ssh.upload import UPLOAD, Upload, shares_folder, text
from roostd.errors import RoostError
from roostd.jobs import JobId, JobStatus
from roostd.lang.classad import Ad, quote
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roostd.lang.submit import Description

_ENDED = (JobStatus.COMPLETED, JobStatus.REMOVED, JobStatus.HELD)


class SshPool(BuiltinPool):
    def __init__(self, name: str, address: str, ssh_config: Path | None) -> None:
        self._address = address
        self._ssh_config = ssh_config
        self._ssh = SshTransport(Address.parse(address), ssh_config)
        self._uploaded: dict[int, Receipt] = {}  # by cluster, until its submit returns
        super().__init__(name, self._ssh)

    async def submit(self, description: Description) -> Submitted:
        submitted = await super().submit(description)
        if receipt := self._uploaded.pop(submitted.cluster, None):
            with suppress(RoostError):  # the jobs are queued, and a fetch will bring their events
                await self._after_upload(receipt)
        return submitted

    async def fetch(self, job: JobId) -> list[Path]:
        name = text(await self.job(job), UPLOAD)
        if not name:
            return []
        receipt = await in_thread(Receipt.load, name)
        if receipt is None:
            raise RoostError(
                f"This computer has no record of where job {job}'s files came from. Fetch them on the one "
                f"that submitted it, or copy them from {self._ssh.address.host}:{self._ssh.uploads}/{name}."
            )
        wanted: list[Ad] = []
        others: list[Ad] = []
        unended: list[Ad] = []
        for ad in await self._cluster(job):
            asked_for = job.proc in (None, ad["ProcId"])
            (unended if ad["JobStatus"] not in _ENDED else wanted if asked_for else others).append(ad)
        if not wanted:
            raise RoostError(
                f"Job {job} has not ended. `roost wait {job}` waits, and `roost logs` shows output."
            )
        async with self._files() as files:
            return await in_thread(results.fetch, files, receipt, wanted, others, unended)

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
        async with self._files() as files, aclosing(super()._job_batches(description, cluster)) as batches:
            if await in_thread(shares_folder, files, description.cwd):
                async for batch in batches:
                    yield batch
                return
            upload = Upload(files, self._address, self._ssh.uploads, description.cwd)
            try:
                async for shared, jobs in batches:
                    yield await in_thread(upload.send, shared, jobs)
                await in_thread(upload.finish)
            except (RoostError, GeneratorExit):
                with suppress(RoostError):
                    await in_thread(files.remove_tree, upload.receipt.root)
                raise
            self._uploaded[cluster] = upload.receipt

    async def _after_upload(self, receipt: Receipt) -> None:
        """Brings the submit events, and clears away old uploads whose results are here."""
        async with self._files() as files:
            await in_thread(results.follow_logs, files, receipt)
            for old in await in_thread(lambda: list(receipts.expired(self._address))):
                resubmitted = Query(constraint=f"{UPLOAD} =?= {quote(old.name)}", attrs=("ProcId",), limit=1)
                if not (await self.query(Table.JOBS, resubmitted)).rows:
                    await in_thread(files.remove_tree, old.root)
                    old.delete()

    async def _cluster(self, job: JobId) -> list[Ad]:
        """The queue is read first, so that a job which ends meanwhile is not missed."""
        query = Query(
            names=(str(job._replace(proc=None)),), attrs=("ProcId", "JobStatus", *results.PATH_ATTRIBUTES)
        )
        jobs: dict[object, Ad] = {}
        for table in (Table.JOBS, Table.HISTORY):
            async for rows in self.scan(table, query):
                jobs |= {row["ProcId"]: row for row in rows}
        return list(jobs.values())

    @asynccontextmanager
    async def _files(self) -> AsyncIterator[HostFiles]:
        async with self._ssh.channel() as (connection, channel):
            yield await in_thread(HostFiles, connection, channel)
