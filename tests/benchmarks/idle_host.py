"""What a lent desktop pays while it runs no job."""

import os
import time
from pathlib import Path

import psutil
import pytest

from roost.install.policies import PRESETS
from roostd.settings import defaults
from tests.benchmarks.measure import Result, at_most, check
from tests.benchmarks.pools import CondorPool
from tests.support.hosts import Hosts, skip_unless_possible
from tests.support.shared import SharedPool

SETTLING_SECONDS = 75
# Test hosts share one load average, and have not been idle for long.
_AT_ONCE = {"START_IDLE_TIME": "0", "BACKGROUND_LOAD": "1000", "HIGH_LOAD": "1001"}

# The overlay copies what is touched, so no process on another host carries a share of these files' pages.
_OWN_PYTHON = "cd /usr; touch bin/python3 lib/python3*/lib-dynload/* lib/*/libssl.so.* lib/*/libffi.so.*"


def run(bench):
    settling, watched = (1, 3) if bench.short else (SETTLING_SECONDS, 60)
    with CondorPool(bench, tuned=False) as pool:
        pool.run_jobs(1)
        master = psutil.Process(pool.schedd_pid()).parent()
        of_an_execute_host = [p for p in master.children() if p.name() in ("condor_startd", "condor_procd")]
        time.sleep(settling)
        theirs = [master, *of_an_execute_host]
        their_share, their_memory = _share_of_a_core(theirs, watched), _megabytes(theirs)
    share, memory = _of_a_desktop(bench, settling, watched)
    yield Result("an idle execute host: PSS", "MiB", memory, target=at_most(35))
    yield Result("  beside HTCondor's master, startd and procd", "MiB", memory, "HTCondor", their_memory)
    yield Result("an idle execute host: share of a core", "%", share, target=at_most(0.3))
    yield Result("  beside the same", "%", share, "HTCondor", their_share or None)


def _of_a_desktop(bench, settling, watched):
    try:
        skip_unless_possible()
    except pytest.skip.Exception as reason:
        raise RuntimeError(str(reason)) from None
    hosts = Hosts(bench.scratch / "hosts")
    hosts.up(2)
    try:
        pool = SharedPool(hosts)
        pool.prepare("node1", "node2")
        pool.certify("node1", "manager", "submit")
        pool.certify("node2", "execute")
        usual = {name: defaults()[name] for name in ("POLLING_INTERVAL", "JAVA", "CONTAINER_RUNTIME")}
        desktop = PRESETS["desktop"] | usual | _AT_ONCE
        pool.root("node2", "cat >>/etc/roost/local.conf", "".join(f"{n} = {v}\n" for n, v in desktop.items()))
        pool.root("node2", _OWN_PYTHON)
        pool.start("node1")
        pool.start("node2")
        check(pool.run("ana@node1", "hostname") == "node2", "the job did not run on the desktop")
        time.sleep(settling)
        namespace = pool.root("node2", "readlink /proc/self/ns/pid").strip()
        ours = [process for process in psutil.process_iter() if _is_daemon_in(namespace, process)]
        return _share_of_a_core(ours, watched), _megabytes(ours)
    finally:
        hosts.down()


def _is_daemon_in(namespace, process):
    try:
        return "roostd" in process.cmdline() and os.readlink(f"/proc/{process.pid}/ns/pid") == namespace
    except (OSError, psutil.Error):
        return False


def _share_of_a_core(processes, seconds):
    check(len(processes) >= 2, "the daemons were not found")
    before = sum(map(_cpu_seconds, processes))
    time.sleep(seconds)
    return 100 * (sum(map(_cpu_seconds, processes)) - before) / seconds


def _cpu_seconds(process):
    times = process.cpu_times()
    own = sum(
        int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    )
    return own / 1e9 + times.children_user + times.children_system


def _megabytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / 2**20
