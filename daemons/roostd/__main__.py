"""`python -m roostd DAEMON SETTINGS STATE`, as the master, or whoever starts the master, runs it."""

import os
import sys
from importlib import import_module

_ELSEWHERE = {  # the rest are in NAME.shell
    "master": "master.launch",
    "starter": "startd.starter",
    "probe": "freezer.probe",
    "agent": "schedd.agent",
    "certificates": "certificates",
    "ckpt_server": "ckpt.shell",
    "backup": "backup.making",
}


def main() -> None:
    name, *arguments = sys.argv[1:]
    module = _ELSEWHERE.get(name) or f"{name.partition('.')[0]}.shell"
    import_module(f"roostd.{module}").main(name, *arguments)


if __name__ == "__main__":
    if not __package__:  # run by its path, as a workflow's runner is
        sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    main()
