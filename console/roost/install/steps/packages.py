"""The system packages that the other steps need. They stay when Roost goes, as others may use them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from roost.install.changes import Change, run, script
from roost.install.step import Site, Step

# One source that cannot be reached need not stop us; a package that cannot be had will.
_APT = """
apt="apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold"
$apt update || :
$apt install -y --no-install-recommends --no-remove "$@"
"""
_SECONDS = 1800


class Packages(Step):
    name = "packages"

    def __init__(self, others: Sequence[Step]) -> None:
        self._others = others

    def applies(self, site: Site) -> bool:
        return bool(site.facts.package_manager)

    def changes(self, site: Site) -> Iterator[Change]:
        wanted = sorted({name for step in self._others if step.applies(site) for name in step.packages(site)})
        if missing := [name for name in wanted if name not in _installed(site, wanted)]:
            if site.facts.package_manager == "apt":
                install = script(_APT, *missing, timeout=_SECONDS)
            else:
                install = run("dnf", "-q", "-y", "install", *missing, timeout=_SECONDS)
            yield Change(f"Install {', '.join(missing)} with {site.facts.package_manager}", [install])


def _installed(site: Site, names: Sequence[str]) -> set[str]:
    if site.facts.package_manager == "apt":
        listing = site.read.output("dpkg-query", "-W", "-f", r"${db:Status-Status} ${Package}\n", *names)
    else:
        listing = site.read.output("rpm", "-q", "--queryformat", r"installed %{NAME}\n", *names)
    return {line.split()[1] for line in listing.out.splitlines() if line.startswith("installed ")}
