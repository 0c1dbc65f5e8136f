"""Roost's daemons, now and at every boot: by a systemd unit, or else by an init script."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from roost.install import places, services
from roost.install.changes import Change, Write, script
from roost.install.facts import Problem
from roost.install.plan import BUILTIN, CHECKPOINT, EXECUTE, SUBMIT
from roost.install.step import Opening, Site, Step
from roost.install.steps import listening
from roost.install.steps.software import release_folder

SERVICE = "roost"
UNIT_FILE = f"/etc/systemd/system/{SERVICE}.service"
INIT_SCRIPT = f"/etc/init.d/{SERVICE}"

_UNIT = """\
# Written by `roost install`, for {purpose}.
[Unit]
Description=Roost batch pool
Wants=network-online.target
After=network-online.target nss-user-lookup.target remote-fs.target time-sync.target

[Service]
ExecStart=/usr/bin/env {command} --foreground
ExecReload=/bin/kill -HUP $MAINPID
Restart=on-failure
RestartSec=5
WatchdogSec=600
WatchdogSignal=SIGKILL
# Only the master is asked to stop, so that it can let jobs vacate.
KillMode=mixed
TimeoutStopSec=120
# A job that runs out of memory must not take the daemons with it.
OOMPolicy=continue
Delegate=yes
TasksMax=infinity
{priority}
[Install]
WantedBy=multi-user.target
"""
_BELOW_THE_OWNER = """\
# Niceness counts only within a cgroup. In system.slice, jobs would get as much of a core as its owner does.
Slice=-.slice
CPUWeight=10
IOWeight=10
"""

_SCRIPT = """\
#!/bin/sh
# Written by `roost install`, for {purpose}.
# chkconfig: 2345 95 05
### BEGIN INIT INFO
# Provides:          roost
# Required-Start:    $network $remote_fs
# Required-Stop:     $network $remote_fs
# Should-Start:      $time ypbind
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: Roost batch pool
### END INIT INFO

running() {{ pid=$(cat {pid_file} 2>/dev/null) && grep -qs roostd "/proc/$pid/cmdline"; }}

case $1 in
start)
    cd /
    problem=$({command} 2>&1 </dev/null)
    [ -z "$problem" ] || {{ printf '%s\\n' "$problem" >&2; exit 1; }} ;;
stop)
    running || exit 0
    kill "$pid"
    while grep -qs roostd "/proc/$pid/cmdline"; do sleep 0.05; done ;;
restart | force-reload) "$0" stop && "$0" start ;;
reload) running && kill -HUP "$pid" ;;
status) if running; then echo "Roost is running."; else echo "Roost is stopped."; exit 3; fi ;;
*) echo "Usage: $0 start|stop|restart|reload|status" >&2; exit 2 ;;
esac
"""

_AWAIT_MASTER = """
if [ -S "$1/run/master.sock" ] && grep -qs roostd "/proc/$(cat "$1/run/master.pid")/cmdline"; then exit; fi
journalctl --unit roost --lines 8 --output cat --no-pager >&2
exit 1
"""


class Daemons(Step):
    name = "daemons"
    engine = BUILTIN
    files = (UNIT_FILE, INIT_SCRIPT, *listening.SOCKETS)

    def openings(self, site: Site) -> Iterator[Opening]:
        if site.name in site.plan.managers:
            yield Opening(site.plan.ports.collector, "tcp", "the collector", for_friends=True)
        if SUBMIT in site.host.roles:
            yield Opening(site.plan.ports.schedd, "tcp", "the schedd", for_friends=True)
        if CHECKPOINT in site.host.roles:
            yield Opening(site.plan.ports.checkpoint, "tcp", "the checkpoint server")

    def problems(self, site: Site) -> Iterator[Problem]:
        yield from listening.boot_problems(site, INIT_SCRIPT)
        if not site.runs(services.ROOST):
            yield from listening.port_problems(site, self.openings(site))

    def waits_for(self, site: Site) -> str:
        return site.plan.manager

    def changes(self, site: Site) -> Iterator[Change]:
        facts, starter = site.facts, _starter(site)
        start = [*services.enable(facts, SERVICE), *services.restart(facts, SERVICE)]
        if facts.systemd:
            start.append(script(_AWAIT_MASTER, site.plan.folders.state, patience=60))
        is_new = not site.read.file(starter.path).exists
        yield from site.ensure(
            "Start the daemons afresh, and at every boot",
            starter,
            then=[*services.reread_units(facts), *start],
            needed=not site.runs(services.ROOST),
            undo=[*services.stop(facts, SERVICE), *(services.disable(facts, SERVICE) if is_new else [])],
            after_undo=[*services.reread_units(facts), services.resume(facts, SERVICE, starter.path)],
        )


def _starter(site: Site) -> Write:
    """It names all that the daemons take up only as they start, so a change of any restarts them."""
    plan = site.plan
    command = [f"{release_folder(site)}/bin/python", "-I", "-m", "roostd", "master"]
    command += [places.SETTINGS, plan.folders.state]
    purpose = (
        f"{site.name} as {plan.pool.service_account}, ports {plan.ports.collector} and {plan.ports.schedd}"
    )
    if CHECKPOINT in site.host.roles:
        purpose += f", and {plan.ports.checkpoint} for checkpoints"
    if site.facts.systemd:
        priority = _BELOW_THE_OWNER if EXECUTE in site.host.roles else ""
        unit = _UNIT.format(purpose=purpose, command=services.unit_command(command), priority=priority)
        return Write(UNIT_FILE, unit)
    text = _SCRIPT.format(purpose=purpose, command=shlex.join(command), pid_file=places.PID_FILE)
    return Write(INIT_SCRIPT, text, 0o755)
