"""The process that runs the submit filter once: it gives up root, and leaves nothing of the filter alive.

Its streams are the filter's. On its line to the schedd it says how the filter ended, and when the schedd
hangs up, or dies, it kills the filter.
"""

from __future__ import annotations

import os
import shlex
import signal
import socket
import subprocess
import sys
import threading

from roostd.errors import RoostError
from roostd.shell import processes
from roostd.shell.accounts import become, service_entry


def main(line: str, account: str, command: str) -> None:
    processes.adopt_orphans()
    schedd = socket.socket(fileno=int(line))
    try:
        program = _start(account, command)
    except (OSError, RoostError, ValueError) as error:
        ending = str(error.strerror if isinstance(error, OSError) else error)
    else:
        threading.Thread(target=_kill_at_hang_up, args=(schedd,), daemon=True).start()
        ending = str(program.wait())
        _kill_all()
    schedd.sendall(ending.encode(errors="replace"))


def _start(account: str, command: str) -> subprocess.Popen[bytes]:
    if account:
        entry = service_entry(account)
        if entry.pw_uid == 0:
            raise RoostError(f"The SERVICE_ACCOUNT {account} is root, and no filter runs as root")
        become(entry)
        os.environ.update(USER=account, LOGNAME=account)
    argv = [command] if os.path.isfile(command) else shlex.split(command)
    try:
        return subprocess.Popen(argv, cwd="/", start_new_session=True)
    except FileNotFoundError:
        if os.path.isabs(argv[0]) and os.path.isfile(argv[0]):
            raise RoostError("Its interpreter is missing; see its #! line, and its line ends") from None
        if os.sep in argv[0] and not os.path.isabs(argv[0]):
            raise RoostError("SUBMIT_FILTER must give its whole path") from None
        raise


def _kill_at_hang_up(schedd: socket.socket) -> None:
    schedd.recv(1)
    _kill_all()
    os._exit(0)


def _kill_all() -> None:
    processes.send(processes.freeze(lambda: processes.descendants(os.getpid())), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
