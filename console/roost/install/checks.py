"""The problems that the facts alone reveal, each with its remedy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from roost.display import counted
from roost.install.facts import Facts, Problem
from roost.install.plan import BUILTIN, CHECKPOINT, EXECUTE, HTCONDOR, MANAGER, SUBMIT, Plan
from roost.install.step import is_loopback

_LEAST_DISK = 200 << 20
_LITTLE_DISK = 2 << 30
_SKEW_TO_MENTION = 5
_SKEW_THAT_BREAKS = 86400  # certificates are backdated, but not by much more
_GOOD_CRIU = 4
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "fuse.sshfs", "fuse.glusterfs")


def problems(plan: Plan, everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    for name, facts in everyone.items():
        yield from _system(plan, name, facts)
        yield from _disk(plan, name, facts)
        yield from _clock(plan, name, everyone)
        yield from _names(name, everyone)
        yield from _firewall(name, facts)
        yield from _checkpoints(plan, name, facts)
    yield from _engine(plan, everyone)
    yield from _beyond_the_standby(plan)
    yield from _twins(everyone)
    yield from _uids(everyone)


def _system(plan: Plan, name: str, facts: Facts) -> Iterator[Problem]:
    if facts.kernel != "Linux":
        yield Problem(name, "system", f"It runs {facts.kernel}, and the daemons need Linux.", blocks=True)
    elif not facts.package_manager:
        yield Problem(name, "system", f"{facts.system} has neither apt nor dnf, so Roost adds no packages.")
    if facts.pool not in ("", plan.pool.name):
        message = f"It belongs to the pool {facts.pool}. Uninstall it from that pool first."
        yield Problem(name, "system", message, blocks=True)
    if facts.python is None:
        message = (
            f"Its Python is {facts.default_python}, and it offers no package of 3.10 or newer. "
            "Upgrade the system, or put a newer python3 in /usr/local/bin."
        )
        yield Problem(name, "python", message, blocks=True)
    elif facts.python.package:
        message = f"Its Python is {facts.default_python}, so {facts.python.package} is installed beside it."
        yield Problem(name, "python", message)


def _disk(plan: Plan, name: str, facts: Facts) -> Iterator[Problem]:
    state = plan.folders.state
    for folder, free in facts.free_disk.items():
        found = f"{folder} has {free >> 20} MB free"
        if free < _LEAST_DISK:
            advice = "Make room, or choose another under [folders]."
            yield Problem(name, "disk", f"{found}, and Roost needs {_LEAST_DISK >> 20}. {advice}", True)
        elif free < _LITTLE_DISK and folder == state:
            yield Problem(name, "disk", f"{found}, which is little for the scratch files of jobs.")
    if (mount := facts.mount_of(state)) and mount.kind in _NETWORK_FILE_SYSTEMS:
        message = (
            f"{state} is on {mount.kind}, where a queue is not safe. Set a local `state` under [folders]."
        )
        yield Problem(name, "disk", message, blocks=True)


def _clock(plan: Plan, name: str, everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    """Against the manager's, since the admin's own computer may be the one that is wrong."""
    reference = next((each for each in plan.having("manager") if each in everyone), next(iter(everyone)))
    skew = everyone[name].clock_skew - everyone[reference].clock_skew
    if abs(skew) >= _SKEW_TO_MENTION:
        message = (
            f"Its clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} that of {reference}. "
            "Set both by NTP, as with `timedatectl set-ntp true`."
        )
        yield Problem(name, "clock", message, blocks=skew <= -_SKEW_THAT_BREAKS)


def _names(name: str, everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    facts = everyone[name]
    if (own := facts.resolves.get(name)) and all(map(is_loopback, own)) and len(everyone) > 1:
        message = f"Its own name resolves to {own[0]} there, so the pool uses {facts.address} to reach it."
        yield Problem(name, "names", message)
    if is_loopback(facts.address) and len(everyone) > 1:
        message = f"The other hosts cannot reach it at {facts.address}. Give it an `address` in the plan."
        yield Problem(name, "names", message, blocks=True)
    unknown, wrong = [], []
    for other, found in facts.resolves.items():
        if other != name and other in everyone:
            if not found:
                unknown.append(other)
            elif not {everyone[other].address, *everyone[other].addresses} & set(found):
                wrong.append(f"{other} to {found[0]} rather than {everyone[other].address}")
    consequence = "The pool uses addresses, so run `roost install` again if one changes."
    if unknown:
        yield Problem(name, "names", f"It cannot resolve {_some(unknown)}. {consequence}")
    if wrong:
        yield Problem(name, "names", f"It resolves {_some(wrong)}. Correct its /etc/hosts, or the DNS.")


def _firewall(name: str, facts: Facts) -> Iterator[Problem]:
    if facts.firewall:
        opener = "Roost opens" if facts.firewall in ("ufw", "firewalld") else "you must open"
        yield Problem(name, "firewall", f"{facts.firewall} filters what comes in; {opener} the pool's ports.")


def _checkpoints(plan: Plan, name: str, facts: Facts) -> Iterator[Problem]:
    """Only a real dump and restore can tell that a CRIU works, and the startd makes those."""
    host, criu = plan.host(name), facts.criu
    if plan.pool.engine != BUILTIN or EXECUTE not in host.roles:
        return
    lost = "no standard-universe job runs there, and an evicted job keeps only what it saved itself"
    remedy = "Install CRIU 4.1 or newer, or give its path as `criu` in the plan."
    if criu is None:
        lacked = f"program {plan.criu(host)}" if plan.criu(host) else "criu"
        yield Problem(name, "checkpoints", f"It has no {lacked}, so {lost}. {remedy}")
    elif not criu.version:
        yield Problem(name, "checkpoints", f"{criu.path} does not answer as CRIU, so {lost}. {remedy}")
    elif int(criu.version.partition(".")[0]) < _GOOD_CRIU:
        message = (
            f"Its CRIU is {criu.version}, which may fail on a recent kernel. If it does, {lost}. {remedy}"
        )
        yield Problem(name, "checkpoints", message)
    domains = {plan.host(server).checkpoint_domain.lower() for server in plan.having(CHECKPOINT)}
    if host.checkpoint_domain and host.checkpoint_domain.lower() not in domains:
        message = (
            f"No checkpoint server has its domain, {host.checkpoint_domain}, so its images go elsewhere."
        )
        yield Problem(name, "checkpoints", message)


def _engine(plan: Plan, everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    """A pool moves as a whole, so what is in the way of a move also blocks the manager, and with it all."""
    if plan.pool.engine == BUILTIN:
        message = (
            "It runs HTCondor, and a pool cannot move back. "
            f'Keep engine = "{HTCONDOR}", or run `roost uninstall` first.'
        )
        yield from (Problem(n, "engine", message, True) for n, f in everyone.items() if f.engine == HTCONDOR)
        return
    moving = {name: facts for name, facts in everyone.items() if facts.engine == BUILTIN}
    obstacles = {name: _undrained(name, facts) for name, facts in moving.items() if facts.queued != 0}
    managers = [name for name in plan.having(MANAGER) if name in moving]
    for name in plan.having(SUBMIT) if managers else ():
        if name not in everyone:
            obstacles[name] = f"{name} is out of reach and may have jobs. Wake it, or `roost node remove` it."
    for name, obstacle in obstacles.items():
        message = f"The pool cannot move to HTCondor until its queues are empty: {obstacle}"
        yield Problem(managers[0] if managers else name, "engine", message, blocks=True)


def _undrained(name: str, facts: Facts) -> str:
    if facts.queued is None:
        return f"that of {name} cannot be read. `roost doctor` may say why."
    jobs = counted(facts.queued, "job")
    return f"{name} has {jobs}. `roost q --global` lists them; let them end, or `roost rm` them."


def _beyond_the_standby(plan: Plan) -> Iterator[Problem]:
    if not (plan.standby and plan.having(MANAGER)):
        return
    name, standby = plan.manager, plan.standby
    lost = []
    if plan.home.kind == "nfs" and plan.home_server == name:
        lost.append(
            f"It serves {plan.home.path} by NFS, and {standby} does not stand in for that: jobs and logins "
            "that use those files wait while it is down. Choose another `server` under [home]."
        )
    if plan.accounts.kind == "nis" and plan.accounts_server == name:
        lost.append(
            f"It is the NIS master, and {standby} does not stand in for that: its users cannot log in or "
            "start jobs while it is down, and other logins stall. "
            "Choose another `server` under [accounts], or local accounts."
        )
    if plan.having(SUBMIT) == [name]:
        lost.append(
            f"It has the only queue, and {standby} does not stand in for that: no job starts while it is "
            "down. Give another host the submit role too."
        )
    yield from (Problem(name, "standby", message) for message in lost)


def _twins(everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    first: dict[str, str] = {}
    for name, facts in everyone.items():
        if facts.address and (twin := first.setdefault(facts.address, name)) != name:
            message = f"It has the address of {twin}, {facts.address}. List a machine once, or set `address`."
            yield Problem(name, "names", message, blocks=True)


def _uids(everyone: Mapping[str, Facts]) -> Iterator[Problem]:
    """Each clash is listed at the first host that departs from the others. Nothing is ever renumbered."""
    uids: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    users: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, facts in everyone.items():
        for account in facts.accounts:
            if account.is_person and facts.account(account.name) == account:
                uids[account.name][account.uid].append(name)
                users[account.uid][account.name].append(name)
    for user, hosts_by_uid in uids.items():
        if len(hosts_by_uid) > 1:
            found = " and ".join(f"{uid} on {_some(hosts)}" for uid, hosts in hosts_by_uid.items())
            message = f"{user} has uid {found}. A job runs only where its owner has the uid it came with."
            yield Problem(list(hosts_by_uid.values())[1][0], "uids", message)
    for uid, hosts_by_user in users.items():
        if len(hosts_by_user) > 1:
            found = " and ".join(f"{user} on {_some(hosts)}" for user, hosts in hosts_by_user.items())
            message = f"uid {uid} is {found}. On a shared home, each owns the other's files."
            yield Problem(list(hosts_by_user.values())[1][0], "uids", message)


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if items[3:] else "")
