"""The life of one pool, from bare guests to its removal. Each test goes on from where the last one ended.

node1 is the manager, serves NFS and NIS, and has a firewall. node2 runs the jobs, and its /home is a file
system of its own with people's files in it. The admin logs in with sudo, by a key kept under /home.
"""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.vm.admin import Admin
from tests.vm.guests import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

PLAN = """
[pool]
name = "lab"
policy = "always"
[ssh]
user = "admin"
[home]
kind = "nfs"
{home}
[accounts]
kind = "{accounts}"
[ports]
nfs = {port}
[[hosts]]
name = "node1"
ssh = "{login}@node1"
roles = ["manager", "submit"]
[[hosts]]
name = "node2"
roles = ["submit", "execute"]
"""
ODD_PATH = '/srv/ana\'s "lab" #1 $HOME 100%'
SYSTEM_FILES = "/etc/fstab /etc/nsswitch.conf"

NODE1 = """
echo '127.0.1.1 node1' >>/etc/hosts
useradd --create-home --uid 1200 --password '*' ana
cp -r /root/.ssh /home/ana; echo 'a secret' >/home/ana/input; chown -R ana: /home/ana; chmod 700 /home/ana
apt-get -qq update; apt-get -qq install --no-install-recommends ufw
ufw allow 22/tcp; ufw --force enable
"""
NODE2 = """
echo '127.0.1.1 node2' >>/etc/hosts
cp -a /home /srv/disk; echo '/srv/disk /home none bind 0 0' >>/etc/fstab; mount /home
useradd --create-home --uid 1300 --password '*' bob; runuser -u bob -- sh -c 'echo thesis >/home/bob/draft'
runuser -u admin -- sh -c 'echo notes >/home/admin/only-on-node2'
"""


class Lab(Admin):
    def __init__(self, network):
        super().__init__(network)
        self.guests = self.node1, self.node2 = network.guests
        self.write_plan()

    def write_plan(self, home="", accounts="nis", port=2049, login="admin"):
        self.plan.write_text(PLAN.format(home=home, accounts=accounts, port=port, login=login))

    def on_both(self, action):
        with ThreadPoolExecutor() as threads:
            return list(threads.map(action, self.guests))

    def ads_of_node2(self):
        done = self.node1.attempt("roost status --json --constraint 'Machine == \"node2\"'")
        return json.loads(done.stdout) if done.returncode == 0 else []

    def node2_complains(self):
        return any("/home" in str(ad.get("Problems")) for ad in self.ads_of_node2())

    def node2_is_well(self):
        return (ads := self.ads_of_node2()) and not any(ad.get("Problems") for ad in ads)


def nfs_mounts(guest):
    listing = guest.attempt("findmnt --json --list --types nfs4").stdout
    return {each["target"]: each for each in json.loads(listing)["filesystems"]} if listing else {}


@pytest.fixture(scope="module")
def lab(network):
    lab = Lab(network)
    for guest in lab.guests:
        guest.power_on()

    def prepare(guest):
        guest.await_ssh()
        guest.run(NODE1 if guest is lab.node1 else NODE2)
        guest.run(f"mkdir /root/before; cp {SYSTEM_FILES} /root/before")

    lab.on_both(prepare)
    return lab


def test_the_guests_have_nothing_that_a_pool_needs(lab):
    found = (
        'for each in pip3 openssl make mount.nfs exportfs ypbind rpcbind; do command -v "$each" || :; done'
    )
    assert lab.on_both(lambda guest: guest.run(found)) == ["", ""]


def test_homes_that_would_be_hidden_stop_the_install_on_that_host(lab):
    done = lab.roost("install", "--dry-run", "--json", status=1)
    assert "node2: /home holds admin, bob, which the shared home would hide" in done.stderr
    assert {change["Host"] for change in json.loads(done.stdout)} == {"node1"}


