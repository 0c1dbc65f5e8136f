"""HTCondor's settings: two files in its config.d, which outrank what its package ships."""

from __future__ import annotations

import re
from collections.abc import Iterator

from roost.install import places
from roost.install.changes import Change, Folder, State, Write, script
from roost.install.facts import Problem
from roost.install.htcondor import dialect, host, trust
from roost.install.plan import CHECKPOINT, EXECUTE, HTCONDOR, MANAGER, SUBMIT
from roost.install.policies import PRESETS
from roost.install.step import Site, Step
from roost.install.steps.settings import DAEMONS, literal, section
from roostd.lang.classad import quote

_NOTICE = (
    "# `roost install` rewrites this file. Use `settings` in the plan, or a file here that sorts later.\n"
)
_ROOT = f"{_NOTICE}LOCAL_CONFIG_DIR = {host.SETTINGS_FOLDER}\n"
_MAKE_FOLDERS = 'account=$1; shift; install -d -m 755 -o "$account" -g "$(id -g "$account")" "$@"'
_TAKES_EFFECT = """
found=$("$1" ROOST_POOL_NAME) && [ "$found" = "$2" ] && exit
echo "HTCondor does not take up $3. Correct the plan's settings, or LOCAL_CONFIG_DIR in $4." >&2
exit 1
"""
_SENSES_OWNER = re.compile(r"\b(Keyboard|Console)Idle\b", re.I)


class HtcondorSettings(Step):
    name = "HTCondor settings"
    engine = HTCONDOR
    files = (host.ROOT_FILE, host.POOL_FILE, host.HOST_FILE)

    def problems(self, site: Site) -> Iterator[Problem]:
        if site.read.file(host.ROOT_FILE).exists and not site.read.file(host.POOL_FILE).exists:
            asked = site.read.output(host.release(site).tool("condor_config_val"), "CONDOR_HOST")
            if asked.ok and (manager := asked.out.strip()):
                message = (
                    f"It is in an HTCondor pool already, that of {manager}. To use that pool, open it as "
                    f"htcondor+ssh://HOST; to make a new one, take CONDOR_HOST out of {host.SETTINGS}."
                )
                yield site.problem("system", message, blocks=True)
        if CHECKPOINT in site.host.roles:
            yield site.problem(
                "checkpoints", "HTCondor has no checkpoint server, so that role starts nothing."
            )
        if site.host.owners:
            yield site.problem(
                "owners", "HTCondor gives `owners` no rights. Its policy still yields to them."
            )
        if _watches_keyboard(site) and host.release(site).is_there and not _has_kbdd(site):
            message = (
                "Its HTCondor has no condor_kbdd, so it senses an owner at a terminal or by their load, "
                "but not one who only uses a graphical desktop."
            )
            yield site.problem("owners", message)

    def changes(self, site: Site) -> Iterator[Change]:
        release, state = host.release(site), f"{site.plan.folders.state}/{host.STATE}"
        folders = [f"{state}/{name}" for name in host.STATE_FOLDERS]
        yield from site.ensure(
            f"Make HTCondor's folders in {state}",
            Folder(state, ours=True),
            then=[script(_MAKE_FOLDERS, host.ACCOUNT, *folders)],
            needed=not {*host.STATE_FOLDERS} <= {*site.read.file(state).names},
        )
        states: list[State] = [
            Write(host.HOST_FILE, host_settings(site)),
            Write(host.POOL_FILE, pool_settings(site)),
        ]
        if release.prefix != host.PACKAGED and not site.read.file(host.ROOT_FILE).exists:
            states.append(Write(host.ROOT_FILE, _ROOT))
        tool, name = release.tool("condor_config_val"), site.plan.pool.name
        yield from site.ensure(
            "Write HTCondor's settings",
            *states,
            then=[
                script(_TAKES_EFFECT, tool, name, host.POOL_FILE, host.ROOT_FILE),
                host.MASTER.reconfigure(),
            ],
            after_undo=[host.MASTER.reconfigure()],
            all_or_nothing=True,
        )


