"""What makes a plan sound, wherever it came from."""

from __future__ import annotations

import ipaddress
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from roost.install import plan as model
from roost.install.plan import Host, Plan
from roost.pools.ssh.address import Address
from roostd.errors import RoostError, SourceError
from roostd.lang.config import Config
from roostd.options import Kind, option_for
from roostd.settings import Settings, defaults

Key = tuple[str | int, ...]  # ("home", "kind"), or ("hosts", 2, "roles")

_ACCOUNT = r"[A-Za-z_][A-Za-z0-9._-]{0,31}"
_WORD = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_WORD_ADVICE = "Use up to 64 letters, digits, '.', '-' and '_'."
# Uninstalling deletes Roost's folders, so none of them may be one that holds anything else.
_SYSTEM_FOLDER = r"/(bin|boot|etc|home|lib|lib64|mnt|opt|root|run|sbin|srv|tmp|usr(/\w+)?|var(/\w+)?)?"
_OWN_PORTS = ("COLLECTOR_PORT", "SCHEDD_PORT", "CKPT_SERVER_PORT")
_OWN_SETTINGS = ("FULL_HOSTNAME", "LOCAL_CONFIG_FILE", "SERVICE_ACCOUNT", "HAD_LIST", *_OWN_PORTS)


class Fault(NamedTuple):
    key: Key
    message: str


def faults(plan: Plan) -> Iterator[Fault]:
    yield from _pool(plan)
    yield from _hosts(plan)
    yield from _sharing(plan)
    yield from _folders(plan)
    yield from _ports(plan)
    yield from _settings(("settings",), plan.settings, plan)
    if plan.pool.engine == model.HTCONDOR:
        yield from _htcondor(plan)


def suggest(word: str, choices: Sequence[str]) -> str:
    close = get_close_matches(word.strip().lower(), choices, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices[:12])}."


def _one_of(key: Key, value: str, choices: Sequence[str], what: str) -> Iterator[Fault]:
    if value not in choices:
        yield Fault(key, f"{value!r} is not {what}. {suggest(value, choices)}")


def _like(key: Key, value: str, pattern: str, what: str, advice: str = _WORD_ADVICE) -> Iterator[Fault]:
    if value and not re.fullmatch(pattern, value):
        yield Fault(key, f"{value!r} is not {what}. {advice}")


def _account(key: Key, name: str) -> Iterator[Fault]:
    yield from _like(key, name or " ", _ACCOUNT, "an account's name", "Write it as `id -un` prints it.")


def _pool(plan: Plan) -> Iterator[Fault]:
    pool = plan.pool
    if pool.name in ("", "personal", "htcondor"):
        yield Fault(("pool", "name"), 'the pool needs a name of its own, such as name = "lab".')
    yield from _like(("pool", "name"), pool.name, _WORD, "a pool's name")
    yield from _one_of(("pool", "engine"), pool.engine, model.ENGINES, "an engine")
    yield from _one_of(("pool", "policy"), pool.policy, model.POLICIES, "a policy")
    mail = r"\w[\w.+=-]*(@[\w.-]+)?"
    yield from _like(("pool", "admin_mail"), pool.admin_mail, mail, "a mail address", "Write name@domain.")
    yield from _account(("pool", "service_account"), pool.service_account)
    if pool.service_account == "root":
        yield Fault(("pool", "service_account"), "the service account cannot be root. Leave the key out.")
    yield from _like(("pool", "filesystem_domain"), pool.filesystem_domain, _WORD, "a domain")
    yield from _like(("pool", "mail_domain"), pool.mail_domain, _WORD, "a domain")
    for friend in pool.friends:
        try:
            if not ipaddress.ip_network(friend.replace("%", " ")).prefixlen:
                yield Fault(("pool", "friends"), f"{friend} is every host there is. Name their own network.")
        except ValueError:
            advice = "Write 10.2.0.7, or 10.2.0.0/24 for all of 10.2.0.*."
            yield Fault(("pool", "friends"), f"{friend!r} is not an IP address or a network. {advice}")
    if pool.criu:
        yield from _path(("pool", "criu"), pool.criu)
    yield from _like(("ssh", "user"), plan.ssh.user, r"\w[\w.@+-]*", "an account's name")


