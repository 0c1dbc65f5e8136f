"""Which pool a name or an address means, and the pools that the user has saved."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from roost.folders import settings_folder
from roostd.errors import RoostError, SourceError
from roostd.layout import INSTALLED_STATE, Layout

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roost.pools.transport import Transport

PERSONAL, INSTALLED = "personal", "installed"
_HTCONDOR = "htcondor"
_FORMAT = 1
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


class SavedPool(NamedTuple):
    name: str
    address: str


def open_pool(spec: str | None = None, ssh_config: Path | None = None) -> Pool:
    """The pool named by `spec`, else by `ROOST_POOL`, else this host's own. It connects when first used."""
    name = (spec or os.environ.get("ROOST_POOL", "")).strip() or _own_pools()[0].name
    address = name if _is_address(name) else _saved_address(name)
    if address == INSTALLED and _has_htcondor_installed():
        address = _HTCONDOR
    # Each engine is imported only when chosen: paramiko alone takes longer than all of `roost q`.
    if address in (PERSONAL, INSTALLED):
        from roost.pools.builtin import BuiltinPool

        return BuiltinPool(name, _transport(address))

    _check_address(address)
    if address == _HTCONDOR:
        from roost.pools.htcondor.hosts import ThisComputer
        from roost.pools.htcondor.pool import HtcondorPool

        return HtcondorPool(name, ThisComputer())

    if ssh_config is None and (chosen := os.environ.get("ROOST_SSH_CONFIG")):
        ssh_config = Path(chosen)
    if address.startswith(f"{_HTCONDOR}+"):
        from roost.pools.htcondor.pool import HtcondorPool
        from roost.pools.htcondor.remote import SshHost

        return HtcondorPool(name, SshHost(address, ssh_config))

    from roost.pools.ssh.pool import SshPool

    standby = standby_of(name)
    advice = f"While that host is out, `--pool {standby}` reaches the pool by its standby."
    return SshPool(name, address, ssh_config, advice if standby else "")


def standby_of(name: str) -> str:
    """The saved name that leads to this saved pool's standby. Empty if none does, or both lead there."""
    pools = {} if _is_address(name) else _read()
    return standby_name(name) if pools.get(standby_name(name)) not in (None, pools.get(name)) else ""


def standby_name(name: str) -> str:
    """A name of its own, since that host has its own queue, in which `12.3` is another job."""
    return f"{name}-standby"


def host_transport() -> Transport:
    """The way to this host's own pool. It ignores `ROOST_POOL`, which in a shared home may name this host."""
    return _transport(_own_pools()[0].address)


def saved_pools() -> list[SavedPool]:
    return [*_own_pools(), *map(SavedPool._make, sorted(_read().items()))]


def save_pool(name: str, address: str) -> None:
    """Adds a pool, or gives a saved one a new address."""
    _check_name(name)
    _check_address(address)
    _write({**_read(), name: address})


def forget_pool(name: str) -> None:
    if name == PERSONAL:
        raise RoostError("The personal pool is always listed. `roost down` stops it.")
    pools = _read()
    if pools.pop(name, None) is None:
        raise RoostError(f"No pool is saved as {name!r}. `roost pools` lists them.")
    _write(pools)


def _own_pools() -> list[SavedPool]:
    """The default first."""
    installed = [SavedPool(INSTALLED, INSTALLED)] if INSTALLED_STATE.is_symlink() else []
    return [*installed, SavedPool(PERSONAL, PERSONAL)]


def _has_htcondor_installed() -> bool:
    return (INSTALLED_STATE.parent / "engine").exists()  # the installer writes it for that engine alone


def _transport(address: str) -> Transport:
    if address == PERSONAL:
        from roost.pools.personal import personal_pool

        return personal_pool()
    if not INSTALLED_STATE.is_symlink():
        raise RoostError("No pool is installed on this host. `roost install` sets one up.")
    if _has_htcondor_installed():
        raise RoostError("This host's pool runs on HTCondor. Open it as htcondor+ssh://HOST.")
    from roost.pools.installed import InstalledPool

    return InstalledPool(Layout(INSTALLED_STATE.parent, INSTALLED_STATE.resolve()))


def _is_address(text: str) -> bool:
    return text in (PERSONAL, INSTALLED, _HTCONDOR) or "://" in text


def _saved_address(name: str) -> str:
    pools = _read()
    if name not in pools:
        known = ", ".join([PERSONAL, *sorted(pools)])
        raise RoostError(f"There is no pool {name!r} (known: {known}). For a host, write ssh://[user@]host.")
    return pools[name]


def _check_name(name: str) -> None:
    if _is_address(name) or not re.fullmatch(_NAME, name):
        raise RoostError(
            f"{name!r} cannot name a pool. Use letters, digits, '.', '-' and '_', "
            f"and not {PERSONAL!r}, {INSTALLED!r} or {_HTCONDOR!r}."
        )


def _check_address(address: str) -> None:
    if address not in (PERSONAL, INSTALLED, _HTCONDOR):
        from roost.pools.ssh.address import Address

        Address.parse(address.removeprefix(f"{_HTCONDOR}+"))


def _file() -> Path:
    return settings_folder() / "pools.toml"


def _read() -> dict[str, str]:
    path = _file()
    if not os.path.exists(path):
        return {}
    from roost.files import read_toml

    document = read_toml(path, version=_FORMAT)
    tables = document.pop("pools", {})
    advice = 'Write each pool as a line [pools.NAME] and then a line address = "ssh://host".'
    if stray := document.keys() - {"version"}:
        raise SourceError(f"{min(stray)!r} is not known here. {advice}", str(path))
    if not isinstance(tables, dict):
        raise SourceError(f"'pools' is not a table. {advice}", str(path))
    for name, table in tables.items():
        address = table.get("address") if isinstance(table, dict) else None
        if not isinstance(address, str) or not address.strip():
            raise SourceError(f"the pool {name!r} has no address. {advice}", str(path))
        try:
            _check_name(name)
        except RoostError as error:
            raise SourceError(str(error), str(path)) from None
    return {name: table["address"].strip() for name, table in tables.items()}


def _write(pools: dict[str, str]) -> None:
    import json

    from roost.files import write_whole

    lines = [
        "# Saved pools. `roost pools add` and `roost pools remove` rewrite this file.",
        f"version = {_FORMAT}",
    ]
    for name, address in sorted(pools.items()):
        lines += ["", f'[pools."{name}"]', f"address = {json.dumps(address, ensure_ascii=False)}"]
    write_whole(_file(), "\n".join(lines) + "\n")
