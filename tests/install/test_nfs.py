"""The NFS steps as data: facts and files in, changes out. `make test-vm` carries them out."""

from dataclasses import replace

import pytest

from roost.install.changes import Block, Call, Run, Write
from roost.install.facts import Account, Facts, Mount
from roost.install.on_host.blocks import with_block
from roost.install.plan import Home, Host, Identity, Plan, Ports
from roost.install.step import File, Output, Site
from roost.install.steps import nfs
from roost.install.steps.nfs_client import FSTAB, MOUNTS, UNIT_FILE, NfsClient
from roost.install.steps.nfs_server import EXPORTS, NfsServer

ADDRESSES = {"node1": "10.0.0.1", "node2": "10.0.0.2", "node3": "10.0.0.3"}
MOUNTED = "10.0.0.1:/home /home nfs4 rw,vers=4.2,hard,proto=tcp 0 0\n"
ADMIN = Account("admin", 1000, 1000, home="/home/admin")
ODD_PATH = '/srv/ana\'s "lab" #1 $HOME 100%\\x'


class Disk(dict):
    """A host's files, as text or `File`, and what its programs print."""

    def file(self, path):
        found = self.get(path, File("missing"))
        return File("file", found) if isinstance(found, str) else found

    def output(self, *argv):
        return self.get(argv[0], Output(0))

    def take(self, changes):
        for action in actions(changes):
            if isinstance(action, Write):
                self[action.path] = action.text
            elif isinstance(action, Block):
                self[action.path] = with_block(self.file(action.path).text, action.text)


def site(name, files=(), *, facts=(), others=(), port=2049, hosts=ADDRESSES, **home):
    plan = Plan(
        Identity("lab"),
        tuple(map(Host, hosts)),
        home=Home("nfs", "node1", **home),
        ports=Ports(nfs=port),
    )
    everyone = {host: Facts(address=address, **dict(others)) for host, address in hosts.items() if address}
    everyone[name] = Facts(address=hosts[name], **dict(facts))
    return Site(plan, plan.host(name), Disk(files), everyone)


def folder(*names):
    return File("folder", names=names)


def actions(changes):
    return [action for change in changes for action in change.do]


def commands(changes):
    return [list(action.argv) for action in actions(changes) if isinstance(action, Run)]


def written(step, site, path):
    site.read.take(list(step.changes(site)))
    return [line for line in site.read[path].splitlines() if not line.startswith("#")]


def summaries(step, site):
    return [change.summary for change in step.changes(site)]


def blocking(step, site):
    return "\n".join(problem.message for problem in step.problems(site) if problem.blocks)


def notes(step, site):
    return "\n".join(problem.message for problem in step.problems(site) if not problem.blocks)


def test_the_server_exports_and_the_others_mount():
    sites = [site(name) for name in ADDRESSES]
    assert [NfsServer().applies(each) for each in sites] == [True, False, False]
    assert [NfsClient().applies(each) for each in sites] == [False, True, True]
    assert NfsClient().waits_for(sites[1]) == "node1"


def test_a_pool_of_one_host_needs_no_nfs():
    assert not NfsServer().applies(site("node1", hosts={"node1": "10.0.0.1"}))


@pytest.mark.parametrize(
    ("manager", "server", "client"),
    [("apt", "nfs-kernel-server", "nfs-common"), ("dnf", "nfs-utils", "nfs-utils")],
)
def test_packages_go_by_the_names_of_the_system(manager, server, client):
    facts = {"package_manager": manager}
    assert NfsServer().packages(site("node1", facts=facts)) == [server]
    assert NfsClient().packages(site("node2", facts=facts)) == [client]


def test_one_fixed_port_is_served_opened_and_mounted():
    server = site("node1", port=12049)
    assert [opening[:2] for opening in NfsServer().openings(server)] == [(12049, "tcp")]
    assert "port=12049" in written(NfsServer(), server, "/etc/nfs.conf.d/roost.conf")
    [mount, *_] = commands(NfsClient().changes(site("node2", port=12049)))
    assert "port=12049" in mount[4].split(",")


def test_the_export_names_each_other_host_and_squashes_root():
    assert written(NfsServer(), site("node1"), EXPORTS) == [
        "/home 10.0.0.2(rw,sync,root_squash,no_subtree_check)",
        "/home 10.0.0.3(rw,sync,root_squash,no_subtree_check)",
    ]


def test_with_no_address_known_the_home_is_exported_to_nobody_rather_than_to_all():
    server = site("node1", hosts={"node1": "10.0.0.1", "node2": ""})
    assert written(NfsServer(), server, EXPORTS) == []
    assert "NFS will refuse node2" in notes(NfsServer(), server)