def _hosts(plan: Plan) -> Iterator[Fault]:
    seen: set[str] = set()
    for index, host in enumerate(plan.hosts):
        yield from _host(("hosts", index), host, plan)
        if host.name.lower() in seen:
            yield Fault(("hosts", index, "name"), f"{host.name} is listed twice. Give it all its roles once.")
        seen.add(host.name.lower())
    if len(plan.hosts) > model.MAX_HOSTS:
        yield Fault(("hosts",), f"a pool holds up to {model.MAX_HOSTS} hosts.")
    for role in (model.MANAGER, model.SUBMIT, model.EXECUTE):
        if not plan.having(role):
            yield Fault(
                ("hosts",), f'no host has the role "{role}". Add it to the roles of one of [[hosts]].'
            )
    if len(managers := plan.having(model.MANAGER)) > 1:
        key = ("hosts", plan.names.index(managers[1]), "roles")
        yield Fault(key, f"a pool has one manager, and both {managers[0]} and {managers[1]} have that role.")
    yield from standby_faults(plan)


def standby_faults(plan: Plan) -> Iterator[Fault]:
    for place, name in enumerate(plan.having(model.STANDBY)):
        key = ("hosts", plan.names.index(name), "roles")
        if plan.pool.engine == model.HTCONDOR:
            message = "Roost sets up a standby only for the built-in engine. Take that role from {}."
            yield Fault(key, message.format(name))
        elif name in plan.having(model.MANAGER):
            yield Fault(key, f"{name} cannot be its own standby. Give that role to another host.")
        elif place:
            yield Fault(key, f"a pool has one standby, and both {plan.standby} and {name} have that role.")


def _host(key: Key, host: Host, plan: Plan) -> Iterator[Fault]:
    yield from _like((*key, "name"), host.name or " ", _WORD, "a host's name")
    if not host.roles:
        yield Fault((*key, "roles"), f'{host.name} has no role. Write roles = ["execute"].')
    for role in host.roles:
        yield from _one_of((*key, "roles"), role, model.ROLES, "a role")
    for owner in host.owners:
        yield from _account((*key, "owners"), owner)
    if host.criu:
        yield from _path((*key, "criu"), host.criu)
    yield from _like((*key, "checkpoint_domain"), host.checkpoint_domain, _WORD, "a domain")
    if host.policy:
        yield from _one_of((*key, "policy"), host.policy, model.POLICIES, "a policy")
    try:
        Address.parse(f"ssh://{host.ssh.removeprefix('ssh://') or 'host'}")
    except RoostError:
        yield Fault((*key, "ssh"), "this is not an SSH address. Write [user@]host[:port], and no password.")
    try:
        ipaddress.ip_address(host.address.replace("%", " ") or "::1")
    except ValueError:
        yield Fault((*key, "address"), f"{host.address!r} is not an IP address. For a name, use `ssh`.")
    yield from _settings((*key, "settings"), host.settings, plan)


def _sharing(plan: Plan) -> Iterator[Fault]:
    home, accounts = plan.home, plan.accounts
    yield from _one_of(("home", "kind"), home.kind, model.HOME_KINDS, "a kind of home")
    yield from _one_of(("home", "if_occupied"), home.if_occupied, model.IF_OCCUPIED, "a choice")
    yield from _path(("home", "path"), home.path)
    if home.path == "/" or "," in home.path:
        yield Fault(("home", "path"), "the shared home cannot be /, nor have a comma in its path.")
    yield from _one_of(("accounts", "kind"), accounts.kind, model.ACCOUNT_KINDS, "a kind of accounts")
    yield from _like(("accounts", "domain"), accounts.domain, _WORD, "an NIS domain")
    if home.server and home.kind == "nfs":
        yield from _one_of(("home", "server"), home.server, plan.names, "one of the hosts")
    if accounts.server and accounts.kind != "existing":
        yield from _one_of(("accounts", "server"), accounts.server, plan.names, "one of the hosts")


