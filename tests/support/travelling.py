"""Programs that are checkpointed, and a pool of desktops for them to travel across."""

import json
import os
import re
import shutil
import subprocess
import threading
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support.hosts import running_hosts
from tests.support.pools import wait_until
from tests.support.shared import SharedPool

CRIU = os.environ.get("ROOST_TEST_CRIU", "/opt/criu/criu")
PROGRAMS = Path(__file__).with_name("programs")
IMAGES = "/srv/images"
PATIENCE = 120
_SERVER = f"""
CKPT_SERVER_DIR = {IMAGES}
CKPT_RESERVED_DISK = 0
JOB_DEFAULT_LEASE_DURATION = 15
"""
# The desktop preset, with seconds for minutes. Test hosts share one load average, so that is left out.
_DESKTOP = f"""
CRIU = {CRIU}
NUM_CPUS = 1
KEYBOARD_DEVICES = /run/keyboard
START = KeyboardIdle >= 2
SUSPEND = KeyboardIdle < 2
CONTINUE = KeyboardIdle > 30
PREEMPT = Activity == "Suspended"
"""


def skip_without_criu():
    if not os.access(CRIU, os.X_OK):
        pytest.skip(f"no criu at {CRIU}: run tests/support/get-criu, or set ROOST_TEST_CRIU")
    if not shutil.which("cc"):
        pytest.skip("the C program needs the package gcc")


def build_programs(folder):
    subprocess.run(["cc", "-O1", "-o", folder / "orbit", PROGRAMS / "orbit.c"], check=True)
    shutil.copy(PROGRAMS / "relay.py", folder / "relay")
    for name in ("orbit", "relay"):
        (folder / name).chmod(0o755)


class Owner:
    """Types on a real terminal for as long as they are at their desk."""

    def __init__(self):
        self._keys, self._terminal = os.openpty()
        tty.setraw(self._terminal)
        self.keyboard = os.ttyname(self._terminal)
        self._at_desk, self._gone_for_good = threading.Event(), threading.Event()
        self._typist = threading.Thread(target=self._type, daemon=True)
        self._typist.start()

    def arrive(self):
        self._at_desk.set()
        self._press()

    def leave(self):
        self._at_desk.clear()

    def close(self):
        self._gone_for_good.set()
        self._typist.join()
        os.close(self._keys)
        os.close(self._terminal)

    def _type(self):
        while not self._gone_for_good.wait(0.1):
            if self._at_desk.is_set():
                self._press()

    def _press(self):
        os.write(self._keys, b"x")
        os.read(self._terminal, 1)


class Campus(SharedPool):
    """node1 manages, queues and keeps images. The rest are desktops with one core and an owner."""

    def __init__(self, hosts, owners):
        super().__init__(hosts)
        self.owners = owners
        self.home = hosts.homes / "ana"
        self._trips = count(1)

    def open(self, server_disk):
        self.prepare("node1", *self.owners)
        build_programs(self.home)
        self.certify("node1", "manager", "submit", "checkpoint")
        disk = f"mount -t tmpfs -o size={server_disk} images {IMAGES}" if server_disk else ""
        self.root("node1", f"mkdir -p {IMAGES}\n{disk}\nchown roost: {IMAGES}; chmod 700 {IMAGES}")
        self.root("node1", "cat >>/etc/roost/local.conf", _SERVER)
        self.start("node1")
        for node, owner in self.owners.items():
            owner.arrive()
            self.certify(node, "execute")
            self.root(node, f"ln -s {owner.keyboard} /run/keyboard; cat >>/etc/roost/local.conf", _DESKTOP)
        with ThreadPoolExecutor() as threads:
            list(threads.map(self.start, self.owners))
        self.rows_when("machines", "HasCheckpointing isnt undefined", len(self.owners))
        assert not self.rows("machines", "!HasCheckpointing")

    def lend_only(self, node=None):
        """Every other owner is at their desk."""
        for name, owner in self.owners.items():
            owner.leave() if name == node else owner.arrive()

    def send_off(self, program, megabytes=8, commands="universe = standard", lines=6000):
        return Trip(self, f"trip{next(self._trips)}", program, f"{lines} {megabytes}", commands)

    def wait_for_server(self):
        wait_until(lambda: any(s["Kind"] != "spool" for s in self.call("ana@node1", "pool.image_stores()")))

    def stored(self):
        """The paths in the checkpoint server, those of images that are arriving included."""
        return self.root("node1", f"find {IMAGES} -mindepth 3 -type f").split()

    def kill_host(self, node):
        first_process = (self.hosts.folder / "test-hosts.state" / f"{node}.pid").read_text().split()[0]
        os.kill(int(first_process), 9)
        self.owners.pop(node)


