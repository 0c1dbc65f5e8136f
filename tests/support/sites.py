"""One account on a test host, with a pool of either engine, used there or from a laptop."""

import json
import os
import shlex
import subprocess
import textwrap
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support.hosts import HOST_ROOST, TOOL, Visitor
from tests.support.pools import wait_until

PREFIX = os.environ.get("HTCONDOR_PREFIX", "/opt/htcondor")
NEWER_TOOLS = os.environ.get("HTCONDOR_NEWER_TOOLS", "/opt/htcondor-25")
_SETTINGS = """
ENABLE_PERSISTENT_CONFIG = true
PERSISTENT_CONFIG_DIR = $(LOCAL_DIR)/spool
SETTABLE_ATTRS_ADMINISTRATOR = *
MASTER_UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
"""


def skip_without_htcondor():
    if not os.access(f"{PREFIX}/sbin/condor_master", os.X_OK):
        pytest.skip(f"no HTCondor in {PREFIX}: run tests/support/get-htcondor, or set HTCONDOR_PREFIX")


@contextmanager
def builtin_account(hosts, folder):
    visitor = Visitor(hosts, folder)
    visitor.on_host(f"{HOST_ROOST} up --cpus 2")
    try:
        yield visitor
    finally:
        visitor.on_host(f"{HOST_ROOST} down --fast")


@contextmanager
def htcondor_account(hosts, folder, tools=PREFIX):
    """As at many sites, only a login shell has the tools on its PATH, and start-up files talk."""
    skip_without_htcondor()
    if not os.access(f"{tools}/bin/condor_q", os.X_OK):
        pytest.skip(f"no tools in {tools}: see docs/development.md, or set HTCONDOR_NEWER_TOOLS")
    visitor = Visitor(hosts, folder)
    visitor.address = f"htcondor+{visitor.address}"
    visitor.on_host("cat >personal-htcondor", Path(__file__).with_name("personal-htcondor").read_text())
    profile = (
        f"export CONDOR_CONFIG=$HOME/pool/condor_config PATH={tools}/bin:$PATH:{PREFIX}/bin:{PREFIX}/sbin"
    )
    visitor.on_host("cat >.bash_profile; echo 'echo \"[Welcome] {\"; echo quota >&2' >.bashrc", profile)
    start = f"HTCONDOR_PREFIX={PREFIX} bash personal-htcondor start pool --tuned --slots 2"
    visitor.on_host("mkdir -p pool/config.d; touch pool/condor_config; cat >pool/config.d/tests", _SETTINGS)
    visitor.on_host(f"{start} >log 2>&1 || {{ cat log >&2; exit 1; }}")
    try:
        yield visitor
    finally:
        visitor.on_host("bash personal-htcondor stop pool")


class Site:
    """Each has a fresh working folder: on the host, or with `remote` on the laptop."""

    _numbers = count(1)

    def __init__(self, visitor, remote):
        self.visitor, self.user, self.remote = visitor, visitor.user, remote
        self.is_htcondor = visitor.address.startswith("htcondor")
        name = f"work{next(self._numbers)}"
        self.on_host = f"/home/{self.user}/{name}"
        visitor.on_host(f"mkdir {name}")
        self._hosts_folder = visitor.hosts.homes / self.user / name
        self.folder = visitor.folder / name if remote else self._hosts_folder
        self.folder.mkdir(exist_ok=True)
        self.gate = f"until [ -e {self.on_host}/gate ]; do sleep 0.05; done"

    def run(self, *words):
        words = list(map(str, words))
        if self.remote:
            argv = self.visitor.command(*words)
        else:
            command = shlex.join(
                [HOST_ROOST, "--pool", "htcondor" if self.is_htcondor else "personal", *words]
            )
            login = ["runuser", "-l", self.user, "-c", f"cd {self.on_host}; {command}"]
            argv = [TOOL, "exec", self.visitor.hosts.folder, "node1", *login]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "start_new_session": True}
        done = subprocess.run(argv, cwd=self.folder, env=self.visitor.env, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def roost(self, *words, status=0):
        """What it printed; of a failure, its complaint too."""
        done = self.run(*words)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(status)

    def json(self, *words):
        return json.loads(self.roost(*words, "--json"))

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8", newline="")
        (self.folder / name).chmod(0o755)

    def read(self, name):
        return (self.folder / name).read_text()

    def submit(self, script, commands="", queue="queue"):
        self.write("job.sh", f"#!/bin/sh\n{textwrap.dedent(script)}\n")
        usual = "executable = job.sh\noutput = out.$(Process)\nerror = err.$(Process)\nlog = log\n"
        self.write("job.sub", f"{usual}{textwrap.dedent(commands)}\n{queue}\n")
        return self.json("submit", "job.sub")["cluster"]

    def open_gate(self):
        (self._hosts_folder / "gate").touch()

    def finish(self, cluster, status=0):
        self.roost("wait", cluster, "--timeout", 100, status=status)
        self.roost("fetch", cluster) if self.remote else None
        return sorted(self.json("history", cluster), key=lambda job: job["ProcId"])

    def jobs_when(self, cluster, constraint, count=1):
        def found():
            jobs = self.json("q", cluster, "--constraint", constraint)
            return len(jobs) == count and [jobs]

        return wait_until(found)[0]
