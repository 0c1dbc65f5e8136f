"""Passing one node's command to another node of the same run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from roostd.errors import PoolUnavailable, RoostError
from roostd.schedd.jobs import Job
from roostd.wire.framing import Message
from roostd.wire.link import Link

RETRY_SECONDS = 0.2


class Relay:
    def __init__(self, startds: Mapping[str, Link], job_running: Callable[[Link, str], Job | None]) -> None:
        self._startds, self._job_running = startds, job_running

    async def reach_node(self, link: Link, run: str, node: int, token: str, command: str) -> Message:
        """Answered when the command has ended. It waits for a machine that is out of touch."""
        while (job := self._job_running(link, run)) and job.run and 0 <= node < len(job.run.nodes):
            target = job.run.nodes[node]
            if target["state"] == "gone":
                break
            if startd := self._startds.get(target["machine"]):
                with suppress(PoolUnavailable):
                    asked = {"question": "commission", "token": token, "command": command}
                    return await startd.call("ask_starter", claim=target["claim"], **asked)
            await asyncio.sleep(RETRY_SECONDS)
        raise RoostError("That node has stopped.")
