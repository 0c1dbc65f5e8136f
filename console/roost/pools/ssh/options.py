"""One host's options in OpenSSH's configuration files.

paramiko's reader would not do: it has no Include, takes a Match that it does not know as met, and gives
`Match exec` our keyboard.
"""

from __future__ import annotations

import getpass
import glob
import os
import re
import shlex
import socket
import subprocess
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from roost.pools.ssh.address import Address
from roostd.errors import SourceError
from roostd.lang.text import read_text

SYSTEM_FOLDER = Path("/etc/ssh")
_MAX_INCLUDE_DEPTH = 16
_LINE = re.compile(r"(\w+)(?:\s*=\s*|\s+)(\S.*)")
_COMMANDS = re.compile(r"\w*command")  # options whose value is for a shell to split
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


class Options:
    """Keywords are in lower case. The first value given wins, but every IdentityFile counts."""

    def __init__(self, address: Address, config: Path | None) -> None:
        self.identity_files: list[str] = []
        self.named_hosts: list[str] = []  # all the words of the Host lines, patterns too
        self.proxy = ("", "")  # "proxycommand" or "proxyjump", whichever came first, and its value
        self._alias = address.host
        given = {"user": address.user, "port": address.port}
        self._values = {key: [str(value)] for key, value in given.items() if value}
        own_folder = Path.home() / ".ssh"
        if config is not None:
            self._read(config.expanduser(), own_folder, 0)
            return
        for path in (own_folder / "config", SYSTEM_FOLDER / "ssh_config"):
            if os.path.isfile(path):
                self._read(path, path.parent, 0)

    @property
    def hostname(self) -> str:
        return self.word("hostname", "%h").replace("%h", self._alias).replace("%%", "%")

    @property
    def port(self) -> int:
        return int(self.word("port", "22"))

    @property
    def user(self) -> str:
        return self.word("user") or getpass.getuser()

    def words(self, key: str, *default: str) -> list[str]:
        return self._values.get(key, list(default))

    def word(self, key: str, default: str = "") -> str:
        return self.words(key, default)[0]

    def flag(self, key: str) -> bool:
        return self.word(key).lower() in ("yes", "true")

    def seconds(self, key: str) -> int:
        return _seconds(self.word(key))

    def expand(self, text: str) -> str:
        """Fills in tokens such as %h."""
        here = socket.gethostname()
        tokens = {"%": "%", "h": self.hostname, "n": self._alias, "p": str(self.port), "r": self.user}
        tokens |= {"d": str(Path.home()), "u": getpass.getuser(), "l": here, "L": here.partition(".")[0]}
        return re.sub(r"%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def _read(self, path: Path, base: Path, depth: int) -> None:
        applies = True
        for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
            if not line or line.startswith("#"):
                continue
            try:
                key, words = _parse(line)
                if key == "host":
                    applies = fits(self._alias, words)
                    self.named_hosts += words
                elif key == "match":
                    applies = self._matches(words)
                elif applies and key == "include":
                    self._include(words, base, depth + 1)
                elif applies:
                    self._set(key, words)
            except ValueError as error:
                raise SourceError(f"{error}.", str(path), number) from None

    def _include(self, patterns: list[str], base: Path, depth: int) -> None:
        if depth > _MAX_INCLUDE_DEPTH:
            raise ValueError("Include goes round in a loop")
        for pattern in patterns:
            for name in sorted(glob.glob(os.path.join(glob.escape(str(base)), os.path.expanduser(pattern)))):
                if os.path.isfile(name):
                    self._read(Path(name), base, depth)

    def _set(self, key: str, words: list[str]) -> None:
        if key == "identityfile":
            self.identity_files.append(words[0])
        elif key in ("proxycommand", "proxyjump"):
            self.proxy = self.proxy if self.proxy[0] else (key, words[0])
        else:
            self._values.setdefault(key, words)

    def _matches(self, words: list[str]) -> bool:
        """A criterion that Roost cannot judge is not met."""
        subjects = {"host": self.hostname, "originalhost": self._alias, "user": self.user}
        subjects["localuser"] = getpass.getuser()
        rest = iter(words)
        for word in rest:
            criterion, equals, argument = word.removeprefix("!").partition("=")
            criterion = criterion.lower()
            if criterion in ("all", "final", "canonical"):
                met = criterion != "canonical"
            elif criterion in subjects:
                met = fits(subjects[criterion], (argument if equals else next(rest, "")).split(","))
            elif criterion == "exec":
                command = self.expand(argument if equals else next(rest, ""))
                done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
                met = done.returncode == 0
            else:
                return False
            if met == word.startswith("!"):
                return False
        return True


def fits(name: str, patterns: Iterable[str]) -> bool:
    """OpenSSH's patterns: `*` and `?`, and a leading `!` that rules a name out. A bracket is plain."""
    fitting = [
        pattern
        for pattern in patterns
        if fnmatchcase(name.lower(), pattern.lower().removeprefix("!").replace("[", "[[]"))
    ]
    return bool(fitting) and not any(pattern.startswith("!") for pattern in fitting)


def _parse(line: str) -> tuple[str, list[str]]:
    found = _LINE.fullmatch(line)
    if found is None:
        raise ValueError(f"{line!r} is not a keyword followed by a value")
    key = found[1].lower()
    words = [found[2]] if _COMMANDS.fullmatch(key) else _split(found[2])
    if not words:
        raise ValueError(f"{found[1]} needs a value")
    is_number = re.fullmatch(r"[0-9]{1,5}", words[0]) and int(words[0]) < 65536
    if key in ("port", "serveralivecountmax") and not is_number:
        raise ValueError(f"{found[1]} takes a number up to 65535, not {words[0]!r}")
    if key in ("connecttimeout", "serveraliveinterval"):
        _seconds(words[0])
    return key, words


def _split(value: str) -> list[str]:
    """Words, up to one that begins with `#`."""
    try:
        return shlex.split(re.sub(r"""("[^"]*"|'[^']*')|(?:^|\s)#.*""", r"\1", value))
    except ValueError:
        raise ValueError("a quotation mark is not closed") from None


def _seconds(text: str) -> int:
    if not re.fullmatch(r"none|([0-9]{1,6}(?:[smh]|$))*", text.lower()):
        raise ValueError(f"{text!r} is not a time, such as 30 or 2m")
    return sum(int(count) * _TIME_UNITS[unit] for count, unit in re.findall(r"(\d+)([smh]?)", text.lower()))