class Trip:
    """One of ana's jobs, which does not end until it is told to."""

    def __init__(self, campus, name, program, sizes, commands):
        self.campus, self.folder = campus, campus.home / name
        self._program, self._sizes = program, sizes
        text = f"""
            executable = ../{program}
            arguments = {sizes} /home/ana/{name}/gate
            output = out
            error = err
            log = log
            {commands}
            queue
        """
        script = f"mkdir {name}; cd {name}; cat >job.sub; roost submit job.sub --json 2>&-"
        self.id = f"{json.loads(campus.sh('ana@node1', script, text))['cluster']}.0"

    def roost(self, words, **options):
        return self.campus.sh("ana@node1", f"roost {words.format(self.id)}", **options)

    def ad(self):
        return json.loads(self.roost("q {0} --json").strip() or "[]")[0]

    def images(self):
        return json.loads(self.roost("checkpoint list {} --json"))

    def log(self):
        return (self.folder / "log").read_text()

    def events(self):
        return [int(code) for code in re.findall(r"^(\d{3}) \(", self.log(), re.MULTILINE)]

    def hosts(self):
        """One for each execute event."""
        return re.findall(r"Job executing on host: <(.*)>", self.log())

    def starts(self):
        """How often the program began from its top."""
        return len((self.folder / "gate.starts").read_text().splitlines())

    def move_to(self, node):
        """Returns when it has got further there."""
        runs = len(self.hosts())
        self.campus.lend_only(node)
        self.waits_for(lambda: self.hosts()[runs:])
        assert self.hosts()[runs:] == [node]
        self.gets_further()

    def gets_further(self):
        printed = len(self.roost("logs {}", status=None))
        self.waits_for(lambda: len(self.roost("logs {}", status=None)) > printed + 100)

    def waits_for(self, condition):
        try:
            return wait_until(condition, PATIENCE)
        except AssertionError:
            pytest.fail(f"{self.roost('why {}', status=None)}\n{self.log()}")

    def finish(self):
        """Returns what it printed, and the file that it kept in its sandbox."""
        (self.folder / "gate").touch()
        self.roost(f"wait {{}} --timeout {PATIENCE}")
        assert (self.folder / "err").read_text() == ""
        return (self.folder / "out").read_bytes(), (self.folder / "journal").read_bytes()

    def undisturbed(self):
        folder = self.folder / "undisturbed"
        folder.mkdir()
        (folder / "gate").touch()
        argv = [self.campus.home / self._program, *self._sizes.split(), "gate"]
        printed = subprocess.run(argv, cwd=folder, capture_output=True, check=True).stdout
        return printed, (folder / "journal").read_bytes()


@contextmanager
def open_campus(folder, desktops, server_disk=""):
    skip_without_criu()
    with ExitStack() as stack:
        owners = {f"node{number + 2}": Owner() for number in range(desktops)}
        for owner in owners.values():
            stack.callback(owner.close)
        hosts = stack.enter_context(running_hosts(folder, desktops + 1))
        campus = Campus(hosts, dict(owners))
        campus.open(server_disk)
        yield campus
        campus.assert_no_tracebacks("node1", *campus.owners)
