"""Copies one file between two places, each a path or a file:, sftp:, http: or https: URL.

    python3 mover.py SOURCE DESTINATION [--checksum sha256:HEX] [--retries N] [--timeout SECONDS]

A place written `env:NAME` is read from that variable, which keeps a password off the command line.
It needs only the standard library, and OpenSSH for sftp:, so this one file also runs where Roost is not.
"""

from __future__ import annotations

import argparse
import base64
import errno
import hashlib
import http.client
import os
import re
import secrets
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import BinaryIO, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

SCHEMES = ("file", "http", "https", "sftp")
RETRIES = 3
TIMEOUT = 60.0  # seconds without progress
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
_CHUNK_BYTES = 1 << 20
_REDIRECTS = 10
_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LASTING_IN_SFTP = r"(?i)not found|no such file|permission denied|host key|not a regular file|bad config"


class MoveError(Exception):
    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class Checksum(NamedTuple):
    algorithm: str
    digits: str

    @classmethod
    def parse(cls, text: str) -> Checksum:
        algorithm, _, digits = text.lower().partition(":")
        if algorithm not in _ALGORITHMS:
            raise MoveError(f"{text} is not a checksum. Write sha256:HEX, or use {', '.join(_ALGORITHMS)}.")
        length = hashlib.new(algorithm).digest_size * 2
        if not re.fullmatch(f"[0-9a-f]{{{length}}}", digits):
            raise MoveError(f"{text} is not a checksum: {algorithm} has {length} hexadecimal digits.")
        return cls(algorithm, digits)

    def check(self, path: str, *, may_pass: bool) -> None:
        digest = hashlib.new(self.algorithm)
        with open(path, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
        if digest.hexdigest() != self.digits:
            problem = f"its {self.algorithm} checksum is {digest.hexdigest()}, not {self.digits}"
            raise MoveError(problem, may_pass=may_pass)


def shown(place: str) -> str:
    """A place with no password, token or query, fit for a message."""
    found = re.fullmatch(r"(?s)([A-Za-z][\w+.-]*://)(.*)", place)
    if found is None or found[1].lower() == "file://":
        return place
    scheme, rest = found.groups()
    # A password may hold a raw `/`, so only a proper host and port show that an `@` is the path's.
    if "@" in rest and not re.match(r"(\[[\w:.]+\]|[^/:@]*)(:\d+)?/", rest):
        proper = re.match(r"([^/]*)@((?:\[[\w:.]+\]|[^/:@]*)(?::\d+)?/[^@]*)\Z", rest)
        login, rest = proper.groups() if proper else rest.rsplit("@", 1)
        if scheme.lower() == "sftp://":
            scheme += login.partition(":")[0] + "@"
    return scheme + re.sub(r"(?s)\?.*", "?...", rest)


class Local:
    def __init__(self, path: str) -> None:
        self.path = path
        self.name = os.path.basename(path)

    def get(self, path: str, timeout: float) -> None:
        mode = _regular(self.path).st_mode & 0o777
        with open(self.path, "rb") as source, open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as to:
            shutil.copyfileobj(source, to, _CHUNK_BYTES)


class Web:
    def __init__(self, url: SplitResult) -> None:
        self._url = url
        self.name = unquote(url.path.rpartition("/")[2])

    def get(self, path: str, timeout: float) -> None:
        with self._request(None, timeout) as answer, open(path, "wb") as file:
            shutil.copyfileobj(answer, file, _CHUNK_BYTES)
            if answer.length:  # what was promised and has not come
                raise MoveError(f"the server hung up {answer.length:,} bytes before the end", may_pass=True)

    def put(self, path: str, timeout: float) -> None:
        with open(path, "rb") as file:
            self._request(file, timeout).close()

    def _request(self, body: BinaryIO | None, timeout: float) -> http.client.HTTPResponse:
        opener = urllib.request.OpenerDirector()  # with no handler that leads to another kind of URL
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context()))
        url = self._url
        for _ in range(_REDIRECTS):
            answer: http.client.HTTPResponse = opener.open(self._asking(url, body), timeout=timeout)
            status, location = answer.status, answer.getheader("Location")
            if status in ((200, 201, 202, 204) if body else (200, 203)):
                return answer
            answer.close()
            if not location or status not in ((301, 302, 307, 308) if body else (301, 302, 303, 307, 308)):
                problem = f"the server answered {status} {http.client.responses.get(status, '')}".rstrip()
                raise MoveError(problem, may_pass=status in _PASSING_STATUSES)
            before, url = url, urlsplit(urljoin(url.geturl(), location))
            if url.scheme not in ("https", before.scheme):
                raise MoveError(f"the server redirects to {shown(url.geturl())}, which is less safe")
        raise MoveError(f"the server redirects more than {_REDIRECTS} times")

    def _asking(self, url: SplitResult, body: BinaryIO | None) -> urllib.request.Request:
        given, headers = self._url, {"User-Agent": "roost"}
        # The password is for one server, wherever that redirects.
        if given.username and (url.scheme, url.hostname, url.port) == (
            given.scheme,
            given.hostname,
            given.port,
        ):
            login = f"{unquote(given.username)}:{unquote(given.password or '')}"
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        if body:
            body.seek(0)
            headers["Content-Length"] = str(os.fstat(body.fileno()).st_size)
            headers["Content-Type"] = "application/octet-stream"
        target = quote(url.path + (f"?{url.query}" if url.query else ""), safe="%/?:@!$&'()*+,;=[]")
        address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{target}"
        return urllib.request.Request(address, body, headers, method="PUT" if body else "GET")


