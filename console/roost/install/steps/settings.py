"""The pool's settings, the same on every host, and each host's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from roost.install import places, saved, services
from roost.install.changes import Change, Folder, Link, State, Write
from roost.install.facts import Mount, Problem
from roost.install.plan import BUILTIN, CHECKPOINT, EXECUTE, MANAGER, STANDBY, SUBMIT
from roost.install.plan_file import plan_text
from roost.install.policies import PRESETS
from roost.install.step import Site, Step

DAEMONS = {
    **dict.fromkeys((MANAGER, STANDBY), "COLLECTOR, NEGOTIATOR"),
    SUBMIT: "SCHEDD",
    EXECUTE: "STARTD",
    CHECKPOINT: "CKPT_SERVER",
}
_NOTICE = "# `roost install` rewrites this file. Use `roost config set`, or `settings` in the plan.\n"


class Settings(Step):
    name = "settings"
    files = (places.SETTINGS, places.GLOBAL_FILE, places.LOCAL_FILE, places.STATE_LINK, saved.ON_MANAGER)

    def problems(self, site: Site) -> Iterator[Problem]:
        state, wanted = site.read.file(places.STATE_LINK), site.plan.folders.state
        if state.link not in ("", wanted) and state.exists:
            message = (
                f"Its queue and history are in {state.link}, and the plan says {wanted}. "
                "Stop its daemons and move that folder, or change `state` under [folders] back."
            )
            yield site.problem("disk", message, blocks=True)

    def changes(self, site: Site) -> Iterator[Change]:
        plan = site.plan
        states: list[State] = [Folder(places.SETTINGS, ours=True), Folder(plan.folders.state, ours=True)]
        link = Link(places.STATE_LINK, plan.folders.state)
        if plan.pool.engine == BUILTIN:
            states.append(Write(places.LOCAL_FILE, local_settings(site)))
            states.append(Write(places.GLOBAL_FILE, global_settings(site)))
            reread = [services.ROOST.reconfigure()]
            yield from site.ensure("Write the settings", *states, link, then=reread, after_undo=reread)
        else:
            yield from site.ensure("Make Roost's folders", *states, link)
        if site.name == plan.manager:
            portable = replace(plan, folders=replace(plan.folders, wheels=""))
            yield from site.ensure("Keep a copy of the plan", Write(saved.ON_MANAGER, plan_text(portable)))


def global_settings(site: Site) -> str:
    plan, pool = site.plan, site.plan.pool
    shared = plan.home.kind != "none"
    admins = [
        f"{user}/{host}"
        for host in (*plan.managers, plan.entrance)
        for user in ("root", site.everyone[host].login if host in site.everyone else plan.ssh.user or "root")
    ]
    ways_to_managers = [way for name in plan.managers for way in (site.address_of(name), name) if way]
    general = {
        "POOL_NAME": pool.name,
        "CONDOR_HOST": ", ".join(dict.fromkeys(ways_to_managers)),
        "HAD_LIST": ", ".join(plan.managers) if plan.standby else "",
        "COLLECTOR_PORT": str(plan.ports.collector),
        "SCHEDD_PORT": str(plan.ports.schedd),
        "CKPT_SERVER_PORT": str(plan.ports.checkpoint),
        "CRIU": literal(pool.criu),
        "SERVICE_ACCOUNT": pool.service_account,
        "APPROVED_HOSTS": ", ".join(plan.names),
        "ALLOW_ADMINISTRATOR": ", ".join(dict.fromkeys(admins)),
        "RUNBENCHMARKS": "time() - LastBenchmark > 4 * 3600",
        "CONDOR_ADMIN": pool.admin_mail,
        "EMAIL_DOMAIN": pool.mail_domain,
        "FILESYSTEM_DOMAIN": (pool.filesystem_domain or pool.name) if shared else "",
        "SHARED_FOLDERS": literal(plan.home.path) if shared else "",
    }
    return (
        _NOTICE
        + section("The pool", {name: value for name, value in general.items() if value})
        + section(f"The owners' policy: {pool.policy}", PRESETS[pool.policy])
        + section("From the plan", plan.settings)
        + f"\nLOCAL_CONFIG_FILE = {places.LOCAL_FILE}\n"
    )


def local_settings(site: Site) -> str:
    host = site.host
    own = {
        "FULL_HOSTNAME": host.name,
        "DAEMON_LIST": ", ".join(daemons for role, daemons in DAEMONS.items() if role in host.roles),
    }
    if mount := _shared_mount(site):
        own["SHARED_MOUNTS"] = literal(mount.path)
        if mount.kind != "autofs":  # which only stands in for the real one
            own["SHARED_MOUNT_TYPE"] = mount.kind
    if host.criu:
        own["CRIU"] = literal(host.criu)
    if host.checkpoint_domain:
        own["CKPT_SERVER_DOMAIN"] = host.checkpoint_domain
    if host.owners:
        own["ALLOW_OWNER"] = ", ".join(["$(ALLOW_OWNER)", *(f"{user}/{host.name}" for user in host.owners)])
    return (
        _NOTICE
        + section("This host", own)
        + section(f"Its owner's policy: {host.policy}", PRESETS.get(host.policy, {}))
        + section("From the plan", host.settings)
        + f"\ninclude ifexist : {places.CHECK_FILE}\n"
    )


def _shared_mount(site: Site) -> Mount | None:
    home, server = site.plan.home, site.plan.home_server
    if home.kind == "nfs":
        return None if site.name == server else Mount(home.path, server, "nfs4")
    mount = site.facts.mount_of(home.path)
    return mount if home.kind == "existing" and mount and mount.path != "/" else None


def section(title: str, settings: Mapping[str, str]) -> str:
    lines = "".join(f"{name} = {value}".rstrip() + "\n" for name, value in settings.items())
    return f"\n# {title}\n{lines}" if lines else ""


def literal(text: str) -> str:
    """As a value that names no macro, and does not run on into the next line."""
    return text.replace("$", "$(DOLLAR)") + ("/" if text.endswith("\\") else "")
