"""Who may do what in an HTCondor pool.

A person is who the file system says, on the host where they are logged in. A host is who its token says.
Whoever can check a token can also make one, so the pool's key stays on the manager. Each other host checks
orders with a key that is derived for it alone, and the manager introduces their daemons to each other.
"""

from __future__ import annotations

from collections.abc import Iterable

from roost.install.changes import Run, script
from roost.install.htcondor import host
from roost.install.plan import EXECUTE, SUBMIT, Plan
from roost.install.step import Site

_REVOKE = """
rule="(sub =?= \\"$2\\" && iat <= $(date +%s))"
echo "SEC_TOKEN_REVOCATION_EXPR = \\$(SEC_TOKEN_REVOCATION_EXPR) || $rule" >>"$1"
"""


def identity(plan: Plan, name: str) -> str:
    """In a domain of its own, so that no host is taken for a user."""
    return f"{name}@hosts.{plan.pool.name}"


def pool_settings(site: Site) -> dict[str, str]:
    plan = site.plan

    def hosts(names: Iterable[str], *others: str) -> str:
        return ", ".join([*others, *(identity(plan, name) for name in names)])

    daemons, users = f"{host.ACCOUNT}@$(UID_DOMAIN)", "*@$(UID_DOMAIN)"
    addresses = [f"*/{address}" for address in (site.facts.address, *site.peers)]
    return {
        "ETC": host.SECRETS,
        "TRUST_DOMAIN": plan.pool.name,
        "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS, IDTOKENS",
        **{f"SEC_DEFAULT_{what}": "REQUIRED" for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")},
        # People have no token, and may look at the pool from any of its hosts.
        **{f"SEC_READ_{what}": "OPTIONAL" for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")},
        **{f"SEC_CLIENT_{what}": "OPTIONAL" for what in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")},
        "SEC_TOKEN_REVOCATION_EXPR": "false",
        "ALLOW_READ": ", ".join([users, *sorted(addresses)]),
        "ALLOW_WRITE": users,
        "ALLOW_DAEMON": hosts(plan.names, daemons),
        "ALLOW_ADVERTISE_STARTD": hosts(plan.having(EXECUTE), daemons),
        "ALLOW_ADVERTISE_SCHEDD": hosts(plan.having(SUBMIT), daemons),
        "ALLOW_NEGOTIATOR": hosts([plan.manager], daemons),
        "ALLOW_ADMINISTRATOR": hosts(steering(plan), daemons, "root@$(UID_DOMAIN)"),
    }


def host_settings(site: Site) -> dict[str, str]:
    if not (admin := administrator(site)):
        return {}
    return {
        "ALLOW_ADMINISTRATOR": f"$(ALLOW_ADMINISTRATOR), {admin}@$(UID_DOMAIN)",
        "QUEUE_SUPER_USERS": f"$(QUEUE_SUPER_USERS), {admin}",
        # Not in the home, which other hosts may share.
        "ROOST_OWN_TOKENS": f'ifThenElse("$(USERNAME)" =?= "{admin}", "{host.ADMIN_TOKENS}", "")',
        "SEC_TOKEN_DIRECTORY": "$STRING(ROOST_OWN_TOKENS)",
    }


def steering(plan: Plan) -> list[str]:
    """The hosts from which orders may be given to all others."""
    return list(dict.fromkeys([plan.manager, plan.entrance]))


def administrator(site: Site) -> str:
    """The account that installed the pool runs it too, as in a built-in one. Empty if that is root."""
    return site.facts.login if site.name in steering(site.plan) and site.facts.login != "root" else ""


def revoke(plan: Plan, name: str) -> Run:
    """On the manager. A host that takes the same name later gets a token that this does not touch."""
    return script(_REVOKE, host.REVOKED_FILE, identity(plan, name))
