"""`roost bridge`: what a remote client runs through SSH to reach this host's pool, as its user."""

from __future__ import annotations

import asyncio
import json
import os
import re
from argparse import Namespace
from asyncio import StreamReader, StreamWriter
from contextlib import suppress

from roost.cli.parser import FAILED, Parser
from roost.folders import state_folder
from roost.pools.catalog import host_transport
from roost.pools.ssh import greeting
from roost.pools.ssh.threads import CHUNK_BYTES, in_thread, write_all
from roost.pools.transport import Transport
from roostd.errors import RoostError


def declare_bridge(parser: Parser) -> None:
    parser.add_argument("daemon", type=_daemon)
    parser.add_argument("--start", action="store_true", help="start a personal pool that is down")
    parser.runs(_bridge, {"roost bridge schedd --start": "join stdin and stdout to the schedd"})


def _daemon(name: str) -> str:
    if not re.fullmatch(rf"master|collector|schedd(@\S+)?|{greeting.TERMINAL}", name):
        raise ValueError(name)
    return name


async def _bridge(args: Namespace) -> int:
    transport = host_transport()
    try:
        if args.daemon == greeting.TERMINAL:
            return await _run_program(transport)
        return await _relay(transport, args.daemon, args.start)
    finally:
        await transport.close()


def _greet() -> None:
    write_all(1, greeting.encode(greeting.Greeting(str(state_folder() / "uploads"))))


async def _relay(transport: Transport, daemon: str, start: bool) -> int:
    try:
        reader, writer = await transport.connect(daemon, start)
    except RoostError as error:
        write_all(1, greeting.encode(error))
        return FAILED
    _greet()
    directions = [asyncio.create_task(_to_daemon(writer)), asyncio.create_task(_to_client(reader))]
    await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
    writer.close()
    return 0


async def _to_daemon(writer: StreamWriter) -> None:
    with suppress(OSError):
        while data := await in_thread(os.read, 0, CHUNK_BYTES):
            writer.write(data)
            await writer.drain()


async def _to_client(reader: StreamReader) -> None:
    with suppress(OSError):
        while data := await reader.read(CHUNK_BYTES):
            await in_thread(write_all, 1, data)


async def _run_program(transport: Transport) -> int:
    from roost.pools.ssh.terminal import raw_input_mode

    # Unbuffered, since all that follows the line is the program's input.
    with raw_input_mode(), open(0, "rb", buffering=0, closefd=False) as stdin:
        _greet()
        line = stdin.readline()
    try:
        request = json.loads(line)
        argv, cwd, env = request["argv"], request["cwd"], request["env"]
    except (ValueError, LookupError, TypeError):
        raise RoostError(
            "`roost bridge` is for Roost to call. For a job's shell, use `roost shell ID`."
        ) from None
    return await transport.run_in_terminal(argv, cwd, env)
