"""Asking the admin's submit filter. Whatever goes wrong with it, the answer is no."""

from __future__ import annotations

import asyncio
import logging
import socket
import sys
from collections import defaultdict
from typing import BinaryIO

from roostd.errors import RoostError
from roostd.lang.units import MB, format_size
from roostd.schedd.filter_format import (
    TRACEBACK,
    Answer,
    Broken,
    Question,
    Rejected,
    read_answer,
    write_question,
)
from roostd.shell.network import Network
from roostd.shell.pacing import in_slices

RUNS_A_USER = 8  # at once; the rest wait, and hold up nobody else
MOST_CHANGES, MOST_WORDS = 64 * MB, MB
_LOGGED_BYTES = 4000
_KEEPER = "roostd.schedd.filter_keeper"

log = logging.getLogger(__name__)


class SubmitFilter:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(RUNS_A_USER))

    @property
    def command(self) -> str:
        """Empty if there is no filter."""
        return self._network.settings.text("SUBMIT_FILTER").strip()

    async def ask(self, question: Question) -> Answer:
        command, stderr = self.command, bytearray()
        if not command:
            return Answer("", {}, {})
        from tempfile import TemporaryFile  # most pools have no filter, and need not load it

        try:
            async with self._turns[question.user]:
                with TemporaryFile(dir=self._network.layout.spool) as stdin:
                    await in_slices(write_question(question, stdin))
                    status, stdout = await self._run(command, stdin, stderr)
            return await in_slices(read_answer(status, stdout, bytes(stderr), len(question.jobs)))
        except Rejected as error:
            log.info("the submit filter rejected a %s by %s: %r", question.action, question.user, str(error))
            raise RoostError(f"The submit filter rejected this {question.action}: {error}") from None
        except (Broken, OSError) as error:
            fault = str(error) if isinstance(error, Broken) else f"could not be run: {error.strerror}."
            # In this log, a traceback's heading must mean that the schedd itself has failed.
            words = stderr[-_LOGGED_BYTES:].decode(errors="replace").replace(TRACEBACK, "")
            log.warning("the submit filter %s %s Its stderr: %r", command, fault, words)
            raise RoostError(
                f"This {question.action} was refused, because the submit filter {fault}\n"
                f"Tell the pool's administrator. SUBMIT_FILTER is {command}."
            ) from None

    async def _run(self, command: str, stdin: BinaryIO, stderr: bytearray) -> tuple[int, bytes]:
        settings = self._network.settings
        account = settings.text("SERVICE_ACCOUNT") if self._network.shared else ""
        patience = settings.number("SUBMIT_FILTER_TIMEOUT")
        stdout = bytearray()
        ours, theirs = socket.socketpair()
        with ours:  # closing it kills whatever is left of the filter
            with theirs:
                keeper = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-m", _KEEPER, str(theirs.fileno()), account, command),
                    stdin=stdin,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                )
            assert keeper.stdout is not None and keeper.stderr is not None
            ours.setblocking(False)
            reading = asyncio.gather(
                _collect(keeper.stdout, stdout, MOST_CHANGES, ours),
                _collect(keeper.stderr, stderr, MOST_WORDS, ours),
                return_exceptions=True,  # after a time-out, nobody looks at how they ended
            )
            if not (await asyncio.wait([reading], timeout=patience))[0]:
                raise Broken(f"gave no answer in {patience:g} s (SUBMIT_FILTER_TIMEOUT), and was killed.")
            for printed, most in ((stdout, MOST_CHANGES), (stderr, MOST_WORDS)):
                if len(printed) > most:
                    raise Broken(f"printed more than {format_size(most)}, and was killed.")
            ending = await asyncio.get_running_loop().sock_recv(ours, 4096)
        told = ending.decode(errors="replace")
        if not told.lstrip("-").isdecimal():
            raise Broken(f"could not be started: {told.rstrip('.')}." if told else "ended without a word.")
        return int(told), bytes(stdout)


async def _collect(stream: asyncio.StreamReader, into: bytearray, most: int, line: socket.socket) -> None:
    """Reads to the end, so that the pipe is closed. Past `most` it hangs up, which brings that end about."""
    while data := await stream.read(1 << 16):
        if len(into) > most:
            line.close()
        else:
            into += data
