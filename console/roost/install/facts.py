"""What a host is, read once and changing nothing, and what can be wrong with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    comment: str = ""
    home: str = "/"
    shell: str = "/bin/sh"
    local: bool = True  # in /etc/passwd, rather than from NIS or a directory

    @property
    def is_person(self) -> bool:
        return 1000 <= self.uid < 60000 or self.uid > 65535


class Mount(NamedTuple):
    path: str
    source: str
    kind: str  # "ext4", "nfs4"
    options: str = ""


class Python(NamedTuple):
    path: str
    version: tuple[int, int]
    package: str = ""  # set if the host has yet to install it


class Criu(NamedTuple):
    path: str
    version: str  # empty if it does not say


@dataclass(frozen=True)
class Facts:
    """The defaults describe a plain host, so a test names only what matters to it."""

    hostname: str = ""
    system: str = "Debian GNU/Linux 12 (bookworm)"
    kernel: str = "Linux"
    architecture: str = "x86_64"
    glibc: tuple[int, ...] = (2, 36)  # empty with another C library
    package_manager: str = "apt"  # "apt", "dnf", or empty
    systemd: bool = True  # as the running init, not merely installed
    firewall: str = ""  # "ufw", "firewalld", "nftables" or "iptables", if one filters what comes in
    selinux: bool = False  # enforcing
    python: Python | None = Python("/usr/bin/python3", (3, 11))  # noqa: RUF009 - new enough for Roost
    default_python: str = "3.11"
    criu: Criu | None = Criu("/usr/sbin/criu", "4.1")  # noqa: RUF009
    cpus: int = 1
    memory: int = 1 << 32  # bytes
    free_disk: Mapping[str, int] = field(default_factory=dict)  # bytes, for each of the plan's folders
    clock_skew: float = 0  # seconds ahead of the admin's computer
    login: str = "root"  # the account that SSH logs in to
    address: str = ""  # how the other hosts reach it
    addresses: tuple[str, ...] = ()  # of all its interfaces
    resolves: Mapping[str, list[str]] = field(default_factory=dict)  # the plan's names, as it sees them
    accounts: tuple[Account, ...] = ()
    groups: Mapping[str, int] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()
    home_mark: str = ""  # of a home that is shared already: the same wherever it is the same folder
    authority: str = ""  # a digest of the authority that it trusts
    has_authority_key: bool = False
    signing_key: str = ""  # a digest of the key with which it signs HTCondor's tokens
    pool: str = ""  # the pool that is installed here
    engine: str = ""  # that pool's, once its daemons were first started
    queued: int | None = 0  # jobs in its built-in queue; None if that cannot be read
    unfinished: frozenset[str] = frozenset()  # the summaries of changes that were begun and did not end
    notes: Mapping[str, Any] = field(default_factory=dict)  # what earlier runs left with `Remote.note`

    def account(self, name: str) -> Account | None:
        return next((account for account in self.accounts if account.name == name), None)

    def mount_of(self, path: str) -> Mount | None:
        """The file system that holds a path."""
        around = [mount for mount in self.mounts if f"{path}/".startswith(mount.path.rstrip("/") + "/")]
        return max(reversed(around), key=lambda mount: len(mount.path), default=None)

    @classmethod
    def from_report(cls, report: Mapping[str, Any]) -> Facts:
        python = report["python"]
        typed = {
            "glibc": tuple(report["glibc"]),
            "python": python and Python(python[0], tuple(python[1]), python[2]),
            "criu": report["criu"] and Criu(*report["criu"]),
            "addresses": tuple(report["addresses"]),
            "accounts": tuple(Account(*each) for each in report["accounts"]),
            "mounts": tuple(Mount(*each) for each in report["mounts"]),
            "unfinished": frozenset(report["unfinished"]),
        }
        return cls(**{**report, **typed})


class Problem(NamedTuple):
    host: str
    kind: str  # "connection", "system", "python", "disk", "clock", "names", "firewall", "uids", or a step's
    message: str  # what is wrong and what to do, without the host's name in front
    blocks: bool = False  # the host is left alone until this is put right

    def __str__(self) -> str:
        return f"{self.host}: {self.message}"
