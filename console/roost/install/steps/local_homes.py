"""What a client has where the shared home is to be mounted: people's files, and the admin's own way in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from roost.install.changes import Call, Change
from roost.install.facts import Account, Problem
from roost.install.step import Site
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.remote import Remote

_ADD_KEYS = 'umask 077; mkdir -p "${1%/*}"; { [ -z "$(tail -c 1 "$1" 2>/dev/null)" ] || echo; cat; } >>"$1"'


def problems(site: Site) -> Iterator[Problem]:
    home, server, names = site.plan.home, site.plan.home_server, _occupants(site)
    if not names:
        return
    held = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
    if home.if_occupied == "stop":
        message = (
            f"{home.path} holds {held}, which the shared home would hide. Under [home], write "
            f'if_occupied = "copy" to copy that to {server} first, or "hide", or choose another `path`.'
        )
        yield site.problem("home", message, blocks=True)
        return
    if home.if_occupied == "hide":
        yield site.problem(
            "home", f"{home.path} holds {held}, which stays hidden until Roost is uninstalled."
        )
    yield from _uid_problems(site)


def changes(site: Site) -> Iterator[Change]:
    path, server = site.plan.home.path, site.plan.home_server
    if site.plan.home.if_occupied != "copy" or not (names := _occupants(site)):
        return
    yield Change(
        f"Copy what is in {path} to {server}, replacing nothing",
        [Call(lambda everyone: _copy(path, everyone[site.name], everyone[server]))],
        diff="".join(f"{name} -> {name}, or {name}.{site.name} if {server} has another\n" for name in names),
    )
    if (login := _login(site)) and _keys(site.read.file(_keys_file(login)).text):
        yield Change(
            f"Add the SSH keys that {login.name} has here to those on {server}",
            [Call(lambda everyone: _add_keys(login, everyone[site.name], everyone[server]))],
        )


def holds_login(site: Site) -> bool:
    return _login(site) is not None


def try_login(site: Site, everyone: Mapping[str, Remote]) -> None:
    try:
        everyone[site.name].log_in_again()
    except RoostError as error:
        login, server = site.facts.login, site.plan.home_server
        raise RoostError(
            f"With the shared home, {login} would be locked out: {error}\n"
            f'Give {login} a home on {server} that accepts your key, or write if_occupied = "copy".'
        ) from None


def _occupants(site: Site) -> list[str]:
    return [name for name in site.read.file(site.plan.home.path).names if name != "lost+found"]


def _lives_there(site: Site, account: Account) -> bool:
    return f"{account.home}/".startswith(f"{site.plan.home.path}/")


def _login(site: Site) -> Account | None:
    """The account that the admin logs in to, if the mount would cover its home."""
    account = site.facts.account(site.facts.login)
    return account if account and _lives_there(site, account) else None


def _uid_problems(site: Site) -> Iterator[Problem]:
    server = site.plan.home_server
    theirs, advice = (
        site.everyone[server],
        "Roost renumbers nobody: do that, or choose another `path` under [home].",
    )
    login = _login(site)
    if login and (twin := theirs.account(login.name)) and twin.uid != login.uid:
        found = f"{login.name} has uid {login.uid} here and {twin.uid} on {server}"
        yield site.problem("uids", f"{found}, so the shared home would lock you out. {advice}", blocks=True)
    elif site.plan.home.if_occupied == "copy":
        owners = {account.uid: account.name for account in theirs.accounts}
        for account in site.facts.accounts:
            owner = owners.get(account.uid, account.name)
            if owner != account.name and _lives_there(site, account) and site.read.file(account.home).exists:
                found = f"On {server}, a copy of {account.home} would belong to {owner}, uid {account.uid}"
                yield site.problem("uids", f"{found}. {advice}", blocks=True)


def _copy(path: str, client: Remote, server: Remote) -> None:
    """By way of the admin's computer: root_squash keeps a client from writing other people's files."""
    client.ask("send_homes", folder=path)
    server.ask("receive_homes", folder=path, sender=client.name)
    while True:
        piece = client.ask("read_homes")
        server.ask("write_homes", sender=client.name, piece=piece)
        if not piece:
            return


def _keys_file(account: Account) -> str:
    return f"{account.home}/.ssh/authorized_keys"


def _keys(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


def _add_keys(login: Account, client: Remote, server: Remote) -> None:
    """Written with the account's own rights, as its home is no place for root to follow links."""
    file = _keys_file(login)
    known = _keys(server.execute("cat", file).out)
    if missing := [key for key in _keys(client.file(file).text) if key not in known]:
        done = server.execute(
            "sh", "-ec", _ADD_KEYS, "sh", file, input="\n".join([*missing, ""]), user=login.name
        )
        if not done.ok:
            raise RoostError(f"Cannot add to {file} on {server.name}: {done.err.strip()}")
