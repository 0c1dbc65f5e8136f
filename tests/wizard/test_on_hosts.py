"""The wizard, driven by keys, on real hosts."""

import re
import shutil
import subprocess

import pytest
from textual.events import Key

from roost.install import saved
from roost.install.plan_file import read_plan
from tests.support import console
from tests.support.installing import NIS, bare_hosts, skip_without
from tests.support.wizard import open_wizard, tunnel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PASSWORD, PASSPHRASE = "s3cret $word'", "open sesame"
ADD_BOSS = """
useradd -m -d /srv/boss -u 1700 boss; chpasswd; cp -r /root/.ssh /srv/boss; chown -R boss /srv/boss
echo 'boss ALL=(ALL) ALL' >/etc/sudoers.d/boss
"""
BREAK_USERADD = r"""
cat >/usr/local/sbin/useradd <<'END'
#!/bin/sh
printf 'useradd: [bold]cannot\033[31m lock\n' >&2; exit 1
END
chmod +x /usr/local/sbin/useradd
"""


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """One screen may wait for a whole install."""
    monkeypatch.setattr(console, "PATIENCE", 180)


def add_boss(admin):
    for node in admin.names:
        admin.hosts.shell(node, ADD_BOSS, f"boss:{PASSWORD}\n".encode())


@pytest.fixture(scope="module")
def unchanged_hosts(tmp_path_factory):
    with bare_hosts(tmp_path_factory.mktemp("wizard"), 3) as admin:
        add_boss(admin)
        admin.hosts.shell("node1", "useradd -u 1500 ana")
        admin.hosts.shell("node2", "useradd -u 1501 ana; mkdir '/home/[red]x'")
        admin.hosts.shell("node3", "rm -r /home/admin")
        yield admin


@pytest.fixture
def admin(unchanged_hosts):
    """Of hosts that a test only looks at."""
    tunnel(unchanged_hosts)
    return unchanged_hosts


