"""Who may ask for what in a shared pool."""

from __future__ import annotations

from enum import Enum, auto
from fnmatch import fnmatchcase

from roostd.errors import RoostError
from roostd.flocking import abroad, pool_of
from roostd.jobs import Account
from roostd.settings import Settings
from roostd.wire.callers import MANAGING_ROLES, Caller


class Level(Enum):
    # People, by the lists ALLOW_NAME and DENY_NAME
    READ = auto()
    WRITE = auto()
    OWNER = auto()
    ADMINISTRATOR = auto()
    CONFIG = auto()
    # Daemons, by their host's certificate
    HOST = auto()
    EXECUTE = auto()
    SUBMIT = auto()
    CHECKPOINT = auto()
    NEGOTIATOR = auto()  # and by its lists
    # All that a friendly pool's hosts can have
    RUNNER = auto()  # EXECUTE, here or in a pool of FLOCK_TO
    GUEST = auto()  # SUBMIT, in a pool of FLOCK_FROM


_ROLE_FOR = {
    Level.EXECUTE: "execute",
    Level.RUNNER: "execute",
    Level.SUBMIT: "submit",
    Level.GUEST: "submit",
    Level.CHECKPOINT: "checkpoint",
    Level.NEGOTIATOR: "manager",
}
_LISTED = (Level.READ, Level.WRITE, Level.OWNER, Level.ADMINISTRATOR, Level.CONFIG, Level.NEGOTIATOR)
_VOUCHING_ROLES = MANAGING_ROLES | {"submit"}


class Access:
    """In a personal pool, whoever got in may do anything."""

    def __init__(self, settings: Settings, shared: bool) -> None:
        self._shared = shared
        self._lists = {
            (kind, level): settings.words(f"{kind}_{level.name}")
            for level in _LISTED
            for kind in ("ALLOW", "DENY")
        }
        self._approved = settings.words("APPROVED_HOSTS")
        self._revoked = {serial.upper() for serial in settings.words("REVOKED_CERTIFICATES")}
        self._friends = {Level.RUNNER: settings.flock_to, Level.GUEST: settings.flock_from}
        self._super_users = settings.words("QUEUE_SUPER_USERS")

    def check(self, level: Level, caller: Caller) -> None:
        if refusal := self.refusal(level, caller):
            raise RoostError(refusal)

    def refusal(self, level: Level, caller: Caller) -> str:
        if not self._shared or (caller.is_local and caller.uid == 0):
            return ""
        if caller.pool:
            is_allowed = caller.pool in self._friends.get(level, ()) and _ROLE_FOR[level] in caller.roles
            return "" if is_allowed else f"The hosts of the pool {caller.pool} may not ask that here."
        if level is Level.GUEST:
            return "Only another pool's queue may ask that."
        if self.has_revoked(caller):
            return f"The certificate of {caller.host} has been revoked."
        if level is Level.HOST or level in _ROLE_FOR:
            if not caller.roles:
                return "Only the pool's daemons may ask that."
            if level in _ROLE_FOR and _ROLE_FOR[level] not in caller.roles:
                return f"The certificate of {caller.host} does not have the {_ROLE_FOR[level]} role."
        elif not (caller.is_local or self.approves(caller.host)):
            return f"{caller.host} is waiting for an administrator to approve it."
        elif level is not Level.READ and not caller.vouched:
            return f"{caller.host} is not a submit host, so the pool takes no orders from there."
        if level in _LISTED:
            if self.denies(level, caller):
                return f"{caller} is refused {level.name} access by the setting DENY_{level.name}."
            if not any(_names(entry, caller) for entry in self._lists["ALLOW", level]):
                return (
                    f"{caller} does not have {level.name} access. The setting ALLOW_{level.name} grants it."
                )
        return ""

    def denies(self, level: Level, caller: Caller) -> bool:
        return any(_names(entry, caller) for entry in self._lists["DENY", level])

    def has_revoked(self, caller: Caller) -> bool:
        return caller.serial in self._revoked

    def has_parted_from(self, caller: Caller) -> bool:
        return bool(caller.pool) and not any(caller.pool in pools for pools in self._friends.values())

    def admits(self, caller: Caller, as_friend: Level) -> bool:
        """Whether a host takes part."""
        return not self.refusal(as_friend, caller) if caller.pool else self.approves(caller.host)

    def approves(self, host: str) -> bool:
        return not self._shared or any(fnmatchcase(host.lower(), each.lower()) for each in self._approved)

    def person(self, host: Caller, user: str, uid: int) -> Caller:
        """Someone for whom a host's daemon speaks."""
        vouched = bool(host.roles & _VOUCHING_ROLES) and self.approves(host.host) and not host.pool
        return host._replace(roles=frozenset(), user=user, uid=uid, vouched=vouched, is_local=False)

    def governs(self, caller: Caller, owner: Account) -> bool:
        """Whether the caller may act on this owner's jobs, and read their output."""
        return (
            (caller.vouched and (caller.user, caller.uid) == owner)
            or (caller.is_local and caller.user in self._super_users)
            or not self.refusal(Level.ADMINISTRATOR, caller)
        )


def speaks_for(caller: Caller, machine: str) -> bool:
    host = abroad(caller.pool, machine.rpartition("@")[2])
    return caller.is_local or (host == caller.host and not pool_of(machine))


def _names(entry: str, caller: Caller) -> bool:
    """`user/host` or `user@domain/host`, as in HTCondor. One word alone may be either."""
    user, slash, host = entry.partition("/")
    by_user = fnmatchcase(caller.user, user.partition("@")[0])
    by_host = fnmatchcase(caller.host.lower(), (host if slash else entry).lower())
    return (by_user and by_host) if slash else (by_user or by_host)
