import fcntl
import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
from typing import NamedTuple

import pytest

from roost.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsysbinary, tmp_path, monkeypatch):
    """Runs the command in this process and in `tmp_path`, so that any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsysbinary.readouterr()
        status = main([str(word) for word in words])
        return Result(status, *(data.decode(errors="surrogateescape") for data in capsysbinary.readouterr()))

    return run


@pytest.fixture
def roost(cli, lab, monkeypatch):
    """`cli`, in the folder of a real pool of two cores."""
    lab.configure(MEMORY=4096)
    monkeypatch.chdir(lab.folder)
    return cli


class Terminal:
    """The command, running on a pseudo-terminal."""

    def __init__(self, command, columns, **options):
        self._near, far = pty.openpty()
        size = (30).to_bytes(2, sys.byteorder) + columns.to_bytes(2, sys.byteorder) + bytes(4)
        fcntl.ioctl(far, termios.TIOCSWINSZ, size)
        env = {**os.environ, "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            command,
            stdin=far,
            stdout=far,
            stderr=far,
            env=env,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # for job control and Ctrl-C
            **options,
        )
        os.close(far)
        self._data = b""

    @property
    def text(self):
        return self._data.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._near, keys.encode())

    def shows(self, pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, self.text):
            assert self._read() and time.monotonic() < deadline, f"no {pattern!r} in:\n{self.text[-3000:]}"

    def finish(self):
        """Reads to the end, and gives the exit status."""
        while self._read():
            pass
        return self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._near)

    def _read(self):
        if not select.select([self._near], [], [], 0.1)[0]:
            return self.process.poll() is None or bool(select.select([self._near], [], [], 0)[0])
        try:
            data = os.read(self._near, 1 << 16)
        except OSError:
            return False
        self._data += data
        return bool(data)


@pytest.fixture
def terminal():
    opened = []

    def start(*words, program=(sys.executable, "-m", "roost"), columns=100, **options):
        opened.append(Terminal([*program, *words], columns, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
