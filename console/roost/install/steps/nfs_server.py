"""The host that keeps the shared home, and exports it to the pool's hosts and no others."""

from __future__ import annotations

from collections.abc import Iterator

from roost.install import services
from roost.install.changes import Change, Folder, Write, run, script
from roost.install.facts import Problem
from roost.install.step import Opening, Site, Step
from roost.install.steps import nfs

EXPORTS, ADMINS_EXPORTS = "/etc/exports.d/roost.exports", "/etc/exports"
OPTIONS = "/etc/nfs.conf.d/roost.conf"

_THREADS, _EXPORTED = "/proc/fs/nfsd/threads", "/var/lib/nfs/etab"
_NOTICE = "# `roost install` rewrites this file.\n"
_EXPORT = run("exportfs", "-ra")
# Debian's init script reports success when it has started nothing.
_SERVING = 'grep -qs "^[1-9]" "$1" || { echo "The kernel\'s NFS server did not start." >&2; exit 1; }'
# After an undoing, the server goes on only if the admin or an earlier install has use for it.
_IF_EXPORTS = """
if grep -qs '^[^#]*/' /etc/exports /etc/exports.d/*.exports; then left=some; else left=none; fi
[ "$left" = "$1" ] || exit 0
shift
exec "$@"
"""


class NfsServer(Step):
    name = "NFS server"
    files = (EXPORTS, ADMINS_EXPORTS, OPTIONS, nfs.FILE_SYSTEMS, _THREADS, _EXPORTED)

    def applies(self, site: Site) -> bool:
        plan = site.plan
        return plan.home.kind == "nfs" and site.name == plan.home_server and len(plan.hosts) > 1

    def packages(self, site: Site) -> list[str]:
        server = "nfs-utils" if site.facts.package_manager == "dnf" else "nfs-kernel-server"
        return [server, *(["tar", "diffutils"] if site.plan.home.if_occupied == "copy" else [])]

    def openings(self, site: Site) -> list[Opening]:
        """Clients speak version 4, which needs no rpcbind, mountd or lockd across the network."""
        return [Opening(site.plan.ports.nfs, "tcp", "NFS")]

    def problems(self, site: Site) -> Iterator[Problem]:
        path = site.plan.home.path
        if (mount := site.facts.mount_of(path)) and mount.kind in ("nfs", "nfs4"):
            message = f'It mounts {path} from {mount.source} itself. Write kind = "existing" under [home].'
            yield site.problem("home", message, blocks=True)
            return
        yield from nfs.path_problems(site)
        yield from nfs.kernel_problems(site, "nfsd")
        if _lists(site, ADMINS_EXPORTS):
            message = (
                f"{ADMINS_EXPORTS} exports {path} too, and Roost leaves that line alone. "
                "Remove it, unless it names only hosts outside the pool."
            )
            yield site.problem("home", message)
        for name in site.plan.names:
            if not site.address_of(name):
                message = f"NFS will refuse {name}, whose address is unknown. Install again when it is up."
                yield site.problem("names", message)

    def changes(self, site: Site) -> Iterator[Change]:
        facts, path, port = site.facts, site.plan.home.path, site.plan.ports.nfs
        is_serving = site.read.file(_THREADS).text.strip() not in ("", "0")
        yield from site.ensure(
            f"Export {path} to the pool's hosts, with root_squash",
            Folder(path),
            Write(EXPORTS, exports(site)),
            then=[_EXPORT],
            needed=bool(site.peers) and not _lists(site, _EXPORTED),
            after_undo=[_EXPORT],
        )

        service = "nfs-server" if facts.systemd or facts.package_manager == "dnf" else "nfs-kernel-server"
        restart = services.restart(facts, service)
        prepare = [] if facts.systemd else services.start(facts, "rpcbind")
        stop = [*services.stop(facts, service), *services.disable(facts, service)]
        yield from site.ensure(
            f"Serve NFS on port {port}, now and at boot",
            Write(OPTIONS, f"{_NOTICE}[nfsd]\nport={port}\ntcp=y\nvers4=y\n"),
            then=[*prepare, *services.enable(facts, service), *restart, script(_SERVING, _THREADS)],
            needed=not is_serving,
            after_undo=[
                *(script(_IF_EXPORTS, "some", *each.argv) for each in restart),
                *(script(_IF_EXPORTS, "none", *each.argv) for each in stop),
            ],
        )


def exports(site: Site) -> str:
    """A line to a host, for a readable diff. With no hosts there is no line: it would mean everyone."""
    path, options = site.plan.home.path, "rw,sync,root_squash,no_subtree_check"
    if (mount := site.facts.mount_of(path)) and mount.path == path:
        options += ",mountpoint"  # if that disk is missing, clients must not write to the folder beneath it
    return _NOTICE + "".join(f"{nfs.escaped(path)} {peer}({options})\n" for peer in site.peers)


def _lists(site: Site, table: str) -> bool:
    return any(row[0] == site.plan.home.path for row in nfs.rows(site.read.file(table).text))
