"""Commands that start and stop a host's services, under systemd or with init scripts."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from roost.install import places
from roost.install.changes import Run, run, script
from roost.install.facts import Facts

# After a reboot, the number in a stale pid file may be another program's.
_MASTER_RUNS = 'pid=$(cat "$1" 2>/dev/null) && grep -qs "$2" "/proc/$pid/cmdline"'

_SYSTEMCTL = """
systemctl "$1" "$2" && exit
journalctl --unit "$2" --lines 8 --output cat --no-pager >&2
exit 1
"""
# An init script's own restart sleeps, and its stop does not wait.
_STOP_AND_WAIT = """
[ -x "/etc/init.d/$1" ] || exit 0
"/etc/init.d/$1" stop
while [ -n "$2" ] && pidof "$2" >/dev/null; do sleep 0.05; done
"""
_ENABLE = """
if command -v update-rc.d; then update-rc.d "$1" defaults
elif command -v chkconfig; then chkconfig --add "$1"
elif command -v rc-update; then rc-update add "$1" default
fi
"""
_DISABLE = """
if command -v update-rc.d; then update-rc.d -f "$1" remove
elif command -v chkconfig; then chkconfig --del "$1"
elif command -v rc-update; then rc-update del "$1" default
fi || :
"""
BOOT_TOOLS = ("update-rc.d", "chkconfig", "rc-update")
_STOP_SECONDS = 900  # jobs are given time to vacate


class Master(NamedTuple):
    """The daemon that runs an engine's others."""

    program: str
    pid_file: str

    def runs(self) -> Run:
        """Succeeds if it does."""
        return script(_MASTER_RUNS, self.pid_file, self.program)

    def reconfigure(self) -> Run:
        """Has the daemons reread their settings and credentials, if they are running."""
        return script(f'if {_MASTER_RUNS}; then kill -HUP "$pid"; fi', self.pid_file, self.program)


ROOST = Master("roostd", places.PID_FILE)


def start(facts: Facts, name: str) -> list[Run]:
    return [script(_SYSTEMCTL, "start", name) if facts.systemd else run(f"/etc/init.d/{name}", "start")]


def stop(facts: Facts, name: str, program: str = "") -> list[Run]:
    """It succeeds if there is no such service. `program` is waited for, where its init script would not."""
    if facts.systemd:
        return [script('! systemctl cat "$1" || systemctl stop "$1"', name, timeout=_STOP_SECONDS)]
    return [script(_STOP_AND_WAIT, name, program, timeout=_STOP_SECONDS)]


def restart(facts: Facts, name: str, program: str = "") -> list[Run]:
    return [*stop(facts, name, program), *start(facts, name)]


def enable(facts: Facts, name: str) -> list[Run]:
    return [run("systemctl", "enable", name) if facts.systemd else script(_ENABLE, name)]


def disable(facts: Facts, name: str) -> list[Run]:
    return [run("systemctl", "disable", name, may_fail=True) if facts.systemd else script(_DISABLE, name)]


def starts_at_boot(facts: Facts, name: str) -> Run:
    """Succeeds if it does."""
    if facts.systemd:
        return run("systemctl", "is-enabled", "--quiet", name)
    return script('ls /etc/rc[S3].d/S??"$1" /etc/runlevels/*/"$1" 2>/dev/null | grep -q .', name)


def reread_units(facts: Facts) -> list[Run]:
    return [run("systemctl", "daemon-reload")] if facts.systemd else []


def unit_command(argv: Iterable[str]) -> str:
    """As ExecStart takes it."""
    return " ".join(map(_unit_word, argv))


def resume(facts: Facts, name: str, starter: str) -> Run:
    """After an undoing: starts the service if its unit or init script is still there, or there again."""
    if facts.systemd:
        return script('[ ! -e "$1" ] || systemctl start "$2"', starter, name)
    return script('[ ! -e "$1" ] || "$1" start', starter)


def _unit_word(word: str) -> str:
    if shlex.quote(word) == word and "%" not in word:
        return word
    return '"' + word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("$"): "$$", ord("%"): "%%"}) + '"'
