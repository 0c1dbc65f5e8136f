"""Real SSH hosts on this machine, made by `test-hosts`, with accounts to log in to."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psutil
import pytest

import roost
import roostd

TOOL = Path(__file__).with_name("test-hosts")
ROOST = Path(sys.executable).with_name("roost")
HOST_ROOST = "/opt/roost-under-test/bin/roost"
_HOST_PYTHON = "/usr/bin/python3"  # ours may be under /root or /tmp, which are empty on a host


def skip_unless_possible():
    if os.geteuid() != 0:
        pytest.skip("test hosts need root")
    for program, package in [
        ("/usr/sbin/sshd", "openssh-server"),
        ("ssh", "openssh-client"),
        ("ip", "iproute2"),
        (_HOST_PYTHON, "python3"),
    ]:
        if not shutil.which(program, path="/usr/sbin:/usr/bin:/sbin:/bin"):
            pytest.skip(f"test hosts need the package {package}")
    if subprocess.run([_HOST_PYTHON, "-c", "import sys; sys.exit(sys.version_info < (3, 10))"]).returncode:
        pytest.skip(f"test hosts need Python 3.10 or newer at {_HOST_PYTHON}")
    if subprocess.run(["unshare", "-nmuipf", "true"], capture_output=True).returncode:
        pytest.skip("test hosts need the right to make namespaces")


class Hosts:
    """node1 to nodeN. Only what runs `beside` them can reach them."""

    def __init__(self, folder):
        self.folder = folder
        self.key = folder / "id"
        self.known_hosts = folder / "known_hosts"
        self.homes = folder / "test-hosts.state" / "home"  # the hosts' /home, as we see it
        self._accounts = count(1)
        self._ports = count(2200)

    def up(self, nodes, shared_home=True):
        env = os.environ | {"SHARED_HOME": str(int(shared_home))}
        subprocess.run([TOOL, "up", self.folder, str(nodes)], env=env, check=True)

    def down(self):
        subprocess.run([TOOL, "down", self.folder], check=True)

    def ssh_settings(self, key=None, known_hosts=None):
        """The lines of an SSH configuration that get into any host."""
        return [
            "Host *",
            f'IdentityFile "{key or self.key}"',
            f'UserKnownHostsFile "{known_hosts or self.known_hosts}"',
            "ConnectTimeout 60",
        ]

    def beside(self, *argv):
        return [str(word) for word in (TOOL, "exec", self.folder, "ctl", *argv)]

    def shell(self, node, script, input=b""):
        """Runs a script as root on a host, and returns its stdout."""
        argv = [TOOL, "exec", self.folder, node, "sh", "-ec", script]
        done = subprocess.run(argv, input=input, capture_output=True)
        assert done.returncode == 0, f"{script}: {done.stderr.decode()}"
        return done.stdout.decode()

    def install_roost(self, node):
        """The code under test goes to HOST_ROOST, which is on nobody's PATH."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for package in (roost, roostd, psutil):
                tar.add(package.__path__[0], package.__name__, filter=_source_only)
        venv = Path(HOST_ROOST).parents[1]
        launcher = f"#!{venv}/bin/python\nimport sys\nfrom roost.cli import main\nsys.exit(main())"
        script = f"""
            umask 022; {_HOST_PYTHON} -m venv --without-pip {venv}; cd {venv}/lib/python*/site-packages
            tar -x --no-same-owner; chmod -R a+rX .; {venv}/bin/python -m compileall -q . || :
            echo '{launcher}' >{HOST_ROOST}; chmod 755 {HOST_ROOST}
        """
        self.shell(node, script, archive.getvalue())

    def add_account(self, node):
        """A new user, who accepts our key and has `roost` in ~/.local/bin."""
        user = f"tester{next(self._accounts)}"
        script = f"""
            useradd -l -m -k /dev/null -N -s /bin/bash -p '*' {user}; cd /home/{user}
            mkdir -p .ssh .local/bin; cp /root/.ssh/authorized_keys .ssh; ln -s {HOST_ROOST} .local/bin
            chown -hR {user}: .
        """
        self.shell(node, script)
        return user

    def another_sshd(self, node, *settings):
        """Starts an sshd with these lines as its configuration, and returns its port."""
        port = next(self._ports)
        script = f"""
            cat >/run/sshd-{port}.conf
            /usr/sbin/sshd -f /run/sshd-{port}.conf -p {port} -o PidFile=/run/sshd-{port}.pid
            timeout 30 sh -c 'until [ -s /run/sshd-{port}.pid ]; do sleep 0.02; done'
        """
        self.shell(node, script, "\n".join([*settings, "UsePAM yes", ""]).encode())
        return port


@contextmanager
def running_hosts(folder, nodes, shared_home=True):
    """Skips the test where there can be none."""
    skip_unless_possible()
    hosts = Hosts(folder)
    hosts.up(nodes, shared_home)
    try:
        yield hosts
    finally:
        hosts.down()


def _source_only(member):
    return None if {"__pycache__", "tui", "tests"} & set(member.name.split("/")) else member


class Visitor:
    """A person at a laptop, with a home and a working folder there, and an account on node1."""

    def __init__(self, hosts, folder):
        self.hosts = hosts
        self.user = hosts.add_account("node1")
        self.address = f"ssh://{self.user}@node1"
        self.home = folder / "home"
        self.folder = folder / "work"
        self.config = self.home / ".ssh" / "config"
        self.config.parent.mkdir(parents=True)
        self.folder.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("SSH_")}
        self.env["HOME"] = str(self.home)
        self.configure()

    def configure(self, *lines, key=None, known_hosts=None):
        """Writes ~/.ssh/config: these lines, and then what gets into any host."""
        defaults = self.hosts.ssh_settings(key, known_hosts)
        self.config.write_text("\n".join([*lines, *defaults, ""]))

    def command(self, *args, pool=None):
        return self.hosts.beside(ROOST, "--pool", pool or self.address, *args)

    def roost(self, *args, pool=None, input="", status=0):
        """Runs `roost` with no terminal, and checks its exit status and that it stays calm."""
        done = subprocess.run(
            self.command(*args, pool=pool),
            input=input,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.env,
            start_new_session=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "paramiko" not in done.stderr, done.stderr
        return done

    def on_host(self, script, input=""):
        """Runs a script as the account, in its home."""
        as_user = ["runuser", "-u", self.user, "--", "sh", "-ec", f"cd; {script}"]
        return self.hosts.shell("node1", shlex.join(as_user), input.encode())

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def tunnel(self, *lines):
        """Lets this very process reach node1. Returns the file that holds the latest tunnel's pid."""
        pid_file = self.home / "tunnel.pid"
        forward = self.hosts.beside(
            "ssh", "-F", self.hosts.folder / "ssh_config", "root@node1", "-W", "%h:%p"
        )
        script = f"echo $$ >{shlex.quote(str(pid_file))}; exec {shlex.join(forward)}"
        self.configure(f"ProxyCommand sh -c {shlex.quote(script)}", *lines)
        return pid_file

    def leave(self):
        self.on_host(f"test ! -d .local/state || {HOST_ROOST} down")