def _path(key: Key, path: str) -> Iterator[Fault]:
    if not path.startswith("/") or not path.isprintable() or path != path.strip():
        yield Fault(key, f"{path!r} is not a full path. Begin it with /, and keep it on one line.")
    elif path != (plain := "/" + posixpath.normpath(path).lstrip("/")):
        yield Fault(key, f"write {path!r} as {plain!r}.")


def _folders(plan: Plan) -> Iterator[Fault]:
    folders = plan.folders
    yield from _path(("folders", "commands"), folders.commands)
    for name, path in (("software", folders.software), ("state", folders.state)):
        key = ("folders", name)
        yield from _path(key, path)
        if re.fullmatch(_SYSTEM_FOLDER, path) and not path.endswith("/roost"):
            yield Fault(key, f"Roost needs a folder of its own, such as {posixpath.join(path, 'roost')}.")
        if plan.home.kind != "none" and f"{path}/".startswith(f"{plan.home.path}/"):
            yield Fault(key, f"{path} is in the shared home. Choose a folder on each host's own disk.")
    inner, outer = sorted((f"{folders.software}/", f"{folders.state}/"), key=len, reverse=True)
    if inner.startswith(outer):
        yield Fault(("folders", "state"), "the software and the state need folders apart from each other.")


def _ports(plan: Plan) -> Iterator[Fault]:
    if not 0 <= plan.ssh.port < 65536:
        yield Fault(("ssh", "port"), "a port is a number from 1 to 65535.")
    taken: dict[int, str] = {}
    for name, port in asdict(plan.ports).items():
        if name == "checkpoint" and not plan.having(model.CHECKPOINT) and port == model.Ports.checkpoint:
            continue  # nothing listens there, so a plan may have given it to another
        if not 0 < port < 65536:
            yield Fault(("ports", name), "a port is a number from 1 to 65535.")
        elif taken.setdefault(port, name) != name:
            yield Fault(("ports", name), f"{name} and {taken[port]} cannot both have port {port}.")
    for name, what in (("collector", "the collector"), ("checkpoint", "the checkpoint server")):
        if getattr(plan.ports, name) < 1024:
            yield Fault(("ports", name), f"{what} does not run as root. Choose 1024 or above.")


def _htcondor(plan: Plan) -> Iterator[Fault]:
    if plan.pool.prefix:
        yield from _path(("pool", "prefix"), plan.pool.prefix)
    for key, path in ((("pool", "prefix"), plan.pool.prefix), (("folders", "state"), plan.folders.state)):
        advice = "Use only letters, digits, '/', '.', '+', '-' and '_'."
        yield from _like(key, path, r"[A-Za-z0-9/._+-]+", "a path that HTCondor's settings can hold", advice)
    if plan.pool.service_account == "condor":
        message = "the account condor is HTCondor's own, and cannot own a job. Leave the key out."
        yield Fault(("pool", "service_account"), message)


def _settings(key: Key, settings: Mapping[str, str], plan: Plan) -> Iterator[Fault]:
    for name, value in settings.items():
        yield from _like((*key, name), name or " ", r"[A-Za-z_][A-Za-z0-9_.]*", "a setting's name")
        if not value.isprintable() or value.rstrip().endswith("\\"):
            yield Fault((*key, name), f"the value of {name} must be one line that does not end in \\.")
        if name.upper() in _OWN_SETTINGS:
            yield Fault((*key, name), f"{name} follows from the rest of the plan. Leave it out.")
        elif complaint := _wrong_kind(name, value, plan.pool.engine):
            yield Fault((*key, name), complaint)


@cache
def _wrong_kind(name: str, value: str, engine: str) -> str:
    """Daemons that are running would keep their old settings, and say so only in their logs."""
    option = option_for(name)
    if "$" in value or not option:  # a macro may mean something else on each host
        return ""
    if engine == model.HTCONDOR and option.kind is not Kind.EXPRESSION:  # it takes more than Roost does
        return ""
    given = {**defaults(), name.rpartition(".")[2]: value}
    try:
        Settings(Config.of(given)).concurrency_limits()
    except SourceError as error:
        return error.message
    return ""
