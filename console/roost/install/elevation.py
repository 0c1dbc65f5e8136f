"""Starting `on_host` as root, through sudo if need be. Every call here blocks."""

from __future__ import annotations

import json
import re
from functools import cache
from importlib import resources

from paramiko import Channel

from roost.install import on_host
from roost.install.questions import HostAsker
from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roostd.errors import RoostError

_READY, _PROMPT = "roost-install-is-ready", "roost-install-wants-the-password:"
_SILENCE_SECONDS = 90

# One line that sh, csh and fish all read alike. The program itself follows on stdin.
_PYTHON = (
    f'python3 -IS -X utf8 -c \'import sys,json;print("{_READY[:5]}"+"{_READY[5:]}",flush=True);'
    'sources=json.loads(sys.stdin.readline());exec(sources.pop("loader"))\' "$SSH_CONNECTION"'
)
_LOADER = """
import importlib.util
class Finder:
    def find_spec(self, name, *_):
        if name in sources:
            return importlib.util.spec_from_loader(name, self, is_package=True)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Finder())
importlib.import_module("roost.install.on_host.agent").serve(sys.argv[1])
"""


def start_agent(connection: Connection, asker: HostAsker) -> Channel:
    as_root = connection.host.user == "root"
    try:
        channel = connection.session()
        channel.set_combine_stderr(True)
        channel.settimeout(_SILENCE_SECONDS)
        channel.exec_command(_PYTHON if as_root else f"sudo -S -p {_PROMPT} {_PYTHON}")
        _await_python(connection, channel, asker)
        channel.set_combine_stderr(False)
        channel.settimeout(None)
        channel.sendall(_program())
    except TimeoutError:
        raise RoostError(
            f"The login to {connection.host.name} hangs. Its home folder or its name service may be stuck."
        ) from None
    except LINK_ERRORS as error:
        raise connection.failure(error) from None
    return channel


def _await_python(connection: Connection, channel: Channel, asker: HostAsker) -> None:
    """The password is sent only when sudo asks for it, so it can never be read as part of the program."""
    host, said = connection.host, ""
    while f"{_READY}\n" not in said:
        if not (data := channel.recv(4096)):
            raise _refusal(connection, said)
        said += data.decode(errors="replace")
        if _PROMPT in said:
            said = ""
            if not asker.can_ask or host.batch:
                raise RoostError(
                    f"sudo on {host.name} wants a password, which Roost cannot ask for here. "
                    "Run it on a terminal without BatchMode, or log in as root."
                )
            channel.sendall(asker.sudo_password(host.user).encode() + b"\n")


def _refusal(connection: Connection, said: str) -> RoostError:
    host, words = connection.host, said.strip()[-500:]
    if not connection.alive:
        return connection.failure()
    if re.search(r"python3\W.*(not found|No such file)|Unknown command.*python3", words, re.I):
        return RoostError(f"{host.name} has no python3. Install it there; Roost needs nothing else.")
    if re.search(r"sudo\W.*not found|Unknown command.*sudo", words, re.I):
        return RoostError(f'{host.name} has no sudo. Install it, or write user = "root" under [ssh].')
    if host.user == "root":
        return RoostError(f"Cannot run python3 on {host.name}: {words}")
    return RoostError(f"{host.user} cannot become root on {host.name}: {words}")


@cache
def _program() -> bytes:
    sources = {"loader": _LOADER, "roost": "", "roost.install": "", on_host.__name__: ""}
    for file in resources.files(on_host).iterdir():
        if file.name.endswith(".py") and file.name != "__init__.py":
            sources[f"{on_host.__name__}.{file.name.removesuffix('.py')}"] = file.read_text("utf-8")
    return json.dumps(sources).encode() + b"\n"
