"""The friendly pools that the settings name, and how each is known."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roostd.errors import RoostError
from roostd.lang.config import Config

FRIEND_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
USUAL_PORT = 9618


class Friend(NamedTuple):
    name: str
    authority: bytes  # its pool's certificate, as DER
    addresses: list[str]  # of its manager
    port: int


def own_authority(certificates: Path) -> dict[str, str]:
    """The macro that a friend's admin copies. It is public: the authority's key never leaves the manager."""
    with suppress(OSError):
        return {"POOL_AUTHORITY": "".join((certificates / "ca.pem").read_text().splitlines()[1:-1])}
    return {}


def read_friend(config: Config, name: str, is_dialled: bool) -> Friend:
    def setting(key: str) -> str:
        return (config.get(f"{name}.{key}") or "").strip()

    if not FRIEND_NAME.fullmatch(name):
        raise RoostError(f"FLOCK_TO and FLOCK_FROM take the names of pools, and {name!r} is none.")
    advice = "`roost flock add` sets up both pools."
    addresses, port = (
        setting("FLOCK_HOST").replace(",", " ").split(),
        setting("FLOCK_PORT") or str(USUAL_PORT),
    )
    if is_dialled and not addresses:
        raise RoostError(f"FLOCK_TO names {name}, but {name}.FLOCK_HOST does not say where it is. {advice}")
    if not (port.isascii() and port.isdecimal() and 0 < int(port[:6]) < 1 << 16):
        raise RoostError(f'{name}.FLOCK_PORT = "{port}" is not a port number.')
    if (authority := _certificate(setting("FLOCK_AUTHORITY"))) is None:
        raise RoostError(f"{name}.FLOCK_AUTHORITY must be that pool's POOL_AUTHORITY. {advice}")
    return Friend(name, authority, addresses, int(port))


def _certificate(text: str) -> bytes | None:
    import ssl

    with suppress(ValueError, ssl.SSLError):
        der = base64.b64decode(text, validate=True)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
        return der
    return None