def pool_settings(site: Site) -> str:
    plan, pool = site.plan, site.plan.pool
    manager = site.address_of(plan.manager)
    general = {
        "ROOST_POOL_NAME": pool.name,
        "COLLECTOR_NAME": pool.name,
        "CONDOR_HOST": f"[{manager}]" if ":" in manager else manager,
        "COLLECTOR_PORT": str(plan.ports.collector),
        "COLLECTOR_HOST": "$(CONDOR_HOST):$(COLLECTOR_PORT)",
        "CONDOR_ADMIN": pool.admin_mail,
        "EMAIL_DOMAIN": pool.mail_domain or "$(FULL_HOSTNAME)",
        "DEFAULT_DOMAIN_NAME": pool.name,
        "UID_DOMAIN": pool.name,
        "TRUST_UID_DOMAIN": "true",
        "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
        "LOCAL_DIR": f"{plan.folders.state}/{host.STATE}",
        **{name.upper(): f"$(LOCAL_DIR)/{name}" for name in host.STATE_FOLDERS},
    }
    return (
        _NOTICE
        + section("The pool", general | _shared_home(site))
        + section("Who may do what", trust.pool_settings(site))
        + section("Where a Roost pool differs from HTCondor's defaults", dialect.DEFAULTS)
        + section(f"The owners' policy: {pool.policy}", dialect.translated(PRESETS[pool.policy]))
        + section("From the plan", dialect.translated(plan.settings))
    )


def host_settings(site: Site) -> str:
    own, release = site.host, host.release(site)
    daemons = ["MASTER", *(DAEMONS[role] for role in (MANAGER, SUBMIT, EXECUTE) if role in own.roles)]
    general = {
        "RELEASE_DIR": release.prefix,
        "LIBEXEC": release.libexec,
        "NETWORK_HOSTNAME": host.machine(site.plan, own.name),
        "NETWORK_INTERFACE": site.facts.address,
        "DAEMON_LIST": ", ".join([*daemons, *["KBDD"] * (_watches_keyboard(site) and _has_kbdd(site))]),
    }
    included = (
        f"{site.plan.folders.state}/{host.MOVED_FILE}",
        host.REVOKED_FILE,
        places.CHECK_FILE,
    )
    return (
        _NOTICE
        + section("This host", general | trust.host_settings(site))
        + section(f"Its owner's policy: {own.policy}", dialect.translated(PRESETS.get(own.policy, {})))
        + section("From the plan", dialect.translated(own.settings))
        + section("So that PREEMPT also holds for a job that is not suspended", dialect.LAST_WORD)
        + "\n"
        + "".join(f"include ifexist : {path}\n" for path in included)
    )


def _shared_home(site: Site) -> dict[str, str]:
    """To HTCondor, hosts of one domain share every folder. A job from any other must take its files along."""
    home, pool = site.plan.home, site.plan.pool
    if home.kind == "none":
        return {}
    inside = f"{home.path}/"
    outside = f'substr(strcat(Iwd, "/"), 0, size({quote(inside)})) =!= {quote(inside)}'
    return {
        "FILESYSTEM_DOMAIN": pool.filesystem_domain or pool.name,
        "JOB_TRANSFORM_NAMES": "$(JOB_TRANSFORM_NAMES) OutsideHome",
        "JOB_TRANSFORM_OutsideHome": literal(
            f'[ Requirements = ShouldTransferFiles =?= "IF_NEEDED" && {outside}; '
            'set_ShouldTransferFiles = "YES" ]'
        ),
    }


def _watches_keyboard(site: Site) -> bool:
    return EXECUTE in site.host.roles and any(map(_SENSES_OWNER.search, site.policy.values()))


def _has_kbdd(site: Site) -> bool:
    return site.read.output("test", "-x", f"{host.release(site).prefix}/sbin/condor_kbdd").ok
