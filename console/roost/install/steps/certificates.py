"""The pool's authority on the manager, and a certificate for each host. No private key leaves its host."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from roost.install import places, services
from roost.install.changes import Call, Change, Folder, run
from roost.install.plan import BUILTIN
from roost.install.step import Site, Step

if TYPE_CHECKING:
    from roost.install.remote import Remote


class Certificates(Step):
    name = "certificates"
    engine = BUILTIN

    def packages(self, site: Site) -> list[str]:
        return ["openssl"]

    def waits_for(self, site: Site) -> str:
        return site.plan.manager

    def changes(self, site: Site) -> Iterator[Change]:
        plan, roles = site.plan, sorted(site.host.roles)
        shown = site.read.output(*places.certificates(plan, "show"))
        held: dict[str, Any] = json.loads(shown.out) if shown.ok else {}
        is_new_authority = site.name == plan.manager and not held.get("is_authority")
        if is_new_authority:
            make = run(*places.certificates(plan, "authority", plan.pool.name))
            yield Change("Make the pool's certificate authority", [Folder(places.SETTINGS, ours=True), make])

        def certify(everyone: Mapping[str, Remote]) -> None:
            host, manager = everyone[site.name], everyone[plan.manager]
            request = host.check(*places.certificates(plan, "request", plan.pool.service_account))
            signed = manager.check(*places.certificates(plan, "sign", site.name, *roles), input=request)
            manager.forget()
            host.check(
                *places.certificates(plan, "accept"), input=signed + manager.file(places.AUTHORITY).text
            )

        yield from site.ensure(
            f"Certify it as {site.name}: {', '.join(roles)}",
            then=[Call(certify), services.ROOST.reconfigure()],
            needed=is_new_authority or not _is_good(site, held),
        )


def _is_good(site: Site, held: Mapping[str, Any]) -> bool:
    """A manager that was reinstalled has another authority, or none yet."""
    manager = site.everyone[site.plan.manager]
    return (
        held.get("host") == site.name
        and not held["problem"]
        and set(held["roles"]) == set(site.host.roles)
        and manager.authority == site.facts.authority
        and manager.has_authority_key
        and site.read.output("stat", "-c", "%G", places.HOST_KEY).out.strip()
        == site.plan.pool.service_account
    )
