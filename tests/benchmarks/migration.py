"""An owner returns: how soon the job stops, how soon it runs elsewhere, and how much of its work is kept."""

import random
import subprocess
import time
from contextlib import suppress
from statistics import median

import psutil
import pytest

from roostd.settings import defaults
from tests.benchmarks.measure import Result, at_least, at_most, check
from tests.support.travelling import CRIU, open_campus

MEGABYTES = 200
DESKS = ("node2", "node3")
ENDLESS = 10**7
_BARE = """
mount -t tmpfs tmpfs /run; ip link set lo up; mkdir warm first
criu() { "$CRIU" "$@" --unprivileged --manage-cgroups=ignore; }
setsid sleep 100 </dev/null >&0 2>&0 &
sleep 0.1; criu dump -t $! -D warm  # it keeps what it learns of the kernel
setsid "$ORBIT" "$@" gate </dev/null >out 2>&1 &
until [ -s out ]; do sleep 0.05; done
date +%s.%N
criu dump -t $! -D first; wait $! || :
cp -a first second
criu restore -d -D second
date +%s.%N
"""


def run(bench):
    try:
        with open_campus(bench.scratch / "hosts", desktops=len(DESKS)) as campus:
            campus.set("POLLING_INTERVAL", defaults()["POLLING_INTERVAL"])
            campus.wait_for_server()
            yield from _moves(campus, bench)
            with_images, without = (_kept(campus, bench, kind) for kind in ("standard", "vanilla"))
    except pytest.skip.Exception as reason:
        raise RuntimeError(str(reason)) from None
    yield Result("work kept under repeated evictions", "%", with_images, target=at_least(95))
    yield Result("the same job without checkpoints", "%", without)


def _moves(campus, bench):
    trip = campus.send_off("orbit", MEGABYTES, "universe = standard\nrequest_memory = 400", ENDLESS)
    trip.move_to(DESKS[0])
    stops, moves, bare = [], [], []
    for turn in range(1 if bench.short else 9):
        here, there = _lend_the_other(campus, turn)
        time.sleep(random.random())  # so that the key comes at any moment of the machine's rounds
        leaving = _running(trip)
        pressed = time.perf_counter()
        campus.owners[here].arrive()
        stopped = _when(lambda leaving=leaving: not _runs(leaving))
        _when(lambda old=leaving, here=here: _running(trip) not in (None, old) and trip.hosts()[-1] != here)
        stops.append(stopped - pressed)
        moves.append(time.perf_counter() - stopped)
        trip.gets_further()
        check((trip.hosts()[-1], trip.starts()) == (there, 1), f"it did not move:\n{trip.log()}")
        bare.append(_bare(campus, bench))
    trip.roost("rm {}")
    yield Result("from the owner's key to a stopped job (worst)", "s", max(stops), target=at_most(1))
    yield Result(
        f"a {MEGABYTES} MB job runs on another host",
        "s",
        median(moves),
        "bare CRIU",
        median(bare),
        at_most(3),
    )


def _bare(campus, bench):
    variables = {"CRIU": CRIU, "ORBIT": campus.home / "orbit", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    walls = ["unshare", "--pid", "--net", "--kill-child", "--mount-proc"]
    argv = [*walls, "sh", "-ec", _BARE, "bare", str(ENDLESS), str(MEGABYTES)]
    done = subprocess.run(argv, cwd=(folder := bench.folder()), env=variables, capture_output=True, text=True)
    subprocess.run(["rm", "-r", folder], check=True)
    check(done.returncode == 0, f"bare CRIU failed: {done.stderr}")
    began, ended = map(float, done.stdout.split())
    return ended - began


def _kept(campus, bench, universe):
    """Its progress, in percent of that of a twin that nobody disturbs."""
    evictions, stay = (1, 5) if bench.short else (5, 30)
    campus.lend_only(DESKS[0])
    campus.rows_when("machines", f'Machine == "{DESKS[1]}" && State == "Owner"')
    trip = campus.send_off("orbit", 8, f"universe = {universe}\nshould_transfer_files = YES", ENDLESS)
    began, folder = _when(lambda: _running(trip)), bench.folder()
    twin_argv = [campus.home / "orbit", str(ENDLESS), "8", "gate"]
    with subprocess.Popen(twin_argv, cwd=folder, stdout=subprocess.DEVNULL) as twin:
        try:
            for turn in range(evictions):
                here, _ = _lend_the_other(campus, turn)
                time.sleep(max(began + (turn + 1) * stay - time.perf_counter(), 0))
                campus.owners[here].arrive()
            time.sleep(stay)
            journal = f"/proc/{_running(trip).pid}/cwd/journal"
            lines = [len(open(path).readlines()) for path in (journal, folder / "journal")]  # noqa: SIM115
        finally:
            twin.kill()
    check(len(trip.hosts()) == evictions + 1, f"it was not evicted {evictions} times:\n{trip.log()}")
    trip.roost("rm {}")
    return 100 * lines[0] / lines[1]


def _lend_the_other(campus, turn):
    here, there = DESKS[turn % 2], DESKS[1 - turn % 2]
    campus.rows_when("machines", f'Machine == "{there}" && State == "Owner"')
    campus.owners[there].leave()
    campus.rows_when("machines", f'Machine == "{there}" && State == "Unclaimed"')
    return here, there


def _running(trip):
    """The job's process, if it has one that runs. Test hosts are namespaces, so we see their processes."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process.name() == "orbit" and f"/{trip.folder.name}/" in "".join(process.cmdline())
            if is_ours and _runs(process):
                return process
    return None


def _runs(process):
    with suppress(psutil.Error):
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING)
    return False


def _when(condition):
    deadline = time.perf_counter() + 60
    while not condition():
        check(time.perf_counter() < deadline, "the job did not move")
        time.sleep(0.01)
    return time.perf_counter()
