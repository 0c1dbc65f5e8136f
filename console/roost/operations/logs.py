"""Reading a job's output, a chunk at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from roost.operations.waiting import settle
from roostd.errors import PoolUnavailable

if TYPE_CHECKING:
    from roost.pools.base import Pool, Stream, Tally
    from roostd.jobs import JobId

_FOLLOW_SECONDS = 0.25  # a pool announces that a job ended, but not that it wrote
_TAIL_STEP = 1 << 16


def one_job(job: JobId) -> JobId:
    """A cluster stands for its first job."""
    return job._replace(proc=job.proc or 0)


@dataclass
class Reader:
    """Passes one stream of one job to `write`, and remembers how far it came."""

    pool: Pool
    job: JobId
    stream: Stream
    write: Callable[[bytes], object]
    offset: int = 0

    async def skip_to_last(self, lines: int) -> None:
        size = (await self.pool.output(self.job, self.stream, -1, 1)).size
        end = size - 1  # a last newline begins no line
        self.offset = 0 if lines else size
        while lines and end > 0:
            start = max(0, end - _TAIL_STEP)
            data = (await self.pool.output(self.job, self.stream, start, end - start)).data
            found = data.count(b"\n")
            if found >= lines:
                self.offset = start + len(data.rsplit(b"\n", lines)[0]) + 1
                return
            lines, end = lines - found, start

    async def catch_up(self) -> None:
        """Read to what was the end when the call began, so that a job that floods cannot keep it going."""
        chunk = await self.pool.output(self.job, self.stream, self.offset)
        if 0 < chunk.size < self.offset:  # the job began again
            chunk = await self.pool.output(self.job, self.stream, 0)
        end = chunk.size
        while chunk.data:
            self.write(chunk.data)
            self.offset = chunk.offset + len(chunk.data)
            if self.offset >= end:
                return
            chunk = await self.pool.output(self.job, self.stream, self.offset)


async def follow(pool: Pool, job: JobId, readers: Sequence[Reader]) -> Tally:
    """Keep the readers up to date until the job ends or is held."""
    ending = asyncio.ensure_future(settle(pool, [job]))
    try:
        while True:
            ended, _ = await asyncio.wait([ending], timeout=_FOLLOW_SECONDS)
            try:
                for reader in readers:
                    await reader.catch_up()
            except PoolUnavailable:  # `settle` decides whether the pool is gone for good
                if ended:
                    raise
            if ended:
                return ending.result()
    finally:
        ending.cancel()
