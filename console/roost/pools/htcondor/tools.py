"""Running HTCondor's tools, a few at a time, and putting their failures into words."""

from __future__ import annotations

import asyncio
import re
import shlex
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from roost.pools.htcondor.dialect import AdReader
from roost.pools.htcondor.hosts import Host
from roost.pools.htcondor.shells import Shell
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad

PATIENCE = 45.0  # seconds of silence. The tools give up after 20 s, and say more than we can
_AT_ONCE = 4
_LONGEST_WORD = 120_000  # Linux takes 128 KB
_NOT_FOUND = 127
_REFUSED = re.compile(r"AUTHENTICATE|DENIED|[Aa]uthoriz|[Ff]ailed to authenticate")
_UNREACHED = re.compile(
    r"find (the )?address|[Ff]ailed to (connect|fetch ads)|[Cc]an't (connect|locate)"
    r"|[Uu]nable to (locate|send)|ommunication error|CEDAR:|SECMAN:"
    r"|[Cc]ouldn't contact|Collector has no record|condor_schedd is not\s+running"
)


@dataclass
class Call:
    """A script, and once it has run, how it ended."""

    tool: str
    script: str
    daemon: str = ""  # that it speaks to, as in "the schedd"
    patience: float | None = None
    on_time: Callable[[float], None] | None = None  # is told how long it took
    was_sent: bool = False
    status: int = 0
    complaint: str = ""

    @classmethod
    def of(
        cls, argv: Sequence[str], daemon: str = "", on_time: Callable[[float], None] | None = None
    ) -> Call:
        return cls(argv[0], command(argv), daemon, on_time=on_time)

    @property
    def words(self) -> str:
        """What it said on stderr, in one line, less HTCondor's general advice."""
        return " ".join(self.complaint.partition("Extra Info:")[0].split())[:600].strip("- ")


def command(argv: Sequence[str]) -> str:
    if any("\0" in word for word in argv):
        raise RoostError("A name or an expression has a NUL character, which HTCondor cannot be given.")
    if max(map(len, argv)) > _LONGEST_WORD:
        raise RoostError("That is too long for HTCondor's tools. Name whole clusters, or give a constraint.")
    return shlex.join(argv)


class Tools:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._idle: list[Shell] = []
        self._open: set[Shell] = set()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._settings: dict[str, str] = {}

    async def close(self) -> None:
        for shell in list(self._open):
            self._drop(shell)
        self._idle.clear()
        await self.host.close()

    async def run(self, call: Call, *, check: bool = True) -> bytes:
        """Its stdout. It is never run twice: if the line is lost meanwhile, that is `PoolUnavailable`."""
        output = b"".join([data async for data in self._stream(call)])
        if call.status == _NOT_FOUND or (check and call.status):
            raise self.failure(call)
        return output

    async def text(self, call: Call, *, check: bool = True) -> str:
        return (await self.run(call, check=check)).decode(errors="replace")

    async def stream_ads(self, call: Call) -> AsyncGenerator[list[Ad]]:
        """Of a tool that prints JSON."""
        reader = AdReader(call.tool)
        async with aclosing(self._stream(call)) as output:
            async for data in output:
                if ads := reader.take(data):
                    yield ads
        # Some versions say that they reached no daemon, and exit 0.
        if call.status or _UNREACHED.search(call.complaint):
            raise self.failure(call)
        reader.finish()

    async def ads(self, call: Call) -> list[Ad]:
        return [ad async for ads in self.stream_ads(call) for ad in ads]

    async def setting(self, name: str) -> str:
        """As the host's files have it; empty if it is not defined. It is read once."""
        if name not in self._settings:
            self._settings[name] = (
                await self.text(Call.of(["condor_config_val", name]), check=False)
            ).strip()
        return self._settings[name]

    def is_barred(self, call: Call) -> bool:
        """Whether it failed to reach its daemon or to be let in, and so did nothing."""
        return bool(_REFUSED.search(call.complaint) or _UNREACHED.search(call.complaint))

    def failure(self, call: Call) -> RoostError:
        where, said = self.host.where, f"{call.tool} said: {call.words}"
        if call.status == _NOT_FOUND:
            return RoostError(
                f"HTCondor's {call.tool} is not on the PATH {where}. "
                "Add the folder that holds HTCondor's tools to your PATH, or choose a host that has them."
            )
        if _REFUSED.search(call.complaint):
            return RoostError(
                f"HTCondor refused you at {call.daemon or 'a daemon'}. "
                f"Ask the pool's admin for access, or check your token with `condor_ping` {where}. {said}"
            )
        if call.daemon and _UNREACHED.search(call.complaint):
            return PoolUnavailable(f"Cannot reach {call.daemon}: it is down, or does not answer. {said}")
        return RoostError(f"{call.tool} failed {where}: {call.words or f'exit status {call.status}'}")

    async def _stream(self, call: Call) -> AsyncGenerator[bytes]:
        patience = call.patience or PATIENCE
        async with self._turns:
            shell = await self._shell()
            began, is_sound, call.was_sent = time.monotonic(), False, True
            try:
                async for data in shell.run(call.script, patience):
                    paused = time.monotonic()
                    yield data
                    began += time.monotonic() - paused
                is_sound = True
            except asyncio.TimeoutError:
                silent = f"{call.daemon or 'the host'} may be hung or overloaded"
                raise PoolUnavailable(
                    f"{call.tool} gave no answer {self.host.where} in {patience:g} s: {silent}."
                ) from None
            except (EOFError, OSError):
                raise PoolUnavailable(
                    f"The connection was lost while {call.tool} ran {self.host.where}."
                ) from None
            finally:
                self._idle.append(shell) if is_sound else self._drop(shell)
            call.status, call.complaint = shell.status, shell.complaint
            if call.on_time:
                call.on_time(time.monotonic() - began)

    async def _shell(self) -> Shell:
        while self._idle:
            if (shell := self._idle.pop()).is_alive:
                return shell
            self._drop(shell)
        line = await self.host.dial()
        self._open.add(shell := Shell(line))
        line.writer.write(f"{self.host.preparation}\n".encode())
        try:
            async for _ in shell.run(":", PATIENCE):
                pass
        except BaseException as error:
            self._drop(shell)
            if isinstance(error, (asyncio.TimeoutError, EOFError, OSError)):
                raise PoolUnavailable(
                    f"No shell started {self.host.where}. Check that the account may run commands, "
                    "and that no start-up file of its shell waits for input."
                ) from None
            raise
        return shell

    def _drop(self, shell: Shell) -> None:
        if shell in self._open:
            self._open.remove(shell)
            shell.close()
