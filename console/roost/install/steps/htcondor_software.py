"""HTCondor's programs: the distribution's package, or a release that is on the host already."""

from __future__ import annotations

from collections.abc import Iterator

from roost.install.changes import Change, Folder, script
from roost.install.facts import Problem
from roost.install.htcondor import host
from roost.install.plan import HTCONDOR
from roost.install.step import Site, Step
from roost.install.steps.service_account import add_account

# A host that has never fetched its lists may yet be offered it.
_APT_OFFERS = '[ -z "$(apt-get indextargets)" ] || apt-cache policy "$1" | grep -q "Candidate: [0-9]"'
_DNF_REFUSES = 'dnf -q info "$1" 2>&1 | grep -qi "no matching packages"'
_RUNS = 'CONDOR_CONFIG=/dev/null exec runuser -u nobody -- "$1"'
_LINK = """
for tool in "$1"/bin/condor_* "$1"/sbin/condor_*; do
    link=$2/${tool##*/}
    if [ -L "$link" ] || [ ! -e "$link" ]; then ln -sfn "$tool" "$link"; fi
done
"""
_UNLINK = """
for link in "$2"/condor_*; do
    case $(readlink "$link") in "$1"/*) rm "$link" ;; esac
done
"""
_ON_PATH = (host.PACKAGED, "/usr/local")


class HtcondorSoftware(Step):
    name = "HTCondor"
    engine = HTCONDOR

    def packages(self, site: Site) -> list[str]:
        return [] if host.release(site).is_there or site.plan.pool.prefix else [host.PACKAGE]

    def problems(self, site: Site) -> Iterator[Problem]:
        release = host.release(site)
        if release.is_there:
            tried = site.read.output(*script(_RUNS, release.tool("condor_version")).argv)
            if not tried.ok:
                message = f"Its users cannot run the HTCondor in {release.prefix}: {tried.err.strip()}"
                yield site.problem("system", message, blocks=True)
        elif site.plan.pool.prefix:
            message = (
                f"It has no {release.prefix}/sbin/condor_master. Unpack HTCondor there, "
                "or leave out `prefix` under [pool] to use the system's package."
            )
            yield site.problem("system", message, blocks=True)
        elif not _is_offered(site):
            message = (
                f"{site.facts.system} offers no package `{host.PACKAGE}`. Add HTCondor's repository, "
                "or unpack HTCondor on every host and name that folder as `prefix` under [pool]."
            )
            yield site.problem("system", message, blocks=True)

    def changes(self, site: Site) -> Iterator[Change]:
        release, commands = host.release(site), site.plan.folders.commands
        if release.prefix == host.PACKAGED:  # the package adds the account
            return
        if site.facts.account(host.ACCOUNT) is None:
            yield add_account(site, host.ACCOUNT, None, f"Add the account {host.ACCOUNT}, for its daemons")
        if release.prefix not in _ON_PATH:
            linked = site.read.output("readlink", f"{commands}/condor_q").out.strip()
            yield from site.ensure(
                f"Put the tools of {release.prefix} on every user's PATH",
                Folder(commands),
                then=[script(_LINK, release.prefix, commands)],
                needed=linked != release.tool("condor_q"),
                undo=[script(_UNLINK, release.prefix, commands)],
            )


def _is_offered(site: Site) -> bool:
    if site.facts.package_manager == "dnf":
        return not site.read.output(*script(_DNF_REFUSES, host.PACKAGE).argv).ok
    return (
        site.facts.package_manager == "apt" and site.read.output(*script(_APT_OFFERS, host.PACKAGE).argv).ok
    )
