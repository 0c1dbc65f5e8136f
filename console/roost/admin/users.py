"""People's accounts, across the pool. A password travels only on a program's standard input."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import TYPE_CHECKING

from roost.admin.host_names import in_ranges
from roost.admin.nodes import Result
from roost.display import counted
from roost.install import places
from roost.install.changes import script
from roost.install.facts import Account, Facts
from roost.install.steps.nis_master import BUILD_MAPS
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.fleet import Fleet
    from roost.install.plan import Plan
    from roost.install.remote import Remote
    from roostd.lang.classad import Ad

_FIRST_UID, _LAST_UID = 1000, 59999
_NAME = r"[a-z_][a-z0-9._-]{0,31}"
_ADD = """
groupadd --gid "$2" -- "$1"
useradd --uid "$2" --gid "$2" --comment "$3" --home-dir "$4" --shell "$5" --no-create-home -- "$1" ||
    { groupdel -- "$1"; exit 1; }
"""
# It is filled while it is root's alone, so its owner cannot lead the copy elsewhere.
_MAKE_HOME = """
[ ! -e "$1" ] || exit 0
mkdir -p "${1%/*}"
mkdir -m 700 "$1"
[ ! -d /etc/skel ] || cp -RP /etc/skel/. "$1"
chown -hR "$2:$2" "$1"
"""
_HOME_OWNERS = 'for home in "$1"/*; do [ ! -e "$home" ] || stat -c "%u %n" "$home"; done'
_FORGET_LOOKUPS = "! command -v nscd || nscd -i passwd -i group || :"


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise RoostError(
            f"{name!r} cannot name a user. Use up to 32 small letters, digits, '.', '-' and '_', "
            "and begin with a letter."
        )


def check_password(password: str) -> None:
    if not password or not password.isprintable():
        raise RoostError("A password must be one line of printable characters, and not an empty one.")


def check_managed(plan: Plan) -> None:
    if plan.accounts.kind == "existing":
        raise RoostError(
            f'The plan of {plan.pool.name} has kind = "existing" under [accounts], so Roost leaves them '
            "alone. Change them where they are kept."
        )


def oddities(user: Ad) -> str:
    """Of one of `Users.rows`: where that user's jobs cannot run."""
    notes = {"missing on": user["MissingOn"], "another uid on": user["OtherUidOn"]}
    return "; ".join(
        f"{note} {in_ranges(map(str, hosts))}"
        for note, hosts in notes.items()
        if isinstance(hosts, list) and hosts
    )


