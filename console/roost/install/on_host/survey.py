"""Gathering the fields of `facts.Facts`."""

import contextlib
import glob
import grp
import hashlib
import os
import pwd
import re
import shutil
import socket
import sys

from roost.install.on_host import disk
from roost.install.on_host.programs import PATH, execute

_OLDEST_PYTHON = (3, 10)
_PYTHON_PACKAGES = ("python3.12", "python3.11", "python3.13", "python3.10")


def report(names: "list[str]", folders: "list[str]", home: str, ssh_connection: str) -> "dict[str, object]":
    system = os.uname()
    release = re.search(r"^PRETTY_NAME=[\"']?(.*?)[\"']?$", disk.read("/etc/os-release"), re.M)
    manager = "apt" if _have("apt-get") else "dnf" if _have("dnf") else ""
    addresses = _addresses()
    local = {line.partition(":")[0] for line in disk.read("/etc/passwd").splitlines()}
    authority = disk.read("/etc/roost/tls/ca.pem")
    signing_key = disk.read("/etc/roost/htcondor/passwords.d/POOL")
    free = disk.unless_hung(_free_bytes, folders, None)
    resolved = disk.unless_hung(_resolve, names, [])
    return {
        "hostname": system.nodename,
        "system": release.group(1) if release else system.sysname,
        "kernel": system.sysname,
        "architecture": system.machine,
        "glibc": _glibc(),
        "package_manager": manager,
        "systemd": os.path.isdir("/run/systemd/system"),
        "firewall": _firewall(),
        "selinux": disk.read("/sys/fs/selinux/enforce").strip() == "1",
        "python": _installed_python() or _offered_python(manager),
        "default_python": "{}.{}".format(*sys.version_info),
        "cpus": os.cpu_count() or 1,
        "memory": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        "free_disk": {folder: free[index] for index, folder in enumerate(folders) if free[index] is not None},
        "address": _address(ssh_connection, addresses),
        "addresses": addresses,
        "resolves": {name: resolved[index] for index, name in enumerate(names)},
        "accounts": [[each[0], *each[2:], each.pw_name in local] for each in pwd.getpwall()],
        "groups": {each.gr_name: each.gr_gid for each in reversed(grp.getgrall())},
        "authority": hashlib.sha256(authority.strip().encode()).hexdigest() if authority else "",
        "has_authority_key": os.path.exists("/etc/roost/tls/ca.key"),
        "signing_key": hashlib.sha256(signing_key.encode()).hexdigest() if signing_key else "",
        "queued": _queued("/etc/roost/state/spool/queue.db"),
        "home_mark": disk.unless_hung(_mark, [home], "")[0] if home else "",
        "mounts": _mounts(),  # after the home was looked at, which wakes an automounter
    }


def criu(path: str) -> "list[str] | None":
    """The one at `path`, or else on PATH."""
    found = shutil.which(path or "criu", path=PATH)
    if found is None:
        return None
    version = re.search(r"^Version: (\d+(\.\d+)*)", execute([found, "--version"])[1], re.M)
    return [found, version.group(1) if version else ""]


def _have(program: str) -> bool:
    return shutil.which(program, path=PATH) is not None


def _glibc() -> "list[int]":
    try:
        return [int(part) for part in re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")[:2]]
    except (ValueError, OSError):
        return []


def _installed_python() -> "list[object] | None":
    """The system's own if it will do. It must be one that every user can run, so none from a home."""
    folders = ("/usr/bin", "/usr/local/bin")
    numbered = [path for folder in folders for path in sorted(glob.glob(folder + "/python3.[1-9][0-9]"))]
    for path in ["/usr/bin/python3", *numbered, "/usr/local/bin/python3"]:
        if os.path.realpath(path).startswith(("/root/", "/home/")):
            continue
        if os.path.realpath(path) == os.path.realpath(sys.executable):
            version = tuple(sys.version_info[:2])
        else:
            version = tuple(map(int, re.findall(r"\d+", execute([path, "-V"])[1])[:2]))
        if version >= _OLDEST_PYTHON:
            return [path, version, ""]
    return None


def _offered_python(manager: str) -> "list[object] | None":
    if not manager:
        return None
    query = ["apt-cache", "pkgnames", "python3."]
    if manager == "dnf":
        query = ["dnf", "-q", "repoquery", "--queryformat", "%{name} ", *_PYTHON_PACKAGES]
    offered = execute(query, timeout=120)[1].split()
    for package in _PYTHON_PACKAGES:
        if package in offered:
            return ["/usr/bin/" + package, [3, int(package.rpartition(".")[2])], package]
    return None


def _firewall() -> str:
    if re.search(r"^ENABLED=yes", disk.read("/etc/ufw/ufw.conf"), re.M) and _have("ufw"):
        return "ufw"
    if _have("firewall-cmd") and execute(["firewall-cmd", "--state"])[0] == 0:
        return "firewalld"
    chains = re.findall(r"hook input.*?\n\t}", execute(["nft", "list", "ruleset"])[1], re.S)
    if any(re.search(r"\b(drop|reject)\b", chain) for chain in chains):
        return "nftables"
    if re.search(r"^-P INPUT DROP|-j (DROP|REJECT)", execute(["iptables", "-S", "INPUT"])[1], re.M):
        return "iptables"
    return ""


def _free_bytes(folder: str) -> int:
    missing = disk.missing_folders(folder)
    return shutil.disk_usage(os.path.dirname(missing[0]) if missing else folder).free


def _addresses() -> "list[str]":
    return re.findall(
        r"\binet6? ([0-9a-f.:]+)", execute(["ip", "-o", "address", "show", "scope", "global"])[1]
    )


def _address(ssh_connection: str, addresses: "list[str]") -> str:
    """The one at which SSH arrived, since a host's own name may resolve to 127.0.1.1."""
    words = ssh_connection.split()
    arrived = re.sub(r"^::ffff:(?=.*\.)", "", words[2]) if len(words) == 4 else "127.0.0.1"
    is_local = arrived.startswith(("127.", "fe80:")) or arrived == "::1"
    return addresses[0] if is_local and addresses else arrived


def _resolve(name: str) -> "list[str]":
    return sorted({str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)})


def _mark(folder: str) -> str:
    """Opening the folder makes an NFS client ask its server rather than its cache."""
    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except PermissionError:
        status = os.stat(folder)
    else:
        status = os.fstat(handle)
        os.close(handle)
    return f"{status.st_ino}:{status.st_ctime_ns}"


def _queued(queue: str) -> "int | None":
    """Without the jobs of a submit that was cut off."""
    if not os.path.exists(queue):
        return 0
    try:
        import sqlite3  # a host with no queue may lack it

        with contextlib.closing(sqlite3.connect(queue)) as database:
            committed = "SELECT count(*) FROM jobs WHERE cluster IN (SELECT id FROM clusters)"
            return int(database.execute(committed).fetchone()[0])
    except Exception:
        return None


def _mounts() -> "list[list[str]]":
    def plain(field: str) -> str:
        return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape.group(1), 8)), field)

    rows = [line.split(" ") for line in disk.read("/proc/self/mounts").split("\n") if line]
    return [[plain(row[1]), plain(row[0]), row[2], row[3]] for row in rows]
