"""The line with which `roost bridge` begins. All before it is noise from a shell's start-up files."""

from __future__ import annotations

import json
from typing import NamedTuple

from roostd.errors import PoolUnavailable, RoostError

MARK = b"\0roost-bridge "
TERMINAL = "terminal"  # in place of a daemon's name: run the program that the client's next line describes
_PROTOCOL = 1


class Greeting(NamedTuple):
    uploads: str  # the folder on the host for this user's uploaded jobs


def encode(outcome: Greeting | RoostError) -> bytes:
    fields: dict[str, object] = {"protocol": _PROTOCOL}
    if isinstance(outcome, Greeting):
        fields["uploads"] = outcome.uploads
    else:
        fields |= {"error": str(outcome), "unavailable": isinstance(outcome, PoolUnavailable)}
    return MARK + json.dumps(fields).encode() + b"\n"


def decode(line: bytes, host: str) -> Greeting:
    """Reads what follows `MARK`, and raises the error that the bridge reports."""
    try:
        fields = json.loads(line)
        if fields["protocol"] != _PROTOCOL:
            raise RoostError(
                f"Roost on {host} speaks bridge protocol {fields['protocol']}, and this one speaks "
                f"{_PROTOCOL}. Upgrade the older of the two."
            )
        if "error" in fields:
            raise (PoolUnavailable if fields["unavailable"] else RoostError)(f"{host}: {fields['error']}")
        return Greeting(str(fields["uploads"]))
    except (ValueError, LookupError, TypeError):
        raise RoostError(f"The answer of `roost bridge` on {host} was garbled.") from None