class Sftp:
    """`sftp://host/data/x` is an absolute path, and `sftp://host/~/x` one in the home folder."""

    def __init__(self, url: SplitResult) -> None:
        if url.password is not None:
            raise MoveError("has a password, and sftp: logs in only by key. Leave the password out.")
        self._url = url
        self._path = re.sub(r"^/~/", "./", unquote(url.path))
        self.name = self._path.rpartition("/")[2]

    def get(self, path: str, timeout: float) -> None:
        self._run(timeout, ("get", self._path, path))

    def put(self, path: str, timeout: float) -> None:
        partial = _partial_beside(self._path)
        try:
            self._run(timeout, ("put", path, partial), ("rename", partial, self._path))
        except (MoveError, KeyboardInterrupt):
            with suppress(MoveError):
                self._run(min(timeout, 5), ("rm", partial))
            raise

    def _run(self, timeout: float, *commands: tuple[str, ...]) -> None:
        if not shutil.which("sftp"):
            raise MoveError("this machine has no `sftp` program. Install OpenSSH's client")
        with tempfile.TemporaryFile() as batch, tempfile.TemporaryFile() as said:
            for verb, *paths in commands:
                batch.write(os.fsencode(" ".join([verb, *map(_for_sftp, paths)]) + "\n"))
            batch.seek(0)
            with subprocess.Popen(self._argv(), stdin=batch, stdout=subprocess.DEVNULL, stderr=said) as sftp:
                try:
                    _wait_while_busy(sftp, timeout)
                finally:
                    sftp.terminate()  # it ends its ssh
            if sftp.returncode:
                said.seek(max(0, said.tell() - 2000))
                lines = [line.strip(" .") for line in said.read().decode(errors="replace").splitlines()]
                telling = [line for line in lines if line and not line.startswith("Connection closed")]
                problem = ". ".join((telling or lines)[-2:]) or f"sftp ended with status {sftp.returncode}"
                raise MoveError(problem, may_pass=not re.search(_LASTING_IN_SFTP, problem))

    def _argv(self) -> list[str]:
        url = self._url
        argv = ["sftp", "-b", "-", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes"]
        if config := os.environ.get("ROOST_SSH_CONFIG"):
            argv += ["-F", config]
        if url.port:
            argv += ["-P", str(url.port)]
        user = f"{unquote(url.username)}@" if url.username else ""
        return [*argv, "--", f"{user}[{url.hostname}]"]


def _for_sftp(path: str) -> str:
    """Outside quotes, a backslash keeps any sign from being a separator, a comment or a pattern."""
    if re.search(r"[\n\r\0]", path):
        raise MoveError("sftp cannot take a path with a line break in it")
    return re.sub(r"""([\s\\"'#*?\[])""", r"\\\1", path, flags=re.ASCII)


def _wait_while_busy(process: subprocess.Popen[bytes], timeout: float) -> None:
    """sftp has no time limit of its own, but Linux counts what a process has read and written."""
    before, since = "", time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(timeout, 1))
            return
        counts = ""
        with suppress(OSError), open(f"/proc/{process.pid}/io") as file:
            counts = file.read()
        if counts != before or not counts:
            before, since = counts, time.monotonic()
        elif time.monotonic() - since >= timeout:
            raise TimeoutError


