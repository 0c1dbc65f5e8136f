"""Running programs."""

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
import time

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TIMED_OUT, NOT_FOUND = 124, 127
_KEPT_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
_MOST_OUTPUT = 16 << 20


class Refusal(Exception):
    """Says what went wrong, for the admin to read."""


def execute(
    argv: "list[str]", input: str = "", timeout: float = 20, user: str = ""
) -> "tuple[int, str, str]":
    """The exit status, stdout and stderr."""
    env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    env.update(PATH=PATH, HOME="/root", LC_ALL="C.UTF-8", DEBIAN_FRONTEND="noninteractive")
    if user:
        try:
            env.update(HOME=pwd.getpwnam(user).pw_dir, USER=user, LOGNAME=user)
        except KeyError:
            raise Refusal(f"There is no account {user}.") from None
    # Files rather than pipes, which a daemon that the program starts would hold open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                [word.encode("utf-8", "surrogateescape") for word in argv],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                env=env,
                start_new_session=True,
                preexec_fn=(lambda: _become(user)) if user else None,
            )
        except OSError as error:
            return NOT_FOUND, "", f"{argv[0]}: {error.strerror}"
        try:
            process.communicate(input.encode("utf-8", "surrogateescape"), timeout)
            status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        except subprocess.TimeoutExpired:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            status = TIMED_OUT
            err.write(f"\n{argv[0]} did not end within {timeout:g} s.".encode())
        out.seek(0)
        err.seek(0)
        return status, _text(out.read(_MOST_OUTPUT)), _text(err.read(_MOST_OUTPUT))


def run(
    argv: "list[str]", input: str = "", timeout: float = 120, patience: float = 0, may_fail: bool = False
) -> str:
    """Carries out a `changes.Run`, and returns its stdout."""
    deadline, pause = time.monotonic() + patience, 0.02
    while True:
        status, out, err = execute(argv, input, timeout)
        if status == 0:
            return out
        if time.monotonic() >= deadline:
            break
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    if may_fail:
        return out
    words = (err.strip() or out.strip()).splitlines()[-15:]
    raise Refusal("\n".join(words) or f"{argv[0]} failed with status {status}.")


def _become(user: str) -> None:
    account = pwd.getpwnam(user)
    os.initgroups(user, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
