"""Carrying homes from one host to another, as a tar stream that the installer relays piece by piece."""

import base64
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

_TAR = ["tar", "--numeric-owner", "--acls", "--xattrs"]
_PIECE = 1 << 20
_CHANGED_WHILE_READ = 1  # tar's status when someone is logged in; all was copied nonetheless


class _Tar:
    def __init__(self, *words: str) -> None:
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([*_TAR, *words], stdin=pipe, stdout=pipe, stderr=self._complaints)
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def finish(self, tolerated: int = 0) -> None:
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()
        status = self._process.wait()
        with self._complaints as complaints:
            complaints.seek(0)
            if status not in (0, tolerated):
                raise OSError(complaints.read(1000).decode(errors="replace").strip() or "tar was stopped.")


class Sender:
    """Only reads."""

    def __init__(self, folder: str) -> None:
        # Named one by one, as each may be a file system of its own.
        members = ("./" + name for name in os.listdir(folder) if name != "lost+found")
        self._tar = _Tar("-cf-", "--sparse", "--one-file-system", "--no-unquote", "-C", folder, *members)

    def read(self) -> str:
        """The next piece, in base64; empty at the end."""
        piece = self._tar.stdout.read(_PIECE)
        if not piece:
            self._tar.finish(tolerated=_CHANGED_WHILE_READ)
        return base64.b64encode(piece).decode()


class Receiver:
    """Unpacks out of everyone's reach, so that no user's link can lead root astray, and replaces nothing."""

    def __init__(self, folder: str, sender: str) -> None:
        self._folder = folder
        self._sender = sender
        self._dock = os.path.join(folder, ".roost-from-" + sender)
        shutil.rmtree(self._dock, ignore_errors=True)  # left by a power cut
        os.mkdir(self._dock, 0o700)
        self._tar = _Tar("-xpf-", "-C", self._dock)

    def write(self, piece: str) -> None:
        """An empty piece is the end."""
        with suppress(BrokenPipeError):  # tar has given up, and `finish` says why
            if piece:
                self._tar.stdin.write(base64.b64decode(piece))
                return
        try:
            self._tar.finish()
            for name in os.listdir(self._dock):
                self._settle(name)
        finally:
            self.discard()

    def discard(self) -> None:
        self._tar.stop()
        shutil.rmtree(self._dock, ignore_errors=True)

    def _settle(self, name: str) -> None:
        """As ana, else ana.node2, else ana.node2.2; not at all if its twin is there, as after a retry."""
        arrival, beside = os.path.join(self._dock, name), f"{name}.{self._sender}"
        for candidate in itertools.chain([name, beside], (f"{beside}.{n}" for n in itertools.count(2))):
            place = os.path.join(self._folder, candidate)
            if not os.path.lexists(place):
                os.rename(arrival, place)
                return
            if _alike(arrival, place):
                return


def _alike(one: str, other: str) -> bool:
    quiet = subprocess.DEVNULL
    return subprocess.call(["diff", "-rq", "--no-dereference", one, other], stdout=quiet, stderr=quiet) == 0
