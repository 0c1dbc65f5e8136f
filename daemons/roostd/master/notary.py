"""Work on certificates, done by a child, so that a master at rest holds none of its libraries."""

from __future__ import annotations

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from pathlib import Path
from typing import Any

from roostd.errors import RoostError


class Notary:
    def __init__(self, settings: Path) -> None:
        self._program = [sys.executable, "-m", "roostd", "certificates", str(settings)]

    async def describe(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(await self._ask("show"))
        return found

    async def renew(self, host: str) -> str:
        return await self._ask("renew", host)

    async def accept(self, certificate: str) -> None:
        await self._ask("accept", text=certificate)

    async def _ask(self, *command: str, text: str = "") -> str:
        child = await asyncio.create_subprocess_exec(
            *self._program, *command, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        answer, complaint = await child.communicate(text.encode())
        if child.returncode:
            raise RoostError(
                complaint.decode(errors="replace").strip() or "The work on certificates was killed."
            )
        return answer.decode()