def test_a_home_on_a_disk_of_its_own_is_exported_only_while_that_is_mounted():
    server = site("node1", facts={"mounts": (Mount("/home", "/dev/sdb1", "xfs"),)})
    assert all(line.endswith(",mountpoint)") for line in written(NfsServer(), server, EXPORTS))


def test_a_working_server_is_left_alone_and_a_new_host_does_not_restart_it():
    running = {
        "/home": folder(),
        "/proc/fs/nfsd/threads": "8\n",
        "/var/lib/nfs/etab": "/home\t10.0.0.2(rw)\n",
    }
    server = site("node1", running)
    server.read.take(list(NfsServer().changes(server)))
    assert summaries(NfsServer(), server) == []
    grown = site("node1", server.read, hosts=ADDRESSES | {"node4": "10.0.0.4"})
    assert commands(NfsServer().changes(grown)) == [["exportfs", "-ra"]]
    server.read["/proc/fs/nfsd/threads"] = "0\n"
    assert summaries(NfsServer(), server) == ["Serve NFS on port 2049, now and at boot"]


def test_the_admins_own_export_of_the_home_is_pointed_out():
    assert "exports /home too" in notes(NfsServer(), site("node1", {"/etc/exports": '"/home" *(rw)\n'}))
    assert not notes(NfsServer(), site("node1", {"/etc/exports": "# /home *(rw)\n/home2 *(rw)\n"}))


def test_a_server_cannot_export_what_it_mounts_itself():
    server = site("node1", facts={"mounts": (Mount("/home", "filer:/home", "nfs4"),)})
    assert 'from filer:/home itself. Write kind = "existing"' in blocking(NfsServer(), server)


@pytest.mark.parametrize(("step", "name"), [(NfsServer(), "node1"), (NfsClient(), "node2")])
def test_a_link_a_file_and_a_kernel_without_nfs_are_named(step, name):
    assert "leads to /var/home" in blocking(step, site(name, {"realpath": Output(0, "/var/home\n")}))
    assert "/home is a file" in blocking(step, site(name, {"/home": "text"}))
    assert "no nfs" in notes(step, site(name, {"modprobe": Output(1)}))
    built_in = {"modprobe": Output(1), "/proc/filesystems": "nodev\tnfs\nnodev\tnfsd\n"}
    assert not notes(step, site(name, built_in))


def test_under_systemd_a_unit_mounts_the_home_until_it_works():
    client = site("node2")
    assert ["systemctl", "enable", "roost-home"] in commands(NfsClient().changes(client))
    unit = written(NfsClient(), client, UNIT_FILE)
    mount = "mount -t nfs -o vers=4,port=2049,hard,nosuid,nodev,retry=0 10.0.0.1:/home /home"
    assert {f"ExecStart=/usr/bin/env {mount}", "Restart=on-failure", "StartLimitIntervalSec=0"} <= set(unit)
    assert FSTAB not in client.read


def test_without_systemd_fstab_mounts_it_in_the_background():
    client = site("node2", {FSTAB: "/dev/sda2 /home ext4 defaults 0 2\n"}, facts={"systemd": False})
    assert written(NfsClient(), client, FSTAB) == [
        "/dev/sda2 /home ext4 defaults 0 2",
        "10.0.0.1:/home /home nfs vers=4,port=2049,hard,nosuid,nodev,bg,retry=525600 0 0",
    ]


def test_an_ipv6_address_has_brackets_in_the_mount_and_none_in_the_export():
    hosts = {"node1": "fd00::1", "node2": "fd00::2"}
    assert commands(NfsClient().changes(site("node2", hosts=hosts)))[0][-2] == "[fd00::1]:/home"
    assert written(NfsServer(), site("node1", hosts=hosts), EXPORTS)[0].startswith("/home fd00::2(")


def test_a_path_with_shell_characters_stays_one_word_everywhere():
    field = r"/srv/ana's\040\042lab\042\040\0431\040$HOME\040100%\134x"
    assert written(NfsServer(), site("node1", path=ODD_PATH), EXPORTS)[0].split()[0] == field
    [line] = written(NfsClient(), site("node2", path=ODD_PATH, facts={"systemd": False}), FSTAB)
    assert line.split()[1] == field and next(nfs.rows(line))[1] == ODD_PATH
    client = site("node2", path=ODD_PATH)
    assert commands(NfsClient().changes(client))[0][-2:] == [f"10.0.0.1:{ODD_PATH}", ODD_PATH]
    [start] = (line for line in written(NfsClient(), client, UNIT_FILE) if line.startswith("ExecStart"))
    assert start.endswith(r''' "/srv/ana's \"lab\" #1 $$HOME 100%%\\x"''')


