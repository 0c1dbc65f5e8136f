"""What the NFS server and its clients have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator

from roost.install.facts import Problem
from roost.install.step import Site

FILE_SYSTEMS = "/proc/filesystems"


def escaped(path: str) -> str:
    """As one field of exports(5) or fstab(5)."""
    return re.sub(r'[ "#\\]', lambda found: f"\\{ord(found[0]):03o}", path)


def rows(table: str) -> Iterator[list[str]]:
    """The fields of each line of exports(5), fstab(5) or the kernel's list of mounts."""
    for line in table.split("\n"):
        if fields := re.findall(r'"[^"]*"(?!\S)|[^ \t]+', line):
            yield [
                re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each.strip('"')) for each in fields
            ]


def kernel_problems(site: Site, module: str) -> Iterator[Problem]:
    loaded = module in site.read.file(FILE_SYSTEMS).text.split()
    if not loaded and not site.read.output("modprobe", "--dry-run", module).ok:
        message = (
            f"Its kernel seems to have no {module} module, and NFS will fail without it. "
            'Install a kernel that has, or write kind = "existing" or "none" under [home].'
        )
        yield site.problem("home", message)


def path_problems(site: Site) -> Iterator[Problem]:
    """A mount is known by its real path, and a job's folder must have the same name on every host."""
    path = site.plan.home.path
    real = site.read.output("realpath", "--canonicalize-missing", path).out.removesuffix("\n")
    if real not in ("", path):
        message = f"{path} leads to {real} by a symbolic link. Choose a real folder as `path` under [home]."
        yield site.problem("home", message, blocks=True)
    elif site.read.file(path).kind == "file":
        yield site.problem("home", f"{path} is a file. Choose a folder as `path` under [home].", blocks=True)