def fingerprint(admin, node):
    return admin.hosts.shell(node, "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1]


async def connect(wizard, hosts, user="root"):
    await wizard.name_hosts(hosts, user)
    await wizard.press("ctrl+n")


async def answer(wizard, question, keys):
    await wizard.shows(question)
    await wizard.type(keys)


async def apply(wizard):
    await wizard.at("Review", "^n Apply ▸")
    await wizard.press("ctrl+n")
    await answer(wizard, re.compile(r"Make \d+ changes"), "y")


async def test_from_the_first_screen_to_a_verified_pool_in_the_console(tmp_path, roost_home):
    skip_without(NIS)
    with bare_hosts(tmp_path, 3, shared_home=True) as admin:
        add_boss(admin)
        admin.hosts.shell("node1", "useradd -m -u 1600 mia")
        ports = {
            node: admin.hosts.another_sshd(node, "PubkeyAuthentication no", "Subsystem sftp internal-sftp")
            for node in admin.names
        }
        tunnel(admin, *(f"Host {node}\nPort {port}\nHostKeyAlias {node}" for node, port in ports.items()))
        async with open_wizard(ssh_config=admin.config) as wizard:
            await connect(wizard, "node[1-3]", "boss")
            await answer(wizard, "assword", f"{PASSWORD}\n")
            await wizard.at("Connect", "Every host was reached", "as boss, with sudo")
            await wizard.next("Facts", "Debian")
            await wizard.next("Roles")
            await wizard.next("Shared home", "(•) NFS")
            await wizard.press("down")
            await wizard.next("Accounts", "(•) NIS")
            await wizard.next("Owner policy")
            await wizard.next("Review", "^n Apply ▸")
            await wizard.press("G", "d")
            await wizard.shows("+++ /etc/init.d/roost")
            admin.hosts.shell("node2", "test ! -e /opt/roost")
            await apply(wizard)
            await wizard.next(
                "Verify", "lab is ready", *(re.compile(rf"{n} +▲ no +✓ Job") for n in admin.names)
            )
            await wizard.press("ctrl+n")
            await wizard.shows("● lab")
            await wizard.press("3")
            await wizard.shows(*admin.names)
        assert admin.hosts.shell("node3", "id -u mia") == "1600\n"
    assert saved.find("lab").accounts.kind == "nis"
    assert not (roost_home / "install-draft.toml").exists()
    assert not any(PASSWORD.encode() in path.read_bytes() for path in roost_home.rglob("*") if path.is_file())


async def test_a_failed_step_is_rolled_back_skipped_and_after_resuming_retried(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        tunnel(admin)
        admin.hosts.shell("node2", BREAK_USERADD)
        before = {node: admin.footprint(node) for node in admin.names}
        async with open_wizard((120, 36), ssh_config=admin.config) as wizard:
            await connect(wizard, "node1 node2")
            await wizard.at("Connect")
            for step, keys in [("Facts", ()), ("Roles", ()), ("Shared home", ("down", "down"))]:
                await wizard.next(step)
                await wizard.press(*keys)
            await wizard.next("Accounts")
            await wizard.press("down", "down")
            await wizard.next("Owner policy")
            await wizard.next("Review")

            await apply(wizard)
            await wizard.shows("node2 failed", r"useradd: [bold]cannot\x1b[31m lock")
            await wizard.press("escape")
            await wizard.at("Apply", "Wait until the work")
            await wizard.press("q")
            await answer(wizard, "Stop halfway?", "n")
            await answer(wizard, "node2 failed", "u")
            await answer(wizard, "Roll back this run?", "y")
            await wizard.shows("This run was rolled back")
            assert {node: admin.footprint(node) for node in admin.names} == before

            await wizard.press("escape")
            await apply(wizard)
            await answer(wizard, "node2 failed", "x")
            await wizard.next("Verify", "lab lacks node2", re.compile("node1 +▲ no +✓ Job"))

        async with open_wizard(ssh_config=admin.config) as wizard:
            await apply(wizard)
            await wizard.shows("node2 failed")
            admin.hosts.shell("node2", "rm /usr/local/sbin/useradd")
            await wizard.press("r")
            await wizard.next("Verify", "lab is ready", re.compile("node2 +▲ no +✓ Job"))


async def test_a_passphrase_and_a_sudo_password_are_hidden_and_asked_again_if_wrong(admin, tmp_path):
    key = shutil.copy(admin.hosts.key, tmp_path / "locked")
    subprocess.run(["ssh-keygen", "-qp", "-a", "1", "-N", PASSPHRASE, "-f", key], check=True)
    tunnel(admin, key=key)
    async with open_wizard(ssh_config=admin.config) as wizard:
        await connect(wizard, "node2", "boss")
        await answer(wizard, "Passphrase for", PASSPHRASE)
        await wizard.shows("•" * len(PASSPHRASE))
        await wizard.press("enter")
        await answer(wizard, "for sudo on node2", "wrong\n")
        await answer(wizard, "That was not accepted", f"{PASSWORD}\n")
        await wizard.shows("Connected as boss, with sudo")


async def test_the_wizard_can_be_quit_while_hosts_wait_to_ask(admin):
    async with open_wizard(ssh_config=admin.config) as wizard:
        await connect(wizard, "node[1-3]", "boss")
        await wizard.shows("for sudo on")
        wizard.app.post_message(Key("ctrl+c", None))
        await wizard.until(lambda: wizard.app.return_code == 0)


async def test_a_new_host_key_is_shown_and_trusted_only_on_a_yes(admin, tmp_path):
    known = tmp_path / "known_hosts"
    tunnel(admin, known_hosts=known)
    async with open_wizard(ssh_config=admin.config) as wizard:
        await connect(wizard, "node2")
        await answer(wizard, fingerprint(admin, "node2"), "\nn")
        await wizard.shows("No host was reached", "was not accepted")
        assert not known.exists()
        await wizard.press("r")
        await answer(wizard, "New host key", "y")
        await wizard.shows("Every host was reached")

        await wizard.press("escape", *"node[1-3]", "ctrl+n")
        await answer(wizard, "New host key", "a")
        await wizard.shows("Every host was reached", "node3")
    assert len(known.read_text().splitlines()) == 3


async def test_a_changed_host_key_stops_that_host(admin, tmp_path, roost_home):
    first = admin.hosts.known_hosts.read_text().splitlines()[0]
    (tmp_path / "known_hosts").write_text(f"{first}\nnode2 {first.partition(' ')[2]}\n")
    tunnel(admin, known_hosts=tmp_path / "known_hosts")
    async with open_wizard(ssh_config=admin.config) as wizard:
        await connect(wizard, "node1 node2")
        await wizard.says("1 of 2 were reached", "someone may be posing as that host")
        await wizard.press("ctrl+n")
        await answer(wizard, "Go on without node2?", "n")
        await answer(wizard, "1 of 2 were reached", "x")
        await answer(wizard, "Take node2 out", "y")
        await wizard.shows("Every host was reached")
    assert read_plan(roost_home / "install-draft.toml").names == ["node1"]


async def test_problems_are_named_and_no_home_is_covered_unasked(admin, roost_home):
    async with open_wizard(ssh_config=admin.config) as wizard:
        await connect(wizard, "node[1-3]")
        await wizard.at("Connect")
        await wizard.next("Facts", re.compile("node2.*▲ checkpoints, uids"))
        await wizard.press("down")
        await wizard.says("ana has uid 1500 on node1 and 1501 on node2")
        await wizard.next("Roles")
        await wizard.next("Shared home", "/home on node2 holds [red]x, admin.")
        await wizard.press("ctrl+n")
        await wizard.at("Shared home", "( ) Copy", "( ) Hide", "✗ Choose one")
        await wizard.press("space")
        await wizard.next("Accounts")
        await wizard.next("Owner policy")
        await wizard.next("Review")
        await wizard.pilot.resize_terminal(200, 60)
        await wizard.shows(re.compile("node2 +Copy what is in /home to node1"))
        await wizard.press("left")
        await wizard.shows("← node3 →")
        await wizard.hides("Copy what is in")
    assert read_plan(roost_home / "install-draft.toml").home.if_occupied == "copy"
