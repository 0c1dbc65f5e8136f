"""An admin who installs a pool on test hosts, and hosts that are only data."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from roost.install.changes import Run
from roost.install.facts import Facts
from roost.install.plan import Host, Identity, Plan
from roost.install.step import File, Output, Site
from tests.support.dialogue import Dialogue
from tests.support.hosts import ROOST, running_hosts

CHECKOUT = Path(__file__).parents[2]
NIS = {"ypserv": "ypserv", "ypbind": "ypbind-mt", "ypcat": "yp-tools", "rpcbind": "rpcbind", "make": "make"}
FIRST = 'name = "node1"\nroles = ["manager", "submit", "execute"]'


def skip_without(programs):
    """`programs` maps each to its package."""
    for program, package in programs.items():
        if not shutil.which(program, path="/usr/sbin:/usr/bin:/sbin:/bin"):
            pytest.skip(f"the test hosts need the package {package}")


@contextmanager
def bare_hosts(folder, count, *, shared_home=False):
    """The admin of new hosts, which are gone afterwards."""
    skip_without({"sudo": "sudo", "openssl": "openssl"})
    with running_hosts(folder / "hosts", count, shared_home) as hosts:
        yield Admin(hosts, folder, count)


class Admin:
    """Has a copy of Roost, since any edit to the one that installs is an upgrade."""

    def __init__(self, hosts, folder, count):
        self.hosts = hosts
        self.names = [f"node{number}" for number in range(1, count + 1)]
        self.folder = folder / "admin"
        self.software = folder / "software"
        self.config = self.folder / "ssh_config"
        self.plan = self.folder / "lab.toml"
        self.folder.mkdir()
        for part in ("console", "daemons", "themes", "sample_pool"):
            shutil.copytree(CHECKOUT / part, self.software / part)
        self.env = {k: value for k, value in os.environ.items() if not k.startswith(("SSH_", "ROOST_"))} | {
            "PYTHONPATH": f"{self.software}/console:{self.software}/daemons",
            "ROOST_HOME": str(self.folder / "roost"),
            "ROOST_SSH_CONFIG": str(self.config),
        }
        self.configure()
        self.write_plan()

    def configure(self, *lines, key=None, known_hosts=None):
        """Writes the SSH configuration: these lines, and then what gets into any host."""
        # Patient, for the pool's verbs: the hosts share this machine's cores.
        defaults = [*self.hosts.ssh_settings(key, known_hosts), "ServerAliveInterval 30"]
        self.config.write_text("\n".join([*lines, *defaults, ""]))

    def write_plan(self, tables="", *, user="root", policy="always", hosts=None):
        """By default node1 has every role, and the others execute."""
        hosts = hosts or [FIRST, *(f'name = "{name}"' for name in self.names[1:])]
        head = f'[pool]\nname = "lab"\npolicy = "{policy}"\n[ssh]\nuser = "{user}"\n{tables}\n'
        self.plan.write_text(head + "".join(f"[[hosts]]\n{host}\n" for host in hosts))

    def roost(self, *args, status=0):
        """Runs `roost` with no terminal, and checks its exit status and that it stays calm."""
        done = subprocess.run(
            self.hosts.beside(ROOST, *args),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.env,
            start_new_session=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def at_terminal(self, *args):
        return Dialogue(self.hosts.beside(ROOST, *args), cwd=self.folder, env=self.env)

    def install(self, status=0):
        return json.loads(self.roost("install", self.plan, "--yes", "--json", status=status).stdout)

    def pending(self, status=0):
        return json.loads(self.roost("install", self.plan, "--dry-run", "--json", status=status).stdout)

    def as_user(self, node, user, script):
        """In a login shell, as after `ssh user@node`."""
        return self.hosts.shell(node, shlex.join(["runuser", "-l", user, "-c", f"set -e; {script}"]))

    def footprint(self, node):
        """All that an install could change on a host: files, with their modes, and what runs."""
        script = r"""
            folders="/etc /opt /srv /usr/local/bin /var/yp"
            find $folders -printf '%p %y %m %U %l\n' | sort
            find $folders -type f -size -64k ! -path '/opt/*' -exec md5sum {} + | sort -k 2
            ls /var/lib; domainname
            cat /proc/[0-9]*/comm 2>/dev/null | grep -E 'yp|rpc' | sort
        """
        by_shadow_utils = ("/etc/passwd-", "/etc/group-", "shadow-", "/etc/subuid-", "/etc/subgid-")
        lines = self.hosts.shell(node, script).splitlines()
        return {line for line in lines if not any(name in line for name in by_shadow_utils)}


def verified(result):
    return [check["Host"] for check in result["Checks"] if check["Passed"]]


class Described:
    """A host as a step reads it. `outputs` maps some words of a command to its stdout; others fail."""

    def __init__(self, files, outputs):
        self._files = files
        self._outputs = outputs

    def file(self, path):
        found = self._files.get(path, File("missing"))
        return File("file", found) if isinstance(found, str) else found

    def output(self, *argv):
        answers = (Output(0, out) for words, out in self._outputs.items() if words in " ".join(argv))
        return next(answers, Output(1))


def lab_plan(**tables):
    hosts = (Host("node1", ("manager", "submit", "execute")), Host("node2"), Host("node3"))
    return Plan(**{"pool": Identity("lab"), "hosts": hosts, **tables})


def lab_facts(**differences):
    """Of node1 to node3. Each argument gives one host's facts, or None if it is down."""
    every = {f"node{n}": {"address": f"10.0.0.{n}"} for n in (1, 2, 3)}
    return {
        name: Facts(**usual | differences.get(name, {}))
        for name, usual in every.items()
        if differences.get(name, {}) is not None
    }


def site(name, plan=None, *, files=(), outputs=(), **differences):
    plan = plan or lab_plan()
    return Site(plan, plan.host(name), Described(dict(files), dict(outputs)), lab_facts(**differences))


def commands(actions):
    """Each program as one line. A script is shown by its arguments alone."""
    runs = [list(action.argv) for action in actions if isinstance(action, Run)]
    return [" ".join(["script", *argv[4:]] if argv[:2] == ["sh", "-ec"] else argv) for argv in runs]