class Users:
    """The accounts as they were when this was read. In each `Result`, `done` lists hosts."""

    def __init__(self, plan: Plan, fleet: Fleet, read: Mapping[str, Facts | RoostError]) -> None:
        self._plan, self._fleet, self._server = plan, fleet, plan.accounts_server
        self._facts = {host: facts for host, facts in read.items() if isinstance(facts, Facts)}
        self.unreached = {host: str(why) for host, why in read.items() if isinstance(why, RoostError)}
        if self._server in self.unreached:
            raise RoostError(f"{self._server} keeps the pool's accounts. {self.unreached[self._server]}")

    @classmethod
    async def read(cls, plan: Plan, fleet: Fleet) -> Users:
        return cls(
            plan, fleet, await fleet.each(plan, lambda remote: remote.facts(plan, plan.host(remote.name)))
        )

    def rows(self) -> list[Ad]:
        people: dict[str, Account] = {}
        for host in sorted(self._facts, key=lambda host: host != self._server):
            for account in self._facts[host].accounts:
                if account.is_person:
                    people.setdefault(account.name, account)
        return [self._row(people[name]) for name in sorted(people)]

    async def add(
        self,
        name: str,
        password: str | None,
        *,
        uid: int | None = None,
        full_name: str = "",
        shell: str = "/bin/bash",
    ) -> Result:
        """With no password, the account can be reached only by an SSH key."""
        check_managed(self._plan)
        check_name(name)
        if password is not None:
            check_password(password)
        if ":" in full_name + shell or not (full_name + shell).isprintable() or not shell.startswith("/"):
            raise RoostError(
                "A full name and a shell are one line with no colon, and a shell is a full path."
            )
        if having := [h for h, facts in self._facts.items() if facts.account(name) or name in facts.groups]:
            raise RoostError(f"There is a user or group called {name} on {in_ranges(having)} already.")
        home = f"{self._homes}/{name}"
        number = str(await self._choose_uid(home, uid))
        add = script(_ADD, name, number, full_name, home, shell).argv
        await self._on_server(lambda remote: remote.check(*add))
        added = await self._on(self._copies, lambda remote: remote.check(*add))
        problems = added.problems + await self._make_home(home, number)
        if password is not None:
            problems += (await self._store_password(name, password, added.done)).problems
        await self._publish()
        missed = self._missed("`roost install` adds the account there when it is back.")
        return Result([self._server, *added.done], problems + missed)

    async def remove(self, name: str) -> Result:
        """The user's files stay."""
        holders = self._holders(name)
        if any(facts.login == name for facts in self._facts.values()):
            raise RoostError(f"Roost logs in to the hosts as {name}, so that account must stay.")
        await self._refuse_if_queued(name)

        def delete(remote: Remote) -> None:
            remote.check("userdel", "--", name)

        if self._server in holders:
            await self._on_server(delete)
        removed = await self._on((host for host in holders if host != self._server), delete)
        await self._publish()
        missed = self._missed("Remove the user again when it is back.")
        done = [host for host in holders if host == self._server or host in removed.done]
        return Result(done, removed.problems + missed)

    async def set_password(self, name: str, password: str) -> Result:
        check_password(password)
        holders = self._holders(name)
        if self._server not in holders:
            raise RoostError(f"{name} is only on {in_ranges(holders)}, and is not one of the pool's users.")
        stored = await self._store_password(name, password, holders)
        await self._publish()
        return Result(stored.done, stored.problems + self._missed("Set the password again when it is back."))

    @property
    def _homes(self) -> str:
        return "/home" if self._plan.home.kind == "none" else self._plan.home.path

    @property
    def _copies(self) -> list[str]:
        """The other hosts that need an account of their own."""
        return [host for host in self._facts if host != self._server and self._plan.accounts.kind == "local"]

    def _row(self, account: Account) -> Ad:
        found = {host: facts.account(account.name) for host, facts in self._facts.items()}
        return {
            "Name": account.name,
            "Uid": account.uid,
            "FullName": account.comment.partition(",")[0],
            "Home": account.home,
            "Shell": account.shell,
            "MissingOn": [host for host, own in found.items() if own is None],
            "OtherUidOn": [host for host, own in found.items() if own and own.uid != account.uid],
        }

    def _holders(self, name: str) -> list[str]:
        """The hosts with this person in their own files. A namesake with another uid is someone else."""
        check_managed(self._plan)
        own = {host: found for host, f in self._facts.items() if (found := f.account(name)) and found.local}
        if not own:
            raise RoostError(f"The pool has no user {name}. `roost user list` shows who it has.")
        account = own.get(self._server) or next(iter(own.values()))
        if not account.is_person:
            raise RoostError(f"{name} is an account of the system, which Roost leaves alone.")
        if self._server not in own and len({each.uid for each in own.values()}) > 1:
            raise RoostError(f"{name} has different uids on {in_ranges(own)}, and may not be one person.")
        return [host for host, each in own.items() if each.uid == account.uid]

    def _missed(self, advice: str) -> list[str]:
        if self._plan.accounts.kind != "local":
            return []
        return [f"{host}: {why} {advice}" for host, why in self.unreached.items()]

    async def _choose_uid(self, home: str, wanted: int | None) -> int:
        """Never that of a home left behind, whose files the newcomer would then own."""
        hosts = self._home_hosts()
        listing = script(_HOME_OWNERS, self._homes).argv
        listed = await self._fleet.each(self._plan, lambda remote: remote.check(*listing, timeout=30), hosts)
        owners: set[tuple[int, str]] = set()
        for host, text in listed.items():
            if isinstance(text, RoostError):
                raise RoostError(f"Cannot look at {self._homes} on {host}: {text}")
            owners.update((int(uid), path) for uid, path in re.findall(r"^([0-9]+) (.*)$", text, re.M))
        taken = {account.uid for facts in self._facts.values() for account in facts.accounts}
        taken.update(gid for facts in self._facts.values() for gid in facts.groups.values())
        for uid, path in owners:
            if path == home and uid != wanted:
                advice = f"To give it back to its owner, use --uid {uid}; otherwise move it away."
                raise RoostError(f"{home} exists, and belongs to uid {uid}. {advice}")
        if wanted is None:
            taken.update(uid for uid, _ in owners)
            highest = max((uid for uid in taken if _FIRST_UID <= uid < _LAST_UID), default=_FIRST_UID - 1)
            return next(
                uid for uid in count(highest + 1 if highest < 50000 else _FIRST_UID) if uid not in taken
            )
        if wanted in taken or not Account("", wanted, wanted).is_person:
            raise RoostError(
                f"{wanted} is taken, or is not for people. Choose a free uid from {_FIRST_UID} up."
            )
        return wanted

    def _home_hosts(self) -> list[str]:
        """Where root can make a home. On a client of the share, it is squashed."""
        plan = self._plan
        if plan.home.kind == "nfs":
            return [plan.home_server]
        if plan.home.kind == "none":
            return list(self._facts)
        mounts = {host: facts.mount_of(plan.home.path) for host, facts in self._facts.items()}
        direct = (host for host, mount in mounts.items() if not (mount and mount.kind.startswith("nfs")))
        return [next(direct, self._server)]

    async def _make_home(self, home: str, uid: str) -> list[str]:
        made = await self._on(
            self._home_hosts(), lambda remote: remote.check(*script(_MAKE_HOME, home, uid).argv)
        )
        return [f"{problem} Make {home} by hand, for uid {uid}." for problem in made.problems]

    async def _store_password(self, name: str, password: str, hosts: Iterable[str]) -> Result:
        """The server is first, so that a password which its rules refuse is set nowhere."""

        def store(remote: Remote) -> None:
            remote.check("chpasswd", input=f"{name}:{password}\n")

        others = [host for host in hosts if host != self._server]
        stored = await self._on([self._server], store)
        if stored.problems:
            return stored
        copied = await self._on(others, store)
        return Result(stored.done + copied.done, copied.problems)

    async def _refuse_if_queued(self, name: str) -> None:
        """If the pool is down, there is no telling, and an account must still be removable."""
        plan = self._plan
        argv = [
            *places.roost(plan),
            "--pool",
            "installed",
            "q",
            "--global",
            "--json",
            "-a",
            "ProcId",
            "--",
            name,
        ]
        (listed,) = (
            await self._fleet.each(plan, lambda remote: remote.execute(*argv), [plan.entrance])
        ).values()
        if (
            not isinstance(listed, RoostError)
            and listed.out.endswith("]\n")
            and (jobs := json.loads(listed.out))
        ):
            raise RoostError(
                f"{name} has {counted(len(jobs), 'job')} queued. "
                f"`roost q --global {name}` lists them, and `roost rm` removes them."
            )

    async def _publish(self) -> None:
        if self._plan.accounts.kind == "nis":
            await self._on_server(lambda remote: remote.check(*BUILD_MAPS.argv))
        await self._on(self._facts, lambda remote: remote.execute(*script(_FORGET_LOOKUPS).argv))

    async def _on_server(self, work: Callable[[Remote], object]) -> None:
        if problems := (await self._on([self._server], work)).problems:
            raise RoostError(problems[0])

    async def _on(self, hosts: Iterable[str], work: Callable[[Remote], object]) -> Result:
        results = await self._fleet.each(self._plan, work, hosts)
        failed = {host: error for host, error in results.items() if isinstance(error, RoostError)}
        done = [host for host in results if host not in failed]
        return Result(done, [f"{host}: {error}" for host, error in failed.items()])
