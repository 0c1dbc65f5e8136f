"""Proving who the user is: the agent's keys, key files, and then what the server asks for."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from paramiko import (
    Agent,
    AuthenticationException,
    BadAuthenticationType,
    PKey,
    SSHException,
    Transport,
)
from paramiko.pkey import UnknownKeyType

from roost.pools.ssh.config import Host
from roost.pools.ssh.terminal import Asker
from roostd.errors import PoolUnavailable, RoostError

_TRIES = 3
_UNREADABLE = (OSError, ValueError, SSHException, UnknownKeyType, UnsupportedAlgorithm)


class Login:
    """`unlocked` keeps the keys whose passphrase was given, in memory, so that reconnecting asks nothing."""

    def __init__(self, ssh: Transport, host: Host, asker: Asker | None, unlocked: dict[Path, PKey]) -> None:
        self._ssh = ssh
        self._host = host
        self._asker = asker
        self._unlocked = unlocked
        self._methods: list[str] = []  # those that the server would take next
        self._notes: list[str] = []

    def run(self) -> None:
        self._attempt(lambda: self._ssh.auth_none(self._host.user))
        ways = {
            "publickey": self._by_key,
            "keyboard-interactive": self._by_questions,
            "password": self._by_password,
        }
        # A server may want two ways in a row, in an order of its own.
        while not self._ssh.is_authenticated():
            method = next((method for method in ways if method in self._methods), None)
            if method is None or not self._ssh.is_active():
                raise self._refusal()
            ways.pop(method)()

    def _attempt(self, attempt: Callable[[], list[str]]) -> bool:
        """Whether this way is over: the server took it, or will not go on with it."""
        try:
            self._methods = attempt()
        except BadAuthenticationType as error:
            self._methods = list(error.allowed_types)
        except AuthenticationException as error:
            if "timeout" in str(error):  # paramiko has no class for it
                raise PoolUnavailable(
                    f"{self._host.name} neither took nor refused the login of {self._host.user} in "
                    f"{self._ssh.auth_timeout:g} s. Its NIS or NFS server may be down."
                ) from None
            return not self._ssh.is_active()
        except SSHException:
            if self._ssh.is_active():  # a kind of key that the server does not take
                return False
            if not self._notes:
                raise
        return True

    def _by_key(self) -> None:
        with closing(self._keys()) as keys:
            for label, key in keys:
                if self._attempt(partial(self._ssh.auth_publickey, self._host.user, key)):
                    return
                self._notes.append(f"It did not accept {label}.")
        if not self._notes:
            self._notes.append(f"There is no key in an agent or at {self._host.identity_files[0]}.")

    def _keys(self) -> Generator[tuple[str, PKey]]:
        """Those that need no question come first, and of the agent's those that the configuration names."""
        files = {path: self._load(path) for path in self._host.identity_files if os.path.isfile(path)}
        named = {_public_half(path, files.get(path)): path for path in self._host.identity_files}
        offered: set[Path | None] = set()
        with suppress(OSError, SSHException), closing(Agent()) as agent:
            for held in sorted(agent.get_keys(), key=lambda held: held.get_base64() not in named):
                path = named.get(held.get_base64())
                if path or not self._host.identities_only:
                    offered.add(path)
                    yield f"the agent's key {held.comment or held.fingerprint}", held
        for path in sorted(files, key=lambda path: files[path] is None):
            if path not in offered and (key := files[path] or self._unlock(path)):
                yield str(path), key

    def _load(self, path: Path) -> PKey | None:
        with suppress(TypeError, *_UNREADABLE):
            return self._unlocked.get(path) or PKey.from_path(path)
        return None

    def _unlock(self, path: Path) -> PKey | None:
        try:
            return PKey.from_path(path)
        except TypeError:  # how the cryptography package says "encrypted"
            pass
        except _UNREADABLE:
            self._notes.append(f"{path} is not a private key that Roost can read. An agent can hold it.")
            return None
        if self._asker is None:
            self._notes.append(f"{path} has a passphrase, which Roost cannot ask for here. Use ssh-add.")
            return None
        for _ in range(_TRIES):
            if not (passphrase := self._asker.ask(f"Passphrase for {path}: ", secret=True)):
                break
            with suppress(*_UNREADABLE):
                self._unlocked[path] = PKey.from_path(path, passphrase.encode())  # type: ignore[arg-type]
                return self._unlocked[path]
        self._notes.append(f"{path} was not unlocked.")
        return None

    def _by_questions(self) -> None:
        def answer(asker: Asker) -> list[str]:
            def answers(title: str, instructions: str, questions: list[tuple[str, bool]]) -> list[str]:
                heading = "".join(f"{line}\n" for line in (title, instructions) if line)
                who = f"({self._host.user}@{self._host.name})"
                return [asker.ask(f"{heading}{who} {text}", secret=not echo) for text, echo in questions]

            return self._ssh.auth_interactive(self._host.user, answers)

        self._by_asking(answer)

    def _by_password(self) -> None:
        def answer(asker: Asker) -> list[str]:
            password = asker.ask(f"Password of {self._host.user}@{self._host.name}: ", secret=True)
            return self._ssh.auth_password(self._host.user, password, fallback=False)

        self._by_asking(answer)

    def _by_asking(self, answer: Callable[[Asker], list[str]]) -> None:
        if (asker := self._asker) is None:
            self._notes.append(
                "It takes a password, which Roost asks for only on a terminal, outside the console."
            )
            return
        self._ssh.auth_timeout = math.inf  # a person is typing
        if not any(self._attempt(lambda: answer(asker)) for _ in range(_TRIES)):
            self._notes.append("It did not accept the password.")

    def _refusal(self) -> RoostError:
        host = self._host
        if not self._ssh.is_active():
            self._notes.append("It hung up, as after too many keys: set IdentityFile and IdentitiesOnly.")
        notes = list(dict.fromkeys(self._notes)) or [f"It takes only {', '.join(self._methods)}."]
        advice = f"Check the user's name, and that its ~/.ssh/authorized_keys on {host.name} has your key."
        return RoostError("\n".join([f"{host.name} refused the login of {host.user}.", *notes, advice]))


def _public_half(path: Path, key: PKey | None) -> str:
    """In base64, or empty. It finds a locked key in the agent."""
    if key is not None:
        return key.get_base64()
    with suppress(OSError, ValueError, IndexError):
        return Path(f"{str(path).removesuffix('.pub')}.pub").read_text().split()[1]
    return ""
