"""How to reach a host, by OpenSSH's configuration."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from roost.pools.ssh.address import Address
from roost.pools.ssh.options import SYSTEM_FOLDER, Options
from roostd.errors import RoostError

_MAX_JUMPS = 16
_DEFAULT_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"]
_NEW_KEYS = {"ask": "ask"} | dict.fromkeys(["accept-new", "no", "off", "false"], "accept")


@dataclass(frozen=True)
class Host:
    name: str  # as the user wrote it
    hostname: str
    port: int
    user: str
    identity_files: list[Path]
    identities_only: bool
    key_name: str  # its name in known_hosts
    known_hosts: list[Path]  # a new key goes into the first
    new_keys: str  # "ask", "accept" or "refuse"
    batch: bool
    connect_timeout: float
    alive_interval: float
    alive_count: int
    proxy_command: str | None
    jump: Host | None


def resolve(address: Address, config: Path | None) -> Host:
    """`config` takes the place of the user's file and the system's, as with `ssh -F`."""
    return _resolve(address, config, "", 0)


def _resolve(address: Address, config: Path | None, earlier_jumps: str, depth: int) -> Host:
    options = Options(address, config)

    def paths(names: list[str]) -> list[Path]:
        named = (os.devnull if name == "none" else options.expand(name) for name in names)
        return [Path(os.path.expanduser(os.path.expandvars(name))) for name in named]

    kind, proxy = ("proxyjump", earlier_jumps) if earlier_jumps else options.proxy
    proxy = "" if proxy.lower() == "none" else options.expand(proxy)
    jump = None
    if proxy and kind == "proxyjump":
        if depth == _MAX_JUMPS:
            raise RoostError(f"ProxyJump goes round in a loop at {address.host}. Give it `ProxyJump none`.")
        earlier, _, last = proxy.rpartition(",")
        jump = _resolve(Address.parse(f"ssh://{last.removeprefix('ssh://')}"), config, earlier, depth + 1)

    hostname, port = options.hostname, options.port
    return Host(
        name=address.host,
        hostname=hostname,
        port=port,
        user=options.user,
        identity_files=paths(options.identity_files or _DEFAULT_KEYS),
        identities_only=options.flag("identitiesonly"),
        key_name=options.word("hostkeyalias", hostname if port == 22 else f"[{hostname}]:{port}").lower(),
        known_hosts=paths(
            options.words("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
            + options.words("globalknownhostsfile", str(SYSTEM_FOLDER / "ssh_known_hosts"))
        ),
        new_keys=_NEW_KEYS.get(options.word("stricthostkeychecking", "ask").lower(), "refuse"),
        batch=options.flag("batchmode"),
        connect_timeout=options.seconds("connecttimeout") or 10,
        alive_interval=options.seconds("serveraliveinterval") or 3,
        alive_count=int(options.word("serveralivecountmax", "0")) or 3,
        proxy_command=proxy if proxy and jump is None else None,
        jump=jump,
    )
