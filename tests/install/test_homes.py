"""Carrying a client's homes to the server, with real tar, and then over real SSH."""

import os
import subprocess
import sys

import pytest

from roost.install.on_host.homes import Receiver, Sender
from tests.support.installing import bare_hosts


@pytest.fixture
def client(tmp_path):
    (tmp_path / "client" / "ana").mkdir(parents=True)
    (tmp_path / "client" / "ana" / "draft").write_text("from the client")
    return tmp_path / "client"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "server").mkdir()
    return tmp_path / "server"


def carry(client, server):
    sender, receiver = Sender(str(client)), Receiver(str(server), "node2")
    for piece in iter(sender.read, ""):
        receiver.write(piece)
    receiver.write("")


def names(folder):
    return sorted(os.listdir(folder))


def test_files_arrive_whole_whatever_their_names(client, server):
    odd, large = ["--exclude=ana", "a\\tb $(c)", os.fsdecode(b"caf\xe9")], os.urandom(3 << 20)
    for name in odd:
        (client / name).write_bytes(large)
    (client / "ana" / "link").symlink_to("/nowhere")
    (client / "ana").chmod(0o700)
    (client / "lost+found").mkdir()
    carry(client, server)
    assert names(server) == sorted([*odd, "ana"])
    assert all((server / name).read_bytes() == large for name in odd)
    assert os.readlink(server / "ana" / "link") == "/nowhere"
    assert (server / "ana").stat().st_mode & 0o777 == 0o700


def test_a_home_that_the_server_has_too_is_put_beside_it_and_only_once(client, server):
    (server / "ana").mkdir()
    (server / "ana" / "draft").write_text("from the server")
    carry(client, server)
    carry(client, server)
    (client / "ana" / "draft").write_text("rewritten")
    carry(client, server)
    assert {name: (server / name / "draft").read_text() for name in names(server)} == {
        "ana": "from the server",
        "ana.node2": "from the client",
        "ana.node2.2": "rewritten",
    }


def test_a_link_on_the_server_is_not_followed(client, server, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (server / "ana").symlink_to(tmp_path / "elsewhere")
    carry(client, server)
    assert names(tmp_path / "elsewhere") == [] and names(server / "ana.node2") == ["draft"]


def test_a_copy_that_is_cut_short_says_so_and_leaves_nothing(client, server):
    (client / "ana" / "large").write_bytes(os.urandom(3 << 20))
    sender, receiver = Sender(str(client)), Receiver(str(server), "node2")
    first, *_ = iter(sender.read, "")
    receiver.write(first)
    with pytest.raises(OSError, match="Unexpected EOF"):
        receiver.write("")
    assert names(server) == []


COPY = """
import asyncio, sys
from pathlib import Path
from roost.install.fleet import Fleet
from roost.install.operator import Operator
from roost.install.pipeline import Installation
from roost.install.plan import Home, Host, Identity, Plan, Ssh
from roost.install.step import Step
from roost.install.steps import local_homes

class CopyAlone(Step):
    name = "copy"
    def applies(self, site): return site.name == "node2"
    def changes(self, site): return local_homes.changes(site)

async def main():
    hosts = (Host("node1", ("manager", "submit")), Host("node2"))
    plan = Plan(Identity("lab"), hosts, Ssh("admin"), Home("nfs", if_occupied="copy"))
    async with Fleet(Operator(), Path(sys.argv[1])) as fleet:
        installation = Installation(plan, fleet, [CopyAlone()])
        outcome = await installation.apply(await installation.review())
        assert not outcome.failed, outcome.failed

asyncio.run(main())
"""


@pytest.fixture
def hosts(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        yield admin.hosts


@pytest.mark.slow
def test_owners_and_the_admins_keys_reach_the_server_once(hosts):
    keys = "/home/admin/.ssh/authorized_keys"
    hosts.shell("node1", f"truncate --size -1 {keys}")  # no newline at its end
    before = hosts.shell("node1", f"cat {keys}")
    hosts.shell("node2", f"echo 'ssh-ed25519 AAAA laptop' >>{keys}; install -d -o 4321 -m 700 /home/bob")
    for _ in range(2):
        subprocess.run(hosts.beside(sys.executable, "-c", COPY, hosts.folder / "ssh_config"), check=True)
    assert hosts.shell("node1", "ls -A /home") == "admin\nadmin.node2\nbob\n"
    assert hosts.shell("node1", "stat -c '%u %a' /home/bob") == "4321 700\n"
    assert hosts.shell("node1", f"cat {keys}") == f"{before}\nssh-ed25519 AAAA laptop\n"
    assert hosts.shell("node2", "ls -A /home") == "admin\nbob\n"
