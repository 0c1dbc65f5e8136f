"""`ssh://[user@]host[:port]`."""

from __future__ import annotations

import re
from typing import NamedTuple

from roostd.errors import RoostError

# Host and user reach a shell through ProxyCommand's %h and %r, so they are kept to plain characters.
_ADDRESS = re.compile(
    r"(?i:ssh)://(?:(?P<user>\w[\w.@+-]*)@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<ipv6>[0-9A-Fa-f:.]+(?:%\w+)?)\])"
    r"(?::(?P<port>[0-9]{1,5}))?/?"
)


class Address(NamedTuple):
    host: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Address:
        found = _ADDRESS.fullmatch(text)
        if found is None:
            if re.match(r"\w+://[^/@]*:[^/]*@", text):
                raise RoostError("An address cannot hold a password. Leave it out, and Roost asks for it.")
            raise RoostError(f"{text!r} is not a pool's address. Write ssh://[user@]host[:port].")
        port = int(found["port"]) if found["port"] else None
        if port is not None and not 0 < port < 65536:
            raise RoostError(f"{text}: a port is a number from 1 to 65535.")
        return cls(found["host"] or found["ipv6"], found["user"], port)
