"""Mounts the shared home, now and at every boot, however late its server is."""

from __future__ import annotations

from collections.abc import Iterator

from roost.install import services
from roost.install.changes import Action, Block, Call, Change, Folder, Run, Write, run, script
from roost.install.facts import Mount, Problem
from roost.install.on_host.blocks import block_of, with_block
from roost.install.step import Site, Step
from roost.install.steps import local_homes, nfs

SERVICE = "roost-home"
UNIT_FILE, FSTAB, MOUNTS = f"/etc/systemd/system/{SERVICE}.service", "/etc/fstab", "/proc/self/mounts"

# Not a line of fstab: systemd takes one mount to a path, and /home is often a partition already.
_UNIT = """\
# Written by `roost install`. The boot does not wait for the server, and the mount is tried until it works.
[Unit]
Description=Roost's shared home
Wants=network-online.target nfs-client.target
After=network-online.target nfs-client.target local-fs.target
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/env {command}
RemainAfterExit=yes
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
"""
# Neither command looks into the folder, so a server that has gone cannot hang them.
# Whoever has files open there, as the admin's own login may, keeps them until done.
_UNMOUNT = """
if findmnt --nocanonicalize --types nfs4 --mountpoint "$1"; then
    umount --lazy --no-canonicalize --internal-only "$1"
fi
"""
_USUAL_PORT = 2049
_SECONDS = 300


class NfsClient(Step):
    name = "NFS client"
    files = (UNIT_FILE, FSTAB, MOUNTS, nfs.FILE_SYSTEMS)

    def applies(self, site: Site) -> bool:
        return site.plan.home.kind == "nfs" and site.name != site.plan.home_server

    def packages(self, site: Site) -> list[str]:
        client = "nfs-utils" if site.facts.package_manager == "dnf" else "nfs-common"
        return [client, *(["tar"] if site.plan.home.if_occupied == "copy" else [])]

    def problems(self, site: Site) -> Iterator[Problem]:
        path, mounted = site.plan.home.path, _mounted(site)
        if source := _admins_source(site, mounted):
            message = (
                f'It mounts {path} from {source} already. To keep that, write kind = "existing" '
                f"under [home]; else unmount it and take it out of {FSTAB}."
            )
            yield site.problem("home", message, blocks=True)
        elif not mounted:
            yield from nfs.path_problems(site)
            yield from nfs.kernel_problems(site, "nfs")
            if not _is_set_up(site):
                yield from local_homes.problems(site)

    def waits_for(self, site: Site) -> str:
        return site.plan.home_server

    def changes(self, site: Site) -> Iterator[Change]:
        facts, path, mounted = site.facts, site.plan.home.path, _mounted(site)
        summary = f"Mount {path} from {site.plan.home_server}"
        if facts.selinux and "--> off" in site.read.output("getsebool", "use_nfs_home_dirs").out:
            yield Change("Let SELinux allow homes on NFS", [_allow_homes("on")], undo=[_allow_homes("off")])
        if not mounted and not _is_set_up(site):
            yield from local_homes.changes(site)
        if not (mounted and _is_as_planned(site, mounted)) or summary in facts.unfinished:
            yield _mount(site, summary, mounted)
        yield from _at_boot(site)


def _mount(site: Site, summary: str, mounted: Mount | None) -> Change:
    facts, path = site.facts, site.plan.home.path
    unmount = script(_UNMOUNT, path)
    do: list[Action] = [unmount] if mounted else [Folder(path)]
    if facts.systemd and _is_set_up(site):
        do[:0] = services.stop(facts, SERVICE)  # it may be trying too
    do.append(run(*_mount_command(site), timeout=_SECONDS))
    if local_homes.holds_login(site):
        do.append(Call(lambda everyone: local_homes.try_login(site, everyone)))
    return Change(summary, do, undo=[unmount], all_or_nothing=True)


def _at_boot(site: Site) -> Iterator[Change]:
    facts, path = site.facts, site.plan.home.path
    summary = f"Mount {path} at boot, however late its server is"
    if not facts.systemd:
        # `bg` goes on trying in the background; `retry` is in minutes, and this is a year.
        line = f"{nfs.escaped(_source(site))} {nfs.escaped(path)} nfs {_options(site)},bg,retry=525600 0 0"
        yield from site.ensure(summary, Block(FSTAB, line))
        return
    is_new = not site.read.file(UNIT_FILE).exists
    yield from site.ensure(
        summary,
        Write(UNIT_FILE, _UNIT.format(command=services.unit_command(_mount_command(site)))),
        then=[*services.reread_units(facts), *services.enable(facts, SERVICE)],
        undo=[*services.stop(facts, SERVICE), *(services.disable(facts, SERVICE) if is_new else [])],
        after_undo=services.reread_units(facts),
    )


def _source(site: Site) -> str:
    """By address, since a name may not resolve at boot, or at all."""
    address = site.address_of(site.plan.home_server)
    return (f"[{address}]" if ":" in address else address) + f":{site.plan.home.path}"


def _options(site: Site) -> str:
    """`hard` makes a write wait for a server that is down, where `soft` would lose it."""
    return f"vers=4,port={site.plan.ports.nfs},hard,nosuid,nodev"


def _mount_command(site: Site) -> list[str]:
    return ["mount", "-t", "nfs", "-o", f"{_options(site)},retry=0", _source(site), site.plan.home.path]


def _allow_homes(state: str) -> Run:
    return run("setsebool", "-P", "use_nfs_home_dirs", state, timeout=_SECONDS)


def _nfs_mount(site: Site, table: str) -> Mount | None:
    mounts = (Mount(row[1], row[0], *row[2:4]) for row in nfs.rows(table) if row[3:] and row[0][0] != "#")
    return next((m for m in mounts if m.path == site.plan.home.path and m.kind in ("nfs", "nfs4")), None)


def _mounted(site: Site) -> Mount | None:
    """Not from the facts, which are older than an attempt that is being retried."""
    return _nfs_mount(site, site.read.file(MOUNTS).text)


def _is_as_planned(site: Site, mount: Mount) -> bool:
    options = dict(option.partition("=")[::2] for option in mount.options.split(","))
    port = int(options.get("port", 0)) or _USUAL_PORT
    return (mount.source, port) == (_source(site), site.plan.ports.nfs)


def _is_set_up(site: Site) -> bool:
    """Roost has mounted this path before, so what lies beneath it has been dealt with."""
    in_unit = f" {services.unit_command([site.plan.home.path])}\n" in site.read.file(UNIT_FILE).text
    return in_unit or bool(_nfs_mount(site, block_of(site.read.file(FSTAB).text)))


def _admins_source(site: Site, mounted: Mount | None) -> str:
    if listed := _nfs_mount(site, with_block(site.read.file(FSTAB).text, "")):
        return listed.source
    return mounted.source if mounted and not _is_as_planned(site, mounted) and not _is_set_up(site) else ""
