"""Both ends of `$ROOST_RSH`, by which one node of a wide job runs a command on another.

The request goes by the daemons' own links, so no account needs SSH keys, and the command is part of the
job there: it is measured, suspended and killed with it.
"""

from __future__ import annotations

import json
import os
import shlex
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from roostd.shell import processes
from roostd.shell.files import read_chunk
from roostd.startd.starter.channel import Channel
from roostd.wire.framing import Message

MAX_COMMAND_BYTES = 1 << 17  # Linux's limit on one argument
FAILED = 255  # as ssh says it
_PATIENCE = 5.0  # with a caller that stalls
_KEEPING_STATUS = 'cd "$1" && /bin/sh -c "$2"; echo $? >"$3"'


class Switchboard:
    """Takes the calls of this node's processes."""

    def __init__(self, channel: Channel, folder: str, hosts: Sequence[str]) -> None:
        self._channel, self._hosts = channel, hosts
        self._waiting: dict[int, socket.socket] = {}  # by request
        self._listener = socket.socket(socket.AF_UNIX)
        here = os.open(folder, os.O_PATH)  # the folder's path may be too long for a socket
        self._listener.bind(f"/proc/self/fd/{here}/socket")
        os.close(here)
        self._listener.listen(1024)
        self._listener.setblocking(False)
        self.command = os.path.join(folder, "roost-rsh")
        words = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("rsh.py")), folder])
        Path(self.command).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        os.chmod(self.command, 0o700)

    def descriptors(self) -> list[int]:
        return [self._listener.fileno()]

    def serve(self, answers: dict[int, Message]) -> None:
        with suppress(BlockingIOError):
            while True:
                self._pass_on(self._listener.accept()[0])
        for request in self._waiting.keys() & answers.keys():
            _reply(self._waiting.pop(request), answers.pop(request))

    def close(self) -> None:
        for each in (self._listener, *self._waiting.values()):
            each.close()

    def _pass_on(self, caller: socket.socket) -> None:
        caller.settimeout(_PATIENCE)
        try:
            with caller.makefile("rb") as stream:
                host, command = map(str, json.loads(stream.readline(8 * MAX_COMMAND_BYTES)))
        except (OSError, ValueError, TypeError):
            caller.close()
            return
        numbers = {name: number for number, name in reversed(list(enumerate(self._hosts)))}
        numbers |= {str(number): number for number in range(len(self._hosts))}
        if host not in numbers:
            known = ", ".join(dict.fromkeys(self._hosts))
            _reply(caller, {"_error": f"{host} is not a node's number, or one of {known}."})
            return
        request = self._channel.ask(
            "reach_node", node=numbers[host], token=os.urandom(8).hex(), command=command
        )
        self._waiting[request] = caller


def _reply(caller: socket.socket, answer: Message) -> None:
    failure = {"status": FAILED, "stdout": "", "stderr": f"rsh: {answer.get('_error')}\n"}
    with caller, suppress(OSError):
        caller.sendall(json.dumps(failure if "_error" in answer else answer).encode())


@dataclass
class Commission:
    command: str
    stem: str  # of its files
    requests: list[int] = field(default_factory=list)
    pid: int = 0


class Commissions:
    """Runs what other nodes ask for. A request that is repeated, after a restart, runs once."""

    def __init__(self, channel: Channel, folder: str) -> None:
        self._channel, self._folder = channel, folder
        self._by_token: dict[str, Commission] = {}
        self._open: dict[str, Commission] = {}  # those that somebody waits for

    def take(self, request: int, token: str, command: str) -> None:
        stem = os.path.join(self._folder, str(len(self._by_token)))
        commission = self._open[token] = self._by_token.setdefault(token, Commission(command, stem))
        commission.requests.append(request)

    def begin(self, folder: str, variables: Mapping[str, str]) -> None:
        for token, commission in list(self._open.items()):
            if not commission.pid:
                try:
                    commission.pid = _spawn(commission, folder, variables)
                except (OSError, ValueError) as error:
                    self._answer(token, {"_error": f"The command could not start: {error}."})

    def answer(self) -> None:
        for token, commission in list(self._open.items()):
            if commission.pid and (processes.status(commission.pid) or _GONE).zombie:
                status, stdout, stderr = (
                    _text_of(f"{commission.stem}.{end}") for end in ("status", "out", "err")
                )
                code = int(status) if status.strip().isdecimal() else FAILED
                self._answer(token, {"status": code, "stdout": stdout, "stderr": stderr})

    def give_up(self) -> None:
        for token in list(self._open):
            self._answer(token, {"_error": "That node has stopped."})

    def _answer(self, token: str, answer: Message) -> None:
        commission = self._open.pop(token)
        while commission.requests:
            self._channel.send({"_re": commission.requests.pop(), **answer})


_GONE = processes.Status(0, True, 0, 0, 0, 0)


def _spawn(commission: Commission, folder: str, variables: Mapping[str, str]) -> int:
    argv = ["/bin/sh", "-c", _KEEPING_STATUS, "sh", folder, commission.command, f"{commission.stem}.status"]
    with (
        open(os.devnull) as stdin,
        open(f"{commission.stem}.out", "w") as out,
        open(f"{commission.stem}.err", "w") as err,
    ):
        return processes.spawn_leader(argv, variables, [stdin.fileno(), out.fileno(), err.fileno()])


def _text_of(path: str) -> str:
    """Its first megabyte. Latin-1 carries any bytes through JSON."""
    return bytes(read_chunk(path, 0)["data"]).decode("latin-1")
