"""What a fuzz target is, and the folder that it works in."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from roostd.errors import RoostError
from roostd.lang.macros import computer
from roostd.lang.text import decode
from tests.fuzz.fence import Fence

PROJECT = Path(__file__).parents[2]
NEXT_FILE = b"\f"  # parts an input that stands for several files
STRETCH = "@@@"  # stands for a very long run of the one or two bytes before it
ENVIRON = {"HOME": "/home/mia", "PATH": "/usr/bin:/bin", "LAB": "a b"}
_SCRIPT = "#!/bin/sh\nexit 0\n"
_FILES = {
    "root/bin/sh": _SCRIPT,
    "root/home/mia/notes.txt": "",
    "root/proc/meminfo": "MemTotal: 8000000 kB\n",
    "work/run.sh": _SCRIPT,
    "work/a.txt": "1, x\n2, y\n",
    "work/in.txt": "data\n",
    "work/cases.csv": "size,name\n1,a\n2,b\n",
    "work/logs/keep": "",
    "work/a.sub": "executable = run.sh\narguments = $(x)\nqueue\n",
}


class Target(NamedTuple):
    check: Callable[[bytes], object]  # may raise a `RoostError`, and nothing else
    seeds: Callable[[], Iterable[bytes | str]]
    words: str = ""  # for the fuzzer to splice in, beside those that it finds in the code's comparisons

    def seed_bytes(self):
        return [seed if isinstance(seed, bytes) else seed.encode() for seed in self.seeds()]

    def accepts(self, data):
        """Call it within `workplace`. What is not Roost's own error is a finding, and goes up."""
        try:
            self.check(stretched(data))
        except RoostError as error:
            assert str(error).strip(), "the error says nothing"
            return False
        return True


def stretched(data):
    """So that short inputs can hold numbers of 5,000 digits, and brackets nested as deep."""
    pattern = rb"(?s)(..)%b@|(.)%b" % ((STRETCH.encode(),) * 2)
    return re.sub(pattern, lambda found: (found[1] or found[2]) * 5000, data, count=2)


@contextmanager
def workplace(folder):
    """Makes `folder/work` the current folder, with a few files that inputs can name."""
    for name, text in _FILES.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text == _SCRIPT else 0o644)
    computer.describe("arch")  # reads /etc/os-release, once
    before = os.getcwd()
    os.chdir(folder / "work")
    try:
        with patch.dict(os.environ, ENVIRON, clear=True), Fence(folder).raised():
            yield
    finally:
        os.chdir(before)


def write_parts(data, *names):
    """Gives each name its part of the input, or an empty file. Returns the first's path."""
    parts = data.split(NEXT_FILE, len(names) - 1) + [b""] * len(names)
    for name, part in zip(names, parts, strict=False):
        with open(name, "wb") as file:
            file.write(part)
    return Path(names[0]).absolute()


def text_of(data):
    """As it comes from a command line, where any bytes but NUL can be."""
    return os.fsdecode(data.replace(b"\0", b""))


def file_text(data):
    return decode(data, "input")


def refusable():
    """For one of several steps, so that its refusal does not keep the others from running."""
    return suppress(RoostError)


def samples(pattern):
    return [path.read_bytes() for path in sorted((PROJECT / "sample_pool").rglob(pattern))]


def conformance(name):
    return [json.loads(line) for line in (PROJECT / "tests/lang/conformance" / name).read_text().splitlines()]