def locate(text: str) -> Local | Web | Sftp:
    """Reads a path or a URL, and touches nothing."""
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*://|(?i:file):/", text):
        return Local(text)
    try:
        return _at(urlsplit(text, allow_fragments=text.lower().startswith("http")))
    except ValueError:
        problem = "is not a proper URL. In a password, write signs such as / as %2F."
    except MoveError as error:
        problem = str(error)
    raise MoveError(f"{shown(text)} {problem}")


def _at(url: SplitResult) -> Local | Web | Sftp:
    if url.scheme not in SCHEMES:
        raise MoveError(f"is a kind of URL that cannot be used. Use {':, '.join(SCHEMES)}: or a path.")
    if url.query and not url.scheme.startswith("http"):
        url = url._replace(path=f"{url.path}?{url.query}")
    if url.scheme == "file":
        if url.netloc not in ("", "localhost"):
            raise MoveError("names a host. Write file:///PATH, with three slashes.")
        return Local(unquote(url.path))
    if url.port == 0 or not re.fullmatch(r"[\w:][\w.:%-]*", url.hostname or ""):
        raise MoveError("names no proper host.")
    return Sftp(url) if url.scheme == "sftp" else Web(url)


def file_name(place: str) -> str:
    name = locate(place).name
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise MoveError(f"{shown(place)} does not end in a file's name.")
    return name


def move(
    source: str,
    destination: str,
    *,
    checksum: str | None = None,
    retries: int = RETRIES,
    timeout: float = TIMEOUT,
    on_retry: Callable[[str], object] = lambda message: None,
) -> None:
    """The source stays. A destination that is a folder, or ends in `/`, takes the file under its own name."""
    expected = Checksum.parse(checksum) if checksum else None
    origin, target = locate(source), locate(destination)
    if not target.name or (isinstance(target, Local) and os.path.isdir(target.path)):
        name = file_name(source)
        if isinstance(target, Local):
            target = Local(os.path.join(target.path, name))
        else:
            folder, mark, query = destination.partition("?")
            target = locate(f"{folder.rstrip('/')}/{quote(name)}{mark}{query}")

    def get(path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)
        origin.get(path, timeout)
        if expected:
            expected.check(path, may_pass=not isinstance(origin, Local))

    def put(path: str, to: Web | Sftp) -> None:
        _persist(lambda: to.put(path, timeout), retries, failed, on_retry)

    failed = f"Could not copy {shown(source)} to {shown(destination)}"
    with _explained(failed):
        if isinstance(target, Local):
            with _replacing(target.path) as partial:
                _persist(lambda: get(partial), retries, failed, on_retry)
        elif isinstance(origin, Local):
            _regular(origin.path)
            if expected:
                expected.check(origin.path, may_pass=False)
            put(os.path.abspath(origin.path), target)
        else:
            with tempfile.TemporaryDirectory(prefix="roost-move-") as folder:
                _persist(lambda: get(f"{folder}/file"), retries, failed, on_retry)
                put(f"{folder}/file", target)


