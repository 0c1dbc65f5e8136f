"""Taking jobs' files to a host that does not share our folder, and bringing their results back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from roost.pools.base import Pool
from roost.pools.ssh import receipts, results
from roost.pools.ssh.receipts import Receipt
from roost.pools.ssh.sftp import HostFiles
from roost.pools.ssh.threads import in_thread
from roost.pools.ssh.transport import SshTransport
from roost.pools.ssh.upload import UPLOAD, Upload, shares_folder, text
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId, JobStatus
from roostd.lang.classad import Ad, quote
from roostd.query import Query, Table

_ENDED = (JobStatus.COMPLETED, JobStatus.REMOVED, JobStatus.HELD)


class Courier:
    def __init__(self, ssh: SshTransport, address: str) -> None:
        self._ssh = ssh
        self._address = address

    async def shares(self, folder: Path) -> bool:
        async with self._files() as files:
            return await in_thread(shares_folder, files, folder)

    @asynccontextmanager
    async def uploading(self, folder: Path) -> AsyncIterator[Upload | None]:
        """None if the host shares the folder. What was sent is taken away if the jobs are refused."""
        async with self._files() as files:
            if await in_thread(shares_folder, files, folder):
                yield None
                return
            upload = Upload(files, self._address, self._ssh.uploads, folder)
            try:
                yield upload
            except PoolUnavailable:  # the jobs may be queued for all that
                raise
            except (RoostError, GeneratorExit):
                with suppress(RoostError):
                    await in_thread(files.remove_tree, upload.receipt.root)
                upload.receipt.delete()
                raise

    async def fetch(self, pool: Pool, job: JobId) -> list[Path]:
        name = text(await pool.job(job), UPLOAD)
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
        for ad in await _cluster(pool, job):
            asked_for = job.proc in (None, ad["ProcId"])
            (unended if ad["JobStatus"] not in _ENDED else wanted if asked_for else others).append(ad)
        if not wanted:
            raise RoostError(
                f"Job {job} has not ended. `roost wait {job}` waits, and `roost logs` shows output."
            )
        async with self._files() as files:
            return await in_thread(results.fetch, files, receipt, wanted, others, unended)

    async def submitted(self, pool: Pool, receipt: Receipt) -> None:
        """Brings the submit events, and clears away old uploads whose results are here."""
        with suppress(RoostError):  # the jobs are queued, and a fetch will bring their events
            async with self._files() as files:
                await in_thread(results.follow_logs, files, receipt)
                for old in await in_thread(lambda: list(receipts.expired(self._address))):
                    in_use = Query(constraint=f"{UPLOAD} =?= {quote(old.name)}", attrs=("ProcId",), limit=1)
                    if not (await pool.query(Table.JOBS, in_use)).rows:
                        await in_thread(files.remove_tree, old.root)
                        old.delete()

    @asynccontextmanager
    async def _files(self) -> AsyncIterator[HostFiles]:
        async with self._ssh.channel() as (connection, channel):
            yield await in_thread(HostFiles, connection, channel)


async def _cluster(pool: Pool, job: JobId) -> list[Ad]:
    """The queue is read first, so that a job which ends meanwhile is not missed."""
    query = Query(
        names=(str(job._replace(proc=None)),), attrs=("ProcId", "JobStatus", *results.PATH_ATTRIBUTES)
    )
    jobs: dict[object, Ad] = {}
    for table in (Table.JOBS, Table.HISTORY):
        async for rows in pool.scan(table, query):
            jobs |= {row["ProcId"]: row for row in rows}
    return list(jobs.values())
