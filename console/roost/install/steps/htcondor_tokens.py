"""The pool's key on the manager, and for each host its own key and its tokens. `htcondor.trust` says why."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from roost.install.changes import Call, Change, Folder, run, script
from roost.install.htcondor import host, trust
from roost.install.plan import HTCONDOR
from roost.install.step import Site, Step

if TYPE_CHECKING:
    from roost.install.remote import Remote

# No secret goes through a `Write`, which would show it in the review and keep it in the record.
_MAKE_POOL_KEY = 'umask 077; [ -s "$1" ] || { head -c 48 /dev/urandom | base64 -w0 >"$1~"; mv "$1~" "$1"; }'
_KEEP = 'umask 077; cat >"$1~"; mv "$1~" "$1"'
_DERIVE = """
pool_key=$1 steering=$2; shift 2
derive() { { echo "$1 $steering"; cat "$pool_key"; } | sha256sum | head -c 64; }
"""
_HOST_KEY = f'{_DERIVE}derive "$1"'
_TOKENS = f"""{_DERIVE}
create=$1 identity=$2 in_command=$3; shift 3
"$create" -identity "$identity" -key POOL
umask 077; keys=$(mktemp -d); trap 'rm -rf "$keys"' EXIT
for key; do
    derive "$key" >"$keys/$key"
    _CONDOR_SEC_PASSWORD_DIRECTORY=$keys "$create" -identity "$in_command" -key "$key"
done
"""
_HAND_OVER = 'install -d -m 755 "$3"; install -m 600 -o "$1" -T "$2" "$3/roost"'
_IS_HANDED_OVER = '[ "$(stat -c %U "$3/roost")" = "$1" ] && cmp "$2" "$3/roost"'
_SECONDS = 600


class HtcondorTokens(Step):
    name = "tokens"
    engine = HTCONDOR

    def waits_for(self, site: Site) -> str:
        return site.plan.manager

    def changes(self, site: Site) -> Iterator[Change]:
        plan, identity = site.plan, trust.identity(site.plan, site.name)
        folders = [Folder(host.SECRETS, ours=True), Folder(host.KEYS, 0o700), Folder(host.TOKENS, 0o700)]
        if site.name == plan.manager and not site.facts.signing_key:
            yield Change("Make the key that signs tokens", [*folders, script(_MAKE_POOL_KEY, host.POOL_KEY)])

        def issue(everyone: Mapping[str, Remote]) -> None:
            _issue(site, everyone[site.name], everyone[plan.manager])

        heading = _heading(site, site.everyone[plan.manager].signing_key)
        is_stale = site.read.output("head", "-n", "1", host.TOKEN).out.strip() != heading
        yield from site.ensure(
            f"Give it its tokens, as {identity}",
            *folders,
            then=[Call(issue), host.MASTER.reconfigure()],
            needed=is_stale,
        )
        if admin := trust.administrator(site):
            handing = (admin, host.TOKEN, host.ADMIN_TOKENS)
            yield from site.ensure(
                f"Let {admin} steer the other hosts' daemons",
                then=[script(_HAND_OVER, *handing)],
                needed=is_stale or not site.read.output(*script(_IS_HANDED_OVER, *handing).argv).ok,
                undo=[run("rm", "-rf", host.ADMIN_TOKENS)],
            )


def _issue(site: Site, here: Remote, manager: Remote) -> None:
    plan = site.plan
    # Hosts' keys change with those who steer, so one that no longer does is left with nothing.
    basis = (host.POOL_KEY, " ".join(trust.steering(plan)))
    if site.name != plan.manager:
        key = manager.check(*script(_HOST_KEY, *basis, _key(site.name)).argv)
        here.check(*script(_KEEP, f"{host.KEYS}/{_key(site.name)}").argv, input=key)
    release = host.release(Site(plan, plan.host(plan.manager), manager, site.everyone))
    identities = (trust.identity(plan, site.name), f"{host.ACCOUNT}@{plan.pool.name}")
    mint = script(_TOKENS, *basis, release.tool("condor_token_create"), *identities, *_keys_steered(site))
    heading = _heading(site, manager.check("sha256sum", host.POOL_KEY).split()[0])
    tokens = manager.check(*mint.argv, timeout=_SECONDS)
    here.check(*script(_KEEP, host.TOKEN).argv, input=f"{heading}\n{tokens}")


def _key(name: str) -> str:
    return f"host-{name}"


def _keys_steered(site: Site) -> list[str]:
    plan = site.plan
    return [_key(name) for name in plan.names if name != plan.manager] * (site.name in trust.steering(plan))


def _heading(site: Site, pool_key: str) -> str:
    """Tells, without a secret being read, whether the tokens beneath it are still the right ones."""
    basis = " ".join([pool_key, *trust.steering(site.plan), *_keys_steered(site)])
    return f"# {trust.identity(site.plan, site.name)} {hashlib.sha256(basis.encode()).hexdigest()}"