@pytest.fixture(params=[True, False], ids=["systemd", "init scripts"])
def installed(request):
    """A client that mounts the home, and so sees the server's files there."""
    client = site("node2", facts={"systemd": request.param})
    client.read.take(list(NfsClient().changes(client)))
    client.read.update({MOUNTS: MOUNTED, "/home": folder("ana")})
    return client


def test_a_mounted_home_is_left_alone_and_never_looked_into(installed):
    installed.read["/home"] = None  # reading it would fail here, as it would hang there
    assert summaries(NfsClient(), installed) == []
    assert list(NfsClient().problems(installed)) == []


def test_a_mount_that_has_gone_is_made_again_with_no_second_question_or_copy(installed):
    del installed.read[MOUNTS]
    assert not blocking(NfsClient(), installed)
    copying = replace(installed, plan=site("node2", if_occupied="copy").plan)
    assert summaries(NfsClient(), copying) == ["Mount /home from node1"]


@pytest.mark.parametrize("moved", [{"port": 12049}, {"hosts": ADDRESSES | {"node1": "10.0.0.9"}}])
def test_the_mount_follows_its_server(installed, moved):
    client = site("node2", installed.read, facts={"systemd": installed.facts.systemd}, **moved)
    assert not blocking(NfsClient(), client)
    remount, at_boot = NfsClient().changes(client)
    unmount, mount = commands([remount])[-2:]
    assert "umount" in unmount[2] and mount[0] == "mount" and at_boot.diff


@pytest.mark.parametrize(
    "files", [{MOUNTS: "filer:/h /home nfs rw 0 0\n"}, {FSTAB: "filer:/h\t/home\tnfs4\tdefaults\n"}]
)
def test_the_admins_own_mount_is_never_replaced(files):
    assert "It mounts /home from filer:/h already" in blocking(NfsClient(), site("node2", files))


def test_selinux_is_told_of_the_homes_once():
    def changes(state):
        files = {"getsebool": Output(0, f"use_nfs_home_dirs --> {state}\n")}
        return commands(NfsClient().changes(site("node2", files, facts={"selinux": True})))

    assert changes("off") == [["setsebool", "-P", "use_nfs_home_dirs", "on"], *changes("on")]


def test_files_that_would_be_hidden_stop_the_host_unless_the_plan_says_what_to_do():
    files = {"/home": folder("ana", "bob", "lost+found")}
    assert "/home holds ana, bob, which the shared home would hide" in blocking(
        NfsClient(), site("node2", files)
    )
    assert not blocking(NfsClient(), site("node2", {"/home": folder("lost+found")}))
    assert not blocking(NfsClient(), site("node2", files, path="/shared"))

    hiding, copying = (site("node2", files, if_occupied=choice) for choice in ("hide", "copy"))
    assert not blocking(NfsClient(), hiding) and "stays hidden" in notes(NfsClient(), hiding)
    assert not blocking(NfsClient(), copying)
    copy = "Copy what is in /home to node1, replacing nothing"
    assert summaries(NfsClient(), copying) == [copy, *summaries(NfsClient(), hiding)]


def test_a_mount_over_the_admins_home_is_proved_by_a_login_or_taken_back():
    files = {"/home": folder("admin"), "/home/admin/.ssh/authorized_keys": "ssh-ed25519 AAAA\n"}
    client = site("node2", files, facts={"login": "admin", "accounts": (ADMIN,)}, if_occupied="copy")
    _, keys, mount, _ = NfsClient().changes(client)
    assert keys.summary == "Add the SSH keys that admin has here to those on node1"
    assert isinstance(mount.do[-1], Call) and mount.all_or_nothing


@pytest.mark.parametrize("choice", ["hide", "copy"])
def test_an_admin_with_another_uid_on_the_server_is_not_locked_out(choice):
    facts, others = {"login": "admin", "accounts": (ADMIN,)}, {"accounts": (ADMIN._replace(uid=1001),)}
    client = site("node2", {"/home": folder("admin")}, facts=facts, others=others, if_occupied=choice)
    assert "admin has uid 1000 here and 1001 on node1" in blocking(NfsClient(), client)


def test_a_home_is_not_copied_into_the_hands_of_someone_else():
    bob, ana = Account("bob", 1001, 1001, home="/home/bob"), Account("ana", 1001, 1001)
    files = {"/home": folder("bob"), "/home/bob": folder()}
    client = site("node2", files, facts={"accounts": (bob,)}, others={"accounts": (ana,)}, if_occupied="copy")
    assert "a copy of /home/bob would belong to ana" in blocking(NfsClient(), client)
