"""The connections to a plan's hosts. They outlive edits of the plan, so nobody is asked twice."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Semaphore
from typing import TypeVar

from paramiko import Channel, PKey

from roost.install.elevation import start_agent
from roost.install.operator import Operator, Progress, Stage
from roost.install.plan import Host, Plan
from roost.install.questions import Answers, HostAsker
from roost.install.remote import Remote
from roost.pools.base import Pool
from roost.pools.ssh import config
from roost.pools.ssh.address import Address
from roost.pools.ssh.connection import Connection
from roost.pools.ssh.options import Options
from roost.pools.ssh.pool import SshPool
from roost.pools.ssh.threads import in_thread
from roost.pools.ssh.transport import SshTransport
from roostd.errors import RoostError

T = TypeVar("T")

_LOGINS_AT_A_JUMP_HOST = 8  # sshd's MaxStartups begins to drop connections at 10
_LEAST_ALIVE_INTERVAL = 30  # a host that is busy installing answers late, and giving it up costs more here


class Fleet:
    """Make it on the event loop, and use it in `async with` or `close` it."""

    def __init__(self, operator: Operator, ssh_config: Path | None = None) -> None:
        self.operator = operator
        chosen = os.environ.get("ROOST_SSH_CONFIG")
        self._ssh_config = ssh_config or (Path(chosen) if chosen else None)
        self._answers = Answers(operator)
        self._unlocked: dict[Path, PKey] = {}
        self._remotes: dict[tuple[str, str], Remote] = {}
        self._turns: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._jumping = Semaphore(_LOGINS_AT_A_JUMP_HOST)
        self._closed = False

    async def __aenter__(self) -> Fleet:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def reach(self, plan: Plan, name: str) -> Remote:
        """Root on that host, over the connection at hand if it is alive. Only [ssh] and the host matter."""
        host = plan.host(name)
        key = (name, plan.ssh_address(host))
        async with self._turns[key]:
            if key in self._remotes and not self._remotes[key].alive:
                await in_thread(self._remotes.pop(key).close)
            if key not in self._remotes:
                self.operator.show(Progress(name, Stage.CONNECTING))
                log_in = partial(self._log_in, host, Address.parse(key[1]))
                self._remotes[key] = await in_thread(Remote, name, log_in)
            return self._remotes[key]

    async def each(
        self, plan: Plan, work: Callable[[Remote], T], names: Iterable[str] | None = None
    ) -> dict[str, T | RoostError]:
        """Does blocking work on these hosts, or all, side by side. A host's failure is its result."""

        async def one(name: str) -> T | RoostError:
            try:
                return await in_thread(work, await self.reach(plan, name))
            except RoostError as error:
                return error

        chosen = plan.names if names is None else list(names)
        return dict(zip(chosen, await asyncio.gather(*map(one, chosen)), strict=True))

    def named_hosts(self) -> list[str]:
        """What the Host lines of the SSH configuration name. Blocks."""
        return list(dict.fromkeys(Options(Address(""), self._ssh_config).named_hosts))

    def open_pool(self, plan: Plan) -> Pool:
        """The installed pool. It logs in with the answers given here, and outlives the fleet."""
        address = plan.ssh_address(plan.host(plan.entrance))
        pool = SshPool(plan.pool.name, address, self._ssh_config)
        assert isinstance(pool.transport, SshTransport)
        alias = Address.parse(address).host
        pool.transport.new_asker = lambda: HostAsker(plan.entrance, alias, self._answers)
        return pool

    async def close(self) -> None:
        self._closed = True
        remotes, self._remotes = self._remotes, {}
        await asyncio.gather(*(in_thread(remote.close) for remote in remotes.values()))

    def _log_in(self, host: Host, address: Address) -> tuple[Connection, Channel]:
        target = config.resolve(address, self._ssh_config)
        target = replace(target, alive_interval=max(target.alive_interval, _LEAST_ALIVE_INTERVAL))
        asker = HostAsker(host.name, target.name, self._answers)
        with self._jumping if target.jump or target.proxy_command else nullcontext():
            connection = Connection(target, asker, self._unlocked)
        try:
            if self._closed:
                raise connection.failure()
            return connection, start_agent(connection, asker)
        except BaseException:
            connection.close()
            raise
