"""What is particular to CRIU: its arguments, its errors and its files."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator

from roostd.errors import RoostError

STATE = "state"  # the folder that it dumps into
SPARE_LINK = re.compile(r"link_remap\.\d+")  # which it makes beside a file whose opened name is gone

_ALWAYS = ("--images-dir", STATE, "--unprivileged", "--manage-cgroups=ignore", "--file-locks", "-v1")
_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/sbin", "/sbin")  # which a user's PATH may lack
_ERROR = re.compile(r"Error \([^)]*\): (.*)")
_CAUSES = (
    (r"sk-(inet|tcp)|inet: |tcp: |sk-netlink|sk-packet", "it has a network socket open"),
    (r"sk-unix|unix: ", "it is connected to a program outside itself"),
    (r"Can't dump file \d+ of that type|non-regular mapping", "it has a device open"),
    (r"SysVIPC", "it uses System V shared memory"),
    (r"No space left|quota exceeded", "the machine's disk is full"),
    (r"bad (size|build-ID|mode)", "a file outside the image has changed since it was taken"),
    (r"vdso", "this CRIU is too old for the kernel; 4.1 works"),
)

# Field numbers in files.img, from CRIU's fdinfo.proto and regfile.proto.
_REGULAR_FILE, _FLAGS, _SIZE = 3, 2, 8
_MAGIC_BYTES = 8
_LENGTH = struct.Struct("=I")


def find(chosen: str) -> str:
    """Without `shutil.which`, whose imports would stay in every startd."""
    for folder in [""] if "/" in chosen else [*os.get_exec_path(), *_SYSTEM_FOLDERS]:
        if os.path.isfile(path := os.path.join(folder, chosen or "criu")) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    if chosen:
        raise RoostError(f"the setting CRIU names {chosen}, which is not a program")
    raise RoostError("there is no criu on PATH. Install CRIU 4.1 or newer, or name it in the setting CRIU")


def dumping(criu: str, leader: int) -> list[str]:
    ghosts = ("--link-remap", "--ghost-limit", "2000M")
    return [criu, "dump", "--tree", str(leader), "--leave-stopped", *ghosts, *_ALWAYS]


def restoring(criu: str) -> list[str]:
    return [criu, "restore", "--restore-detached", *_ALWAYS]


def explain(log: str) -> str:
    """CRIU's own first error, after its cause in plain words where that is known."""
    errors = [line for line in log.splitlines() if _ERROR.search(line)]
    for pattern, cause in _CAUSES:
        for line in errors:
            if re.search(pattern, line):
                return f"{cause} (CRIU: {_gist(line)})"
    return f"CRIU says: {_gist((errors or log.splitlines() or ['nothing'])[0])}"


def _gist(line: str) -> str:
    found = _ERROR.search(line)
    return (found[1] if found else line).strip().rstrip(".")[:300]


def forget_sizes_of_outputs(state: str) -> None:
    """Else a file outside the image, to which the program wrote after the dump, would fail the restore."""
    with open(os.path.join(state, "files.img"), "r+b") as file:
        whole = file.read()
        parts, at = [whole[:_MAGIC_BYTES]], _MAGIC_BYTES
        while at < len(whole):
            start = at + _LENGTH.size
            at = start + _LENGTH.unpack_from(whole, at)[0]
            entry = b"".join(
                _nested(number, _without_size(body)) if number == _REGULAR_FILE else field
                for number, field, body in _fields(whole[start:at])
            )
            parts += [_LENGTH.pack(len(entry)), entry]
        file.seek(0)
        file.write(b"".join(parts))
        file.truncate()


def _without_size(file: bytes) -> bytes:
    fields = list(_fields(file))
    is_written = any(number == _FLAGS and body[0] & os.O_ACCMODE for number, _, body in fields)
    return b"".join(field for number, field, _ in fields if not (is_written and number == _SIZE))


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Of a protocol buffer: each one's number, all its bytes, and those of its value."""
    end = 0
    while (start := end) < len(message):
        tag, body = _varint(message, start)
        match tag & 7:
            case 0:
                end = _varint(message, body)[1]
            case 2:
                length, body = _varint(message, body)
                end = body + length
            case fixed:
                end = body + (8 if fixed == 1 else 4)
        yield tag >> 3, message[start:end], message[body:end]


def _varint(message: bytes, start: int) -> tuple[int, int]:
    end = start
    while message[end] & 0x80:
        end += 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(message[start : end + 1])), end + 1


def _nested(number: int, body: bytes) -> bytes:
    head, length = bytearray([number << 3 | 2]), len(body)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + body
