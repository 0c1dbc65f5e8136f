"""Getting to root on the hosts. A dry run needs all of it."""

import shutil
import subprocess

import pytest

from tests.support.installing import bare_hosts
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow

PASSWORD = "s3cret $word'"
ADD_BOSS = """
useradd -m -u 1700 boss; chpasswd; cp -r /root/.ssh /home/boss; chown -R boss /home/boss
echo 'boss ALL=(ALL) ALL' >/etc/sudoers.d/boss
useradd -m -u 1701 -p '*' guest; cp -r /root/.ssh /home/guest; chown -R guest /home/guest
echo 'guest ALL=(ALL) NOPASSWD: /bin/true' >/etc/sudoers.d/guest
echo 'Defaults:guest !authenticate' >>/etc/sudoers.d/guest
"""


@pytest.fixture(scope="module")
def shared_admin(tmp_path_factory):
    with bare_hosts(tmp_path_factory.mktemp("connecting"), 2) as admin:
        for node in admin.names:
            admin.hosts.shell(node, ADD_BOSS, f"boss:{PASSWORD}\n".encode())
        yield admin


@pytest.fixture
def admin(shared_admin):
    shared_admin.configure()
    shared_admin.write_plan()
    return shared_admin


def dry_run(admin, *dialogue):
    with admin.at_terminal("install", admin.plan, "--dry-run") as terminal:
        for question, reply in dialogue:
            terminal.answer(question, reply)
        terminal.expect("changes on 2 hosts")
        assert terminal.end() == 0
        return terminal.screen


def test_one_password_serves_every_login_and_sudo_and_is_kept_nowhere(admin):
    ports = {node: admin.hosts.another_sshd(node, "PubkeyAuthentication no") for node in admin.names}
    admin.configure(*(f"Host {node}\nPort {port}\nHostKeyAlias {node}" for node, port in ports.items()))
    admin.write_plan(user="boss")
    screen = dry_run(admin, ("assword", PASSWORD))
    assert screen.count("assword") == 1 and PASSWORD not in screen
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in admin.folder.rglob("*") if path.is_file()
    )


def test_a_wrong_sudo_password_is_asked_again(admin):
    admin.write_plan(user="boss")
    dry_run(admin, ("for sudo on", "wrong"), ("That was not accepted.\r\nPassword of boss", PASSWORD))


def test_sudo_that_cannot_be_had_is_explained(admin):
    admin.write_plan(user="boss")
    assert "sudo on node1 wants a password" in admin.roost("install", admin.plan, status=1).stderr
    admin.write_plan(user="guest")
    assert "guest cannot become root on node2: Sorry" in admin.roost("install", admin.plan, status=1).stderr


def test_a_passphrase_is_asked_once_and_each_new_host_key_once(admin, tmp_path):
    key = shutil.copy(admin.hosts.key, tmp_path / "locked")
    subprocess.run(["ssh-keygen", "-qp", "-a", "1", "-N", "open sesame", "-f", key], check=True)
    known = tmp_path / "known_hosts"
    known.write_text(admin.hosts.known_hosts.read_text().splitlines()[1] + "\n")
    admin.configure("Host node2", "ProxyJump root@node1", key=key, known_hosts=known)
    screen = dry_run(admin, ("SHA256:", "yes"), ("Passphrase for", "open sesame"))
    assert (screen.count("Trust it"), screen.count("Passphrase")) == (1, 1)


def test_a_changed_host_key_stops_the_install(admin, tmp_path):
    second = admin.hosts.known_hosts.read_text().splitlines()[1]
    (tmp_path / "known_hosts").write_text(f"node1 {second.partition(' ')[2]}\n{second}\n")
    admin.configure(known_hosts=tmp_path / "known_hosts")
    assert "key of node1 has changed" in admin.roost("install", admin.plan, "--yes", status=1).stderr
    admin.hosts.shell("node2", "test ! -e /opt/roost")


def test_a_key_that_only_the_agent_holds_gets_in(admin, tmp_path_factory, monkeypatch):
    socket = tmp_path_factory.mktemp("a") / "s"
    admin.configure(key="absent")
    assert "refused the login" in admin.roost("install", admin.plan, "--dry-run", status=1).stderr
    monkeypatch.setitem(admin.env, "SSH_AUTH_SOCK", str(socket))
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(socket.exists)
            subprocess.run(["ssh-add", "-q", admin.hosts.key], env=admin.env, check=True)
            dry_run(admin)
        finally:
            agent.terminate()
