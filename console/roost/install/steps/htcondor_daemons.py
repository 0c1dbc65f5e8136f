"""HTCondor's daemons, now and at every boot, as the service `condor`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from roost.install import services
from roost.install.changes import Change, Write, script
from roost.install.facts import Problem
from roost.install.htcondor import host
from roost.install.plan import HTCONDOR
from roost.install.step import Opening, Site, Step
from roost.install.steps import listening

UNIT_FILE = f"/etc/systemd/system/{host.SERVICE}.service"
DROP_IN = f"{UNIT_FILE}.d/roost.conf"
INIT_SCRIPT = f"/etc/init.d/{host.SERVICE}"

# The empty values let it also serve as a drop-in for the package's unit.
_UNIT = """\
# Written by `roost install`, for {purpose}.
[Unit]
Description=HTCondor
Wants=network-online.target
After=network-online.target nss-user-lookup.target remote-fs.target time-sync.target

[Service]
ExecStart=
ExecStart={command} -f
ExecReload=
ExecReload=/bin/kill -HUP $MAINPID
Restart=on-failure
RestartSec=5
KillMode=mixed
KillSignal=SIGQUIT
TimeoutStopSec=150
OOMPolicy=continue
Delegate=yes
LimitNOFILE=32768
TasksMax=infinity

[Install]
WantedBy=multi-user.target
"""

_SCRIPT = """\
#!/bin/sh
# Written by `roost install`, for {purpose}.
# chkconfig: 2345 95 05
### BEGIN INIT INFO
# Provides:          condor
# Required-Start:    $network $remote_fs
# Required-Stop:     $network $remote_fs
# Should-Start:      $time ypbind
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: HTCondor
### END INIT INFO

running() {{ pid=$(cat {pid_file} 2>/dev/null) && grep -qs condor_master "/proc/$pid/cmdline"; }}

case $1 in
start) running || {{ cd / && {command} </dev/null; }} ;;
stop)
    running || exit 0
    kill -QUIT "$pid"
    while grep -qs condor_master "/proc/$pid/cmdline"; do sleep 0.05; done ;;
restart | force-reload) "$0" stop && "$0" start ;;
reload) running && kill -HUP "$pid" ;;
status) if running; then echo "HTCondor is running."; else echo "HTCondor is stopped."; exit 3; fi ;;
*) echo "Usage: $0 start|stop|restart|reload|status" >&2; exit 2 ;;
esac
"""

_ANSWERS = """
if [ -n "$3" ]; then "$1/condor_status" -total; fi
"$1/condor_config_val" -master ROOST_POOL_NAME && exit
tail -n 8 "$2/MasterLog" >&2
exit 1
"""
# A startd keeps the slots that it began with.
_SHAPES_SLOTS = re.compile(
    r"(\w+\.)?(NUM_CPUS|MEMORY|RESERVED_MEMORY|(NUM_SLOTS|SLOT_TYPE|MACHINE_RES)\w*)", re.I
)


class HtcondorDaemons(Step):
    name = "HTCondor daemons"
    engine = HTCONDOR
    files = (UNIT_FILE, DROP_IN, INIT_SCRIPT, *listening.SOCKETS)

    def openings(self, site: Site) -> list[Opening]:
        return [Opening(site.plan.ports.collector, "tcp", "HTCondor's daemons")]

    def problems(self, site: Site) -> Iterator[Problem]:
        yield from listening.boot_problems(site, INIT_SCRIPT)
        # The package starts a master of its own, which is restarted as ours.
        is_packaged = site.facts.systemd and site.read.output("systemctl", "is-active", host.SERVICE).ok
        if not (is_packaged or site.runs(host.MASTER) or site.runs(services.ROOST)):
            yield from listening.port_problems(site, self.openings(site))

    def waits_for(self, site: Site) -> str:
        return site.plan.manager

    def changes(self, site: Site) -> Iterator[Change]:
        facts, starter, release = site.facts, _starter(site), host.release(site)
        log = f"{site.plan.folders.state}/{host.STATE}/log"
        has_collector = "collector" if site.name == site.plan.manager else ""
        answers = script(_ANSWERS, f"{release.prefix}/bin", log, has_collector, timeout=30, patience=90)
        start = [*services.enable(facts, host.SERVICE), *services.restart(facts, host.SERVICE), answers]
        is_new = not site.read.file(starter.path).exists
        yield from site.ensure(
            "Start HTCondor afresh, and at every boot",
            starter,
            host.CHOSEN,
            then=[*services.reread_units(facts), *start],
            needed=not site.runs(host.MASTER),
            undo=[*services.stop(facts, host.SERVICE), *(services.disable(facts, host.SERVICE) * is_new)],
            after_undo=[*services.reread_units(facts), services.resume(facts, host.SERVICE, starter.path)],
        )


def _starter(site: Site) -> Write:
    """It names all that the daemons take up only as they start, so a change of any restarts them."""
    release = host.release(site)
    command = [f"{release.prefix}/sbin/condor_master", "-pidfile", host.PID_FILE]
    settings = {**site.plan.settings, **site.host.settings}
    purpose = ", ".join(
        [
            f"{site.name} as {'+'.join(sorted(site.host.roles))}",
            f"at {site.facts.address} port {site.plan.ports.collector}",
            *(f"{name} = {value}" for name, value in settings.items() if _SHAPES_SLOTS.fullmatch(name)),
        ]
    )
    if site.facts.systemd:
        path = DROP_IN if release.prefix == host.PACKAGED else UNIT_FILE
        return Write(path, _UNIT.format(purpose=purpose, command=services.unit_command(command)))
    text = _SCRIPT.format(purpose=purpose, command=shlex.join(command), pid_file=host.PID_FILE)
    return Write(INIT_SCRIPT, text, 0o755)