def test_install_brings_the_packages_and_verifies_a_job(lab):
    lab.write_plan('if_occupied = "copy"')
    result = lab.install()
    packages = {each["Host"]: each["Summary"] for each in result["Changes"] if each["Step"] == "packages"}
    assert "nfs-kernel-server" in packages["node1"] and "nfs-common" in packages["node2"]
    assert [check["Host"] for check in result["Checks"]] == ["node2"]


def test_systemd_runs_the_daemons_and_the_firewall_admits_only_the_pool(lab):
    states = lab.on_both(lambda guest: guest.run("systemctl is-enabled roost; systemctl is-active roost"))
    assert states == ["enabled\nactive\n"] * 2
    rules = [line for line in lab.node1.run("ufw status").splitlines() if "2049" in line]
    assert rules and all(lab.node2.address in rule for rule in rules)


def test_the_home_is_exported_to_the_pool_alone_and_root_is_squashed(lab):
    [export] = lab.node1.run("exportfs -s").splitlines()
    assert export.split()[1].startswith(f"{lab.node2.address}(") and ",root_squash" in export
    assert nfs_mounts(lab.node2)["/home"]["source"] == f"{lab.node1.address}:/home"
    assert "Permission denied" in lab.node2.attempt("cat /home/ana/input").stderr


def test_the_homes_of_node2_were_copied_and_replaced_nothing(lab):
    assert lab.node1.run("cat /home/bob/draft; stat -c %u /home/bob/draft") == "thesis\n1300\n"
    assert lab.node1.run("ls /home/admin") == ""
    assert lab.node2.run("cat /home/admin.node2/only-on-node2", "admin") == "notes\n"


def test_an_nis_user_logs_in_and_logind_knows_her(lab):
    assert "ana:" not in lab.node2.run("cat /etc/passwd")
    whoami = 'id -u; loginctl show-session "$XDG_SESSION_ID" --property Name; cat input'
    assert lab.node2.run(whoami, "ana") == "1200\nName=ana\na secret\n"


def test_a_job_works_in_place_in_a_home_that_is_closed_to_root(lab):
    job = lab.submit(lab.node2, "closed", "cat input >copy; id -un; hostname; pwd")
    lab.finish(lab.node2, job)
    assert lab.node1.run("cat closed.out copy", "ana") == "ana\nnode2\n/home/ana\na secret\n"
    assert lab.node1.run("stat -c %a .; stat -c %U copy closed.log", "ana") == "700\nana\nana\n"
    assert "Job terminated" in lab.node1.run("cat closed.log", "ana")


def test_a_second_run_changes_nothing(lab):
    def started():
        return lab.on_both(lambda guest: guest.run("systemctl show --property InvocationID roost ypbind"))

    before = started()
    assert lab.install()["Changes"] == []
    assert started() == before


def test_a_machine_with_a_hung_mount_says_so_and_takes_no_jobs_in_place_until_it_recovers(lab):
    lab.node1.run("systemctl stop nfs-server")
    until(lab.node2_complains, "node2 reports its hung mount")
    in_place = lab.submit(lab.node1, "waits", "cat input")
    transferred = lab.submit(lab.node1, "goes", "hostname", "should_transfer_files = YES")
    lab.finish(lab.node1, transferred)
    [waiting] = json.loads(lab.node1.run(f"roost q {in_place} --json", "ana"))
    assert (waiting["JobStatus"], waiting.get("NumJobStarts", 0)) == (1, 0)

    lab.node1.run("systemctl start nfs-server")
    lab.finish(lab.node1, in_place)
    assert lab.node1.run("cat goes.out waits.out", "ana") == "node2\na secret\n"
    until(lab.node2_is_well, "node2 reports no problem")


