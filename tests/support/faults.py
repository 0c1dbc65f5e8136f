"""Faults for a `SharedPool` on test hosts. `tests/support/audit.py` checks the promises afterwards."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from tests.support.hosts import Hosts, skip_unless_possible
from tests.support.pools import is_gone, wait_until
from tests.support.shared import PYTHON, STATE, USERS, SharedPool

_CLOCK = "/run/clock"  # on a host: how far its daemons' date is from this machine's


def faketime_library():
    return next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class FaultyPool(SharedPool):
    """As a context manager, it starts hosts with these `roles` and `settings`, and ends them.

    With `clocks`, the daemons run under libfaketime, so that `set_clock` works.
    """

    def __init__(self, folder, roles, settings=None, clocks=False):
        super().__init__(Hosts(folder))
        self.roles, self._settings, self._clocks = roles, settings or {}, clocks
        self._frozen = {}

    def __enter__(self):
        skip_unless_possible()
        if not shutil.which("nft", path="/usr/sbin:/sbin"):
            pytest.skip("partitions need the package nftables")
        if self._clocks and not faketime_library():
            pytest.skip("clocks that jump need the package libfaketime")
        self.hosts.up(len(self.roles))
        try:
            self.prepare(*self.roles)
            settings = "".join(f"{name} = {value}\n" for name, value in self._settings.items())
            for node, roles in self.roles.items():
                self.root(node, f"cat >>/etc/roost/roost.conf; echo +0 >{_CLOCK}", settings)
                self.certify(node, *roles)
                self.start(node)
            self.wait_until_whole()
        except BaseException:
            self.hosts.down()
            raise
        return self

    def __exit__(self, *failure):
        try:
            self.check_logs()
        finally:
            self.hosts.down()

    def check_logs(self):
        """Keeps a copy of each host's, beside the hosts' own."""
        logs = {node: self.root(node, f"tail -n +1 {STATE}/log/* 2>&- || :") for node in self.roles}
        for node, text in logs.items():
            if text:
                (self.hosts.folder / f"{node}.daemons.log").write_text(text)
        for text in logs.values():
            assert "Traceback" not in text, text

    def start(self, node):
        """Test hosts have no systemd, so this also stands for its restart of a master that died."""
        faked = (
            f"LD_PRELOAD={faketime_library()} FAKETIME_TIMESTAMP_FILE={_CLOCK} FAKETIME_NO_CACHE=1 "
            "FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1"
        )
        master = f"{PYTHON} -m roostd master /etc/roost {STATE} </dev/null 2>&1"
        assert self.root(node, f"{faked if self._clocks else ''} {master}") == ""

    def wait_until_whole(self):
        """Every execute host is listed, and takes jobs."""
        count = sum("execute" in roles for roles in self.roles.values())
        listing = "roost status --json --attrs Machine --constraint 'State == \"Unclaimed\"'"
        wait_until(lambda: self.sh("root@node1", listing, status=None).count('"Machine"') == count, 120)

    # Processes, as this machine numbers them

    def processes(self, node):
        """All on a host, but for its init and its sshd."""
        init = int((self.hosts.folder / "test-hosts.state" / f"{node}.pid").read_text().split()[0])
        namespace, found = os.readlink(f"/proc/{init}/ns/pid"), []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if process.pid == init or os.readlink(f"/proc/{process.pid}/ns/pid") != namespace:
                    continue
                is_the_hosts = process.name() == "sshd" or process.cmdline() == ["sleep", "infinity"]
                if not is_the_hosts and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def daemons(self, node, *names):
        """Such as "schedd", "starter" or "agent". With no names, all."""
        found = ((process, _daemon_name(process)) for process in self.processes(node))
        return [process for process, name in found if name and (name in names or not names)]

    def job_processes(self, node):
        """Those of the pool's users, but for Roost's own. A test's command as a user counts too."""
        found = []
        for process in self.processes(node):
            with suppress(psutil.Error):
                if process.uids().real in USERS.values() and not _daemon_name(process):
                    found.append(process)
        return found

    def job_leaders(self, node):
        """The first process of each job."""
        return {child for starter in self.daemons(node, "starter") for child in starter.children()}

    def kill(self, node, *names):
        """`kill -9`, in the same instant as far as they can tell. Returns how many there were."""
        victims = self.daemons(node, *names)
        _signal(victims, signal.SIGSTOP)
        _end(victims)
        return len(victims)

    # Hosts

    def freeze(self, node):
        """As in a suspend to RAM: nothing runs, the network is dead, and CLOCK_BOOTTIME goes on."""
        self._drop(node, "frozen", 'iifname "eth0"', 'oifname "eth0"')
        self._frozen[node] = self._stop_all(node)

    def thaw(self, node, network=True):
        """A desktop that wakes often runs for a while before its network is back: see `reconnect`."""
        if network:
            self.reconnect(node)
        _signal(self._frozen.pop(node), signal.SIGCONT)

    def reconnect(self, node):
        self._undrop(node, "frozen")

    def vanish(self, node):
        """As in a power cut: its processes end, and it says no goodbye. Its disk stays."""
        self._drop(node, "vanished", 'iifname "eth0"', 'oifname "eth0"')
        self._stop_all(node)
        _end(self.processes(node))

    def boot(self, node):
        boot_id = "/proc/sys/kernel/random/boot_id"
        self.root(
            node,
            f"umask 022; umount {boot_id} 2>&- || :; echo {uuid4()} >/run/boot; mount -B /run/boot {boot_id}",
        )
        self._undrop(node, "vanished")
        self.start(node)

    def partition(self, node, other):
        """Packets between the two are lost. Each still reaches the rest, and /home."""
        self._drop(node, f"cut_{other}", f"ip saddr {_address(other)}", f"ip daddr {_address(other)}")

    def choke(self, node, other, megabytes):
        """What it sends to the other's schedd is lost after so much, until `heal`."""
        to_schedd = f"ip daddr {_address(other)} tcp dport 9619"
        self._drop(node, f"cut_{other}", None, f"{to_schedd} quota over {megabytes} mbytes")

    def heal(self, node, other):
        self._undrop(node, f"cut_{other}")

    def set_clock(self, node, seconds):
        """Puts the date that its daemons read this far from the true one. Monotonic clocks go on."""
        assert self._clocks
        self.root(node, f"umask 022; echo {seconds:+d} >{_CLOCK}.new; mv {_CLOCK}.new {_CLOCK}")

    def _stop_all(self, node):
        """Returns those that it stopped: a suspended job was so already, and must stay so."""
        seen, stopped = set(), []
        while fresh := [process for process in self.processes(node) if process not in seen]:
            seen.update(fresh)
            for process in fresh:
                with suppress(psutil.NoSuchProcess):
                    if process.status() != psutil.STATUS_STOPPED and _is_native(process):
                        process.suspend()
                        stopped.append(process)
        return stopped

    def _drop(self, node, table, incoming, outgoing):
        chains = "".join(
            f"chain on_{hook} {{ type filter hook {hook} priority 0; {packets} drop; }}\n"
            for hook, packets in (("input", incoming), ("output", outgoing))
            if packets
        )
        self.root(node, "nft -f -", f"table ip {table} {{\n{chains}}}\n")

    def _undrop(self, node, table):
        self.root(node, f"nft delete table ip {table}")


def _address(node):
    return f"10.77.0.{node.removeprefix('node')}"


def _daemon_name(process):
    with suppress(psutil.Error):
        words = [word for word in process.cmdline() if word != "-I"]  # as the installer starts a master
        if words[1:3] == ["-m", "roostd"]:
            return words[3]
    return None


def _is_native(process):
    """Not a test's own command: the `nsenter` or `runuser` above that would stop too, and stay stopped."""
    return not any(each.name() == "nsenter" for each in process.parents())


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _end(processes):
    _signal(processes, signal.SIGKILL)
    wait_until(lambda: all(map(_has_let_go, processes)))


def _has_let_go(process):
    """A zombie's other threads may hold its locks for a moment more."""
    with suppress(psutil.NoSuchProcess):
        return is_gone(process.pid) and process.num_threads() <= 1
    return True
