"""The life of a pool on real hosts."""

import json
import shlex
import signal
import subprocess

import pytest

from tests.support.hosts import ROOST
from tests.support.installing import FIRST, NIS, bare_hosts, skip_without, verified

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SHARED = '[home]\nkind = "existing"\n[accounts]\nkind = "nis"'
ODD = '/srv/it\'s a "$(touch odd)" `dir`; #1'


def test_bare_hosts_become_a_pool_and_then_what_they_were(tmp_path):
    skip_without(NIS)
    with bare_hosts(tmp_path, 3, shared_home=True) as admin:
        shell = admin.hosts.shell
        shell("node1", "useradd -m -u 1500 -s /bin/bash ana; chmod 700 /home/ana")
        shell(
            "node2", "sed 's/.* node2$/127.0.1.1 node2/' /etc/hosts >/tmp/hosts; cat /tmp/hosts >/etc/hosts"
        )
        hosts = [FIRST, 'name = "node2"\nroles = ["submit", "execute"]', 'name = "node3"\npolicy = "always"']
        admin.write_plan(
            SHARED + '\n[settings]\nSTART = "false"', user="admin", policy="desktop", hosts=hosts
        )
        before = {node: admin.footprint(node) for node in admin.names}

        dry_run = admin.roost("install", admin.plan, "--dry-run")
        assert (
            "+passwd:" in dry_run.stdout
            and "node2: note: Its own name resolves to 127.0.1.1" in dry_run.stderr
        )
        assert "add --yes" in admin.roost("install", admin.plan, status=1).stderr
        assert {node: admin.footprint(node) for node in admin.names} == before

        assert verified(admin.install()) == admin.names
        slots = json.loads(admin.roost("--pool", "lab", "status", "--json").stdout)
        assert {slot["Machine"] for slot in slots} == set(admin.names)
        job = "roost run --wait --output where -- sh -c 'id -un; hostname' >&2; cat where"
        assert admin.as_user("node2", "ana", job).split() == ["ana", "node3"]
        assert admin.as_user("node2", "ana", "/opt/roost/current/bin/python -c 'import roost.tui.app'") == ""
        shell("node1", "cp -r /root/.ssh /home/ana; chown -R ana /home/ana")
        assert (
            subprocess.check_output(admin.hosts.beside("ssh", "-F", admin.config, "ana@node3", "id -u"))
            == b"1500\n"
        )
        assert "lacks the console" in admin.as_user("node3", "ana", "! roost --pool ssh://node1 q 2>&1")
        assert "834" in shell("node2", "rpcinfo -p node1 | grep ypserv")
        assert shell("node3", "ls /etc/roost/tls").split() == ["ca.pem", "host.key", "host.pem"]

        installed = {node: admin.footprint(node) for node in admin.names}
        assert admin.install() == {
            "Pool": "lab",
            "Changes": [],
            "RolledBack": False,
            "Failed": [],
            "Checks": [],
        }
        assert {node: admin.footprint(node) for node in admin.names} == installed

        admin.roost("--pool", "lab", "uninstall", "--yes")
        assert {node: admin.footprint(node) for node in admin.names} == before
        assert shell("node1", "cat /home/ana/where").split() == ["ana", "node3"]
        assert "lab" not in admin.roost("pools").stdout


def test_an_upgrade_keeps_the_queue_and_odd_paths_stay_text(tmp_path):
    with bare_hosts(tmp_path, 1) as admin:
        folders = "".join(
            f"{key} = {json.dumps(f'{ODD}/{key}')}\n" for key in ("software", "state", "commands")
        )
        admin.write_plan(f"[folders]\n{folders}")
        assert verified(admin.install()) == ["node1"]
        admin.as_user("node1", "admin", "roost run --hold -- true")

        version = admin.software / "daemons" / "roostd" / "__init__.py"
        version.write_text(version.read_text() + '__version__ = "99.0"\n')
        result = admin.install()
        assert [change["Step"] for change in result["Changes"]] == ["software", "software", "daemons"]
        assert admin.as_user("node1", "admin", "roost --version") == "roost 99.0\n"
        assert "/99.0-" in admin.hosts.shell(
            "node1", "cat /proc/$(cat /etc/roost/state/run/master.pid)/cmdline"
        )
        (job,) = json.loads(admin.as_user("node1", "admin", "roost q --json"))
        assert (job["Owner"], job["JobStatus"]) == ("admin", 5)

        admin.hosts.shell(
            "node1", "/etc/init.d/roost stop; /etc/rc2.d/S*roost start; /etc/init.d/roost status"
        )
        admin.roost("uninstall", admin.plan, "--yes")
        admin.hosts.shell("node1", f"test ! -e {shlex.quote(ODD)}; test ! -e /odd")


def test_an_interrupted_run_is_finished_and_a_reinstalled_manager_gets_its_hosts_back(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        command = admin.hosts.beside(ROOST, "install", admin.plan, "--yes")
        for moment in ("Send Roost", "Certify it"):
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=admin.env) as run:
                assert any(moment in line for line in run.stderr)
                run.send_signal(signal.SIGKILL)
        assert verified(admin.install()) == admin.names
        assert admin.pending() == []

        wipe = "/etc/init.d/roost stop; rm -rf /etc/roost /opt/roost /var/lib/roost* /etc/init.d/roost"
        admin.hosts.shell("node1", wipe)
        result = admin.install()
        assert [each["Step"] for each in result["Changes"] if each["Host"] == "node2"] == ["certificates"]
        assert verified(result) == admin.names