def test_systemd_replaces_a_master_that_hangs_and_no_other(lab):
    def master():
        return lab.node2.run("systemctl show --value --property MainPID roost").strip()

    folder = "/run/systemd/system/roost.service.d"
    lab.node2.run(f"mkdir {folder}; printf '[Service]\\nWatchdogSec=40\\n' >{folder}/sooner.conf")
    lab.node2.run("systemctl daemon-reload; systemctl restart roost")
    first = master()
    lab.node2.run("sleep 60")
    assert master() == first != "0"
    lab.node2.run(f"kill -STOP {first}")
    until(lambda: master() not in (first, "0"), "systemd starts another master")
    lab.node2.run(f"rm -r {folder}; systemctl daemon-reload; systemctl restart roost")
    until(lab.node2_is_well, "node2 is back in the pool")


def test_the_pool_comes_back_after_a_reboot_with_a_late_server(lab):
    lab.node2.shut_down()
    lab.node1.run("systemctl disable nfs-server")
    lab.node1.shut_down()
    lab.on_both(lambda guest: (guest.power_on(), guest.await_ssh()))
    until(lab.node2_complains, "node2 reports that the home is missing")
    assert nfs_mounts(lab.node2) == {}
    assert lab.node2.run("cat only-on-node2", "admin") == "notes\n"  # the admin can still get in
    job = lab.submit(lab.node1, "rebooted", "cat input")

    lab.node1.run("systemctl enable --now nfs-server")
    lab.finish(lab.node1, job)
    assert lab.node2.run("cat rebooted.out", "ana") == "a secret\n"
    assert lab.install()["Changes"] == []


def test_uninstall_restores_the_system_and_leaves_users_files(lab):
    homes = "cd /home; find . -type f -exec cksum {} + | sort"
    before = lab.node1.run(homes)
    lab.roost("uninstall", "--yes")
    restored = f"""
        for file in {SYSTEM_FILES}; do diff "$file" "/root/before/${{file##*/}}"; done
        find /etc /opt /usr/local /var/lib -iname '*roost*'
        grep -ls 'roost[d]' /proc/[0-9]*/cmdline || :
    """
    assert lab.on_both(lambda guest: guest.run(restored)) == ["", ""]
    assert lab.node1.run(homes) == before
    assert lab.node1.run("exportfs -s") == "" and lab.node2.address not in lab.node1.run("ufw status")
    assert nfs_mounts(lab.node2) == {}
    assert lab.node2.run("sudo cat /home/bob/draft; ! id ana", "admin") == "thesis\n"


def test_a_mount_that_would_lock_the_admin_out_is_taken_back(lab):
    lab.node1.run("mv /home/admin/.ssh /home/admin/.ssh-away")
    lab.write_plan('if_occupied = "hide"', accounts="existing", login="root")
    [failure] = json.loads(lab.roost("install", "--yes", "--json", status=1).stdout)["Failed"]
    assert failure["Host"] == "node2" and "admin would be locked out" in failure["Reason"]
    assert lab.node2.run("cat only-on-node2", "admin") == "notes\n"
    lab.node1.run("mv /home/admin/.ssh-away /home/admin/.ssh")


def test_the_home_can_have_another_port_and_a_path_full_of_shell_characters(lab):
    lab.node2.run("useradd --uid 1200 ana")
    lab.write_plan(f"path = {json.dumps(ODD_PATH)}", accounts="existing", port=12049)
    lab.install()
    assert "port=12049" in nfs_mounts(lab.node2)[ODD_PATH]["options"]

    # As at boot.
    lab.node2.run(f"umount {shlex.quote(ODD_PATH)}; systemctl start roost-home")
    until(lambda: ODD_PATH in nfs_mounts(lab.node2), "the unit has mounted the home")
    folder = f"{ODD_PATH}/ana"
    lab.node1.run(f"install -d -o ana -m 700 {shlex.quote(folder)}")
    lab.finish(lab.node1, lab.submit(lab.node1, "odd", "pwd", folder=folder))
    assert lab.node1.run(f"cat {shlex.quote(folder)}/odd.out") == f"{folder}\n"
    assert json.loads(lab.roost("install", "--dry-run", "--json").stdout) == []
