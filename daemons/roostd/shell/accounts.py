"""Giving up root."""

from __future__ import annotations

import os
import pwd

from roostd.errors import RoostError
from roostd.jobs import Account


def entry_of(owner: Account) -> pwd.struct_passwd:
    """A job's owner on this host. The same name with another number may be another person."""
    try:
        entry = pwd.getpwnam(owner.name)
    except KeyError:
        raise RoostError(f"there is no account {owner.name}") from None
    if entry.pw_uid != owner.uid:
        raise RoostError(f"{owner.name} has uid {entry.pw_uid}, and uid {owner.uid} on the submit host")
    if entry.pw_uid == 0:
        raise RoostError("no job runs as root")
    return entry


def account_named(name: str) -> Account:
    try:
        return Account(name, pwd.getpwnam(name).pw_uid)
    except KeyError:
        raise RoostError(f"there is no account {name}") from None


def service_entry(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise RoostError(f"The SERVICE_ACCOUNT {name!r} does not exist. Run `roost install` again.") from None


def become(entry: pwd.struct_passwd) -> None:
    """For good. The kernel then also keeps the user from tracing this process or opening its descriptors."""
    os.initgroups(entry.pw_name, entry.pw_gid)
    os.setgid(entry.pw_gid)
    os.setuid(entry.pw_uid)
    os.environ["HOME"] = entry.pw_dir


def become_and_keep_powers(entry: pwd.struct_passwd) -> None:
    """Those that a job's namespaces need stay with us, unused. No program that we start inherits them."""
    from roostd.shell import powers

    kept = powers.permitted()
    powers.keep_through_setuid()
    become(entry)
    powers.hold(kept, in_use=False)
