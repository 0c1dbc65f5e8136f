"""Whether a host is the one that we know. paramiko's reader misses patterns, `@revoked` and line numbers."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paramiko import HostKeys, PKey

from roost.pools.ssh.config import Host
from roost.pools.ssh.options import fits
from roost.pools.ssh.terminal import Asker
from roostd.errors import RoostError
from roostd.lang.text import read_text

_MAX_FILE_BYTES = 1 << 28  # a site may publish the keys of all its hosts


class _Entry(NamedTuple):
    marker: str  # "", "@revoked" or "@cert-authority"
    kind: str
    key: str  # base64
    file: Path
    line: int


class KnownKeys:
    def __init__(self, host: Host) -> None:
        self._host = host
        entries = [entry for file in host.known_hosts for entry in _entries(file, host.key_name)]
        self._trusted = [entry for entry in entries if not entry.marker]
        self._revoked = [entry for entry in entries if entry.marker == "@revoked"]

    def prefer(self, algorithms: Sequence[str]) -> list[str]:
        """A host has keys of several kinds. Those that we can check come first."""
        kinds = {entry.kind for entry in self._trusted}
        return sorted(
            algorithms, key=lambda name: ("ssh-rsa" if name.startswith("rsa-") else name) not in kinds
        )

    def check(self, key: PKey, asker: Asker | None) -> None:
        host, shown = self._host, f"{key.get_name()} {key.fingerprint}"
        for entry in self._revoked:
            if entry.key == key.get_base64():
                raise RoostError(f"The key of {host.name} is revoked ({entry.file}:{entry.line}): {shown}.")
        if any(entry.key == key.get_base64() for entry in self._trusted):
            return
        if self._trusted:
            old = self._trusted[0]
            forget = shlex.join(["ssh-keygen", "-f", str(old.file), "-R", host.key_name])
            raise RoostError(
                f"The key of {host.name} has changed, so Roost stopped: someone may be posing as that host.\n"
                f"It shows {shown}, which is not the key at {old.file}:{old.line}.\n"
                f"If its admin confirms the new key, forget the old one: {forget}"
            )
        if host.new_keys != "accept":
            self._confirm(shown, asker)
        self._remember(key)

    def _confirm(self, shown: str, asker: Asker | None) -> None:
        host = self._host
        unknown = f"{host.name} is not a known host. Its key is {shown}."
        if host.new_keys == "refuse" or asker is None:
            how = (
                "as StrictHostKeyChecking is on"
                if host.new_keys == "refuse"
                else "or connect once from a terminal, outside the console and BatchMode, to be asked"
            )
            raise RoostError(
                f"{unknown}\nCheck that with its admin, then add it to {host.known_hosts[0]}, {how}."
            )
        answer = asker.ask(f"{unknown}\nTrust it and go on (yes/no)? ").strip()
        if answer.lower() not in ("yes", "y") and answer != shown.split()[1]:
            raise RoostError(f"The key of {host.name} was not accepted.")

    def _remember(self, key: PKey) -> None:
        file = self._host.known_hosts[0]
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unended = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
            with file.open("a") as known:
                known.write("\n" * unended + f"{self._host.key_name} {key.get_name()} {key.get_base64()}\n")
        except OSError as error:
            raise RoostError(
                f"Cannot add the key of {self._host.name} to {file}: {error.strerror}."
            ) from None


def _entries(file: Path, name: str) -> Iterator[_Entry]:
    if not os.path.isfile(file):
        return
    for number, line in enumerate(read_text(file, _MAX_FILE_BYTES).split("\n"), 1):
        fields = line.split()
        marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
        if len(fields) >= 3 and not fields[0].startswith("#") and _covers(fields[0], name):
            yield _Entry(marker, fields[1], fields[2], file, number)


def _covers(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        try:
            return HostKeys.hash_host(name, patterns) == patterns
        except (ValueError, AssertionError):  # a damaged salt
            return False
    return fits(name, patterns.split(","))