def _regular(path: str) -> os.stat_result:
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise MoveError(f"{path} is {'a folder' if stat.S_ISDIR(found.st_mode) else 'not a regular file'}")
    return found


def _partial_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/.roost-{secrets.token_hex(6)}.part"


@contextmanager
def _replacing(path: str) -> Iterator[str]:
    """Gives a name to write to. What is there at the end takes the place of `path`."""
    path = os.path.realpath(path)
    folder, partial = os.path.dirname(path), _partial_beside(path)
    if os.path.exists(path):
        _regular(path)  # never replace /dev/null
    if not os.path.isdir(folder):
        raise MoveError(f"there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise MoveError(f"you may not write in {folder}")
    try:
        yield partial
        with open(partial, "rb") as file:
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


def _persist(step: Callable[[], None], retries: int, failed: str, on_retry: Callable[[str], object]) -> None:
    pause = FIRST_PAUSE
    for tried in count(1):
        try:
            step()
            return
        except _FAULTS as error:
            fault = _as_fault(error)
        if not fault.may_pass or tried > retries:
            raise MoveError(f"{fault} ({tried} tries)", may_pass=fault.may_pass) if tried > 1 else fault
        on_retry(f"{failed}: {fault}. Trying again in {pause:g} s.")
        time.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)


_FAULTS = (MoveError, OSError, ValueError, http.client.HTTPException)


@contextmanager
def _explained(failed: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        fault = _as_fault(error)
        raise MoveError(f"{failed}: {fault}.", may_pass=fault.may_pass) from None


def _as_fault(error: BaseException) -> MoveError:
    if isinstance(reason := getattr(error, "reason", None), OSError):  # urllib wraps those of the network
        error = reason
    if isinstance(error, MoveError):
        return error
    if isinstance(error, ssl.SSLCertVerificationError):
        return MoveError(f"the server's certificate is not trusted: {error.verify_message.rstrip('.')}")
    if isinstance(error, (TimeoutError, socket.timeout)):
        return MoveError("the server stopped answering", may_pass=True)
    if isinstance(error, ssl.SSLError):
        return MoveError(f"the secure connection failed: {error.reason}", may_pass=True)
    if isinstance(error, OSError):
        problem = error.strerror or str(error)
        return MoveError(problem, may_pass=error.filename is None and error.errno not in _NO_ROOM)
    if isinstance(error, http.client.HTTPException):
        return MoveError("the server's answer was cut short, or is not HTTP", may_pass=True)
    return MoveError("a path or an address is malformed")  # its own text might show a password


def _place(word: str) -> str:
    if not word.startswith("env:"):
        return word
    if not (place := os.environ.get(word[4:])):
        raise argparse.ArgumentTypeError(f"the variable {word[4:]} is not set")
    return place


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description="Copies a file between paths and file:, sftp: or http(s): URLs."
    )
    parser.add_argument("source", type=_place)
    parser.add_argument("destination", type=_place)
    parser.add_argument("--checksum", metavar="sha256:HEX", help="what the file's checksum must be")
    parser.add_argument("--retries", metavar="N", type=int, default=RETRIES, help="for faults that may pass")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=TIMEOUT, help="without progress")
    options, others = parser.parse_known_args(argv)
    if others or options.retries < 0 or not 0 < options.timeout < 1e9:
        parser.error("give one source, one destination, and numbers that are not negative")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing partial is left
    try:
        move(**vars(options), on_retry=lambda message: print(message, file=sys.stderr, flush=True))
    except MoveError as error:
        print(error, file=sys.stderr)
    except KeyboardInterrupt:
        print(f"Stopped before {shown(options.source)} was copied.", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
