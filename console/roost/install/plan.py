"""What the admin wants. A field is a key of the plan file, and a class is a table of it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from roostd.errors import RoostError

ROLES = ("manager", "submit", "execute", "checkpoint", "standby")
MANAGER, SUBMIT, EXECUTE, CHECKPOINT, STANDBY = ROLES
BUILTIN, HTCONDOR = ENGINES = ("builtin", "htcondor")
POLICIES = ("desktop", "always", "nights", "group")
HOME_KINDS = ("nfs", "existing", "none")
ACCOUNT_KINDS = ("nis", "existing", "local")
IF_OCCUPIED = ("stop", "copy", "hide")

MAX_HOSTS = 2000
_HOST_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


@dataclass(frozen=True)
class Identity:
    name: str
    engine: str = BUILTIN
    prefix: str = ""  # of HTCondor on every host; by default the one that is there, or else its package
    policy: str = "desktop"
    admin_mail: str = ""
    service_account: str = "roost"
    filesystem_domain: str = ""  # by default the pool's name, if the home is shared
    mail_domain: str = ""
    criu: str = ""  # its path on every execute host; by default the one on PATH
    friends: tuple[str, ...] = ()  # addresses and networks of the pools that it flocks with, for firewalls


@dataclass(frozen=True)
class Ssh:
    user: str = ""  # root, or an account with sudo; by default what the SSH configuration says
    port: int = 0  # likewise


@dataclass(frozen=True)
class Folders:
    software: str = "/opt/roost"
    state: str = "/var/lib/roost"  # on local disk
    commands: str = "/usr/local/bin"
    wheels: str = ""  # on the admin's computer, for hosts that its own installation does not fit


@dataclass(frozen=True)
class Home:
    kind: str = "none"
    server: str = ""  # see `Plan.home_server`
    path: str = "/home"  # the same on every host
    if_occupied: str = "stop"  # when a client has files at `path`: or "copy" them over, or "hide" them


@dataclass(frozen=True)
class Accounts:
    kind: str = "existing"
    server: str = ""  # see `Plan.accounts_server`
    domain: str = ""  # see `Plan.nis_domain`


@dataclass(frozen=True)
class Ports:
    collector: int = 9618
    schedd: int = 9619
    checkpoint: int = 9620
    nfs: int = 2049
    ypserv: int = 834
    yppasswdd: int = 836


@dataclass(frozen=True)
class Host:
    name: str  # its name in the pool and in its certificate
    roles: tuple[str, ...] = (EXECUTE,)
    ssh: str = ""  # [user@]host[:port], where the name and [ssh] do not reach it
    address: str = ""  # how the other hosts reach it; by default the address at which SSH did
    owners: tuple[str, ...] = ()
    policy: str = ""  # by default the pool's
    criu: str = ""  # by default the pool's
    checkpoint_domain: str = ""  # its images go to the checkpoint servers that have the same
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """Change one with `dataclasses.replace`, and check it with `plan_rules.faults`."""

    pool: Identity
    hosts: tuple[Host, ...]
    ssh: Ssh = Ssh()
    home: Home = Home()
    accounts: Accounts = Accounts()
    folders: Folders = Folders()
    ports: Ports = Ports()
    settings: Mapping[str, str] = field(default_factory=dict)  # more lines for every host's roost.conf

    @property
    def names(self) -> list[str]:
        return [host.name for host in self.hosts]

    @property
    def manager(self) -> str:
        return self.having(MANAGER)[0]

    @property
    def standby(self) -> str:
        """Empty if there is none."""
        return next(iter(self.having(STANDBY)), "")

    @property
    def managers(self) -> list[str]:
        return [self.manager, *self.having(STANDBY)]

    @property
    def entrance(self) -> str:
        """The host that the pool's saved name leads to: the manager, if it has a queue."""
        return self.manager if self.manager in self.having(SUBMIT) else self.having(SUBMIT)[0]

    @property
    def home_server(self) -> str:
        return self.home.server or self.manager

    @property
    def accounts_server(self) -> str:
        """The NIS master, or the host whose accounts the others copy."""
        return self.accounts.server or self.manager

    @property
    def nis_domain(self) -> str:
        return self.accounts.domain or self.pool.name

    @property
    def servers(self) -> set[str]:
        """The hosts that the others cannot be installed without."""
        home = [self.home_server] if self.home.kind == "nfs" else []
        accounts = [self.accounts_server] if self.accounts.kind != "existing" else []
        return {self.manager, *home, *accounts}

    def having(self, role: str) -> list[str]:
        return [host.name for host in self.hosts if role in host.roles]

    def host(self, name: str) -> Host:
        for host in self.hosts:
            if host.name == name:
                return host
        raise RoostError(f"The plan of {self.pool.name} has no host {name!r}.")

    def criu(self, host: Host) -> str:
        """Empty for the one on its PATH."""
        return host.settings.get("CRIU") or host.criu or self.settings.get("CRIU") or self.pool.criu

    def ssh_address(self, host: Host) -> str:
        """As `--pool` takes it."""
        where = host.ssh.removeprefix("ssh://") or host.name
        user = f"{self.ssh.user}@" if self.ssh.user and "@" not in where else ""
        port = f":{self.ssh.port}" if self.ssh.port and not re.search(r":[0-9]+$", where) else ""
        return f"ssh://{user}{where}{port}"


def expand_names(pattern: str) -> list[str]:
    """The hosts that `node1`, `lab[01-30]` or `rack[1-2]n[1,3,5-8]` stands for."""
    parts = _BRACKETS.split(pattern.strip())
    choices = [_numbers(part, pattern) if index % 2 else [part] for index, part in enumerate(parts)]
    names = ["".join(each) for each in itertools.islice(itertools.product(*choices), MAX_HOSTS + 1)]
    if len(names) > MAX_HOSTS:
        raise RoostError(f"{pattern} stands for over {MAX_HOSTS} hosts, which is more than a pool holds.")
    if not all(map(is_host_name, names)):
        raise RoostError(
            f"{pattern!r} cannot name a host. Use up to 64 letters, digits, '.', '-' and '_', "
            "or a range such as lab[01-30]."
        )
    return names


def is_host_name(name: str) -> bool:
    return bool(_HOST_NAME.fullmatch(name))


def _numbers(spans: str, pattern: str) -> list[str]:
    numbers: list[str] = []
    for span in spans.split(","):
        found = _SPAN.fullmatch(span)
        if found is None or int(found[2] or found[1]) < int(found[1]):
            raise RoostError(f"[{spans}] in {pattern} is not a range. Write [01-30] or [1,3,5-8].")
        every = range(int(found[1]), int(found[2] or found[1]) + 1)
        numbers += (str(number).zfill(len(found[1])) for number in every[: MAX_HOSTS + 1])
    return numbers
