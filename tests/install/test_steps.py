"""Facts in, changes out. What can be run for real is in the tests on hosts."""

import pytest

from roost.install import places
from roost.install.changes import Block, Write
from roost.install.facts import Account, Mount, Python
from roost.install.plan import Accounts, Folders, Home, Host, Identity
from roost.install.step import File
from roost.install.steps import STEPS
from roost.install.steps.nis_client import with_nis
from roostd.lang import config
from tests.support.installing import commands, lab_plan, site

STEP = {step.name: step for step in STEPS}
NIS = lab_plan(accounts=Accounts("nis"))
DNF = {"package_manager": "dnf"}


def changes(step, site):
    return list(STEP[step].changes(site))


def texts(changes):
    return {
        each.path: each.text for change in changes for each in change.do if isinstance(each, Write | Block)
    }


def test_only_the_missing_packages_are_installed():
    installed = "installed openssl\ninstalled rpcbind\nconfig-files yp-tools\n"
    (change,) = changes("packages", site("node2", NIS, outputs={"dpkg-query": installed}))
    assert change.summary == "Install libnss-nis, netbase, yp-tools, ypbind-mt with apt"


def test_a_python_that_is_too_old_is_a_line_of_the_plan():
    old = DNF | {"python": Python("/usr/bin/python3.12", (3, 12), "python3.12")}
    (change,) = changes("packages", site("node2", node2=old, outputs={"rpm": "installed openssl\n"}))
    assert commands(change.do) == ["dnf -q -y install python3.12"]


def test_firewalld_is_opened_now_and_for_good_and_only_where_it_is_closed():
    def rule(host, port):
        return f'rule family="ipv4" source address="10.0.0.{host}" port port="{port}" protocol="tcp" accept'

    present = {"--list-rich-rules": "\n".join([rule(2, 9618), rule(2, 9619), rule(3, 9618)])}
    (change,) = changes("firewall", site("node1", node1={"firewall": "firewalld"}, outputs=present))
    option = f"--add-rich-rule={rule(3, 9619)}"
    assert commands(change.do) == [f"firewall-cmd {option}", f"firewall-cmd --permanent {option}"]
    assert commands(change.undo) == [line.replace("--add", "--remove") for line in commands(change.do)]


def test_friends_reach_the_collector_and_the_queue_and_not_the_accounts():
    plan = lab_plan(pool=Identity("lab", friends=("10.2.0.0/24", "10.3.0.7/32")), accounts=Accounts("nis"))
    (change,) = changes("firewall", site("node1", plan, node1={"firewall": "ufw"}))
    assert [line for line in commands(change.do) if "from 10.0.0." not in line] == [
        f"ufw allow from {source} to any port 9618,9619 proto tcp comment roost"
        for source in ("10.2.0.0/24", "10.3.0.7")
    ]
    assert change.summary.endswith("9618/tcp, 9619/tcp in ufw to its friends")


def test_an_execute_host_opens_no_port():
    assert changes("firewall", site("node2", node2={"firewall": "ufw"})) == []


@pytest.mark.parametrize(
    ("facts", "ending"),
    [
        ({"node3": {"accounts": (Account("x", 618, 618),), "groups": {"y": 619}}}, "roost, uid 620"),
        ({"node1": {"accounts": (Account("roost", 777, 777),)}}, "roost, uid 777"),
        ({"node1": {"accounts": (Account("roost", 777, 777),)}, "node2": {"groups": {"y": 777}}}, "roost"),
    ],
)
def test_the_service_account_gets_one_uid_where_it_can(facts, ending):
    (change,) = changes("service account", site("node2", **facts))
    assert change.summary.endswith(ending)


def test_a_person_is_not_made_the_service_account():
    person = site("node2", node2={"accounts": (Account("roost", 1000, 1000),)})
    assert [problem.blocks for problem in STEP["service account"].problems(person)] == [True]


def test_a_path_stays_text_in_the_settings(tmp_path):
    path = "/a b/$(HOSTNAME) #'\""
    hosts = (Host("node1", ("manager", "submit"), owners=("ana",)), Host("node2", settings={"NUM_CPUS": "3"}))
    written = texts(changes("settings", site("node2", lab_plan(home=Home("nfs", path=path), hosts=hosts))))
    for name, text in written.items():
        (tmp_path / name.rpartition("/")[2]).write_text(text.replace(places.SETTINGS, str(tmp_path)))
    settings = config.Config.load(tmp_path / "roost.conf")
    assert settings.get("SHARED_FOLDERS") == settings.get("SHARED_MOUNTS") == path
    assert settings.get("CONDOR_HOST") == "10.0.0.1, node1"
    assert (settings.get("DAEMON_LIST"), settings.get("NUM_CPUS")) == ("STARTD", "3")


def test_a_moved_state_folder_does_not_silently_lose_the_queue():
    moved = site("node1", files={places.STATE_LINK: File("folder", link="/srv/old")})
    (problem,) = STEP["settings"].problems(moved)
    assert problem.blocks and "/srv/old" in problem.message


def test_a_port_that_another_program_holds_is_named():
    table = {"/proc/net/tcp": "   0: 00000000:2592 00000000:0000 0A 00000000:00000000\n"}
    (problem,) = STEP["daemons"].problems(site("node1", files=table))
    assert problem.blocks and "Port 9618" in problem.message
    assert not any(STEP["daemons"].problems(site("node1", files=table, outputs={places.PID_FILE: ""})))


def test_a_path_stays_one_word_in_the_systemd_unit():
    plan = lab_plan(folders=Folders(state='/srv/a "b" $c %d'))
    (unit,) = texts(changes("daemons", site("node2", plan))).values()
    assert ' /etc/roost "/srv/a \\"b\\" $$c %%d" --foreground\n' in unit


def test_a_change_that_was_cut_off_is_made_again_though_its_files_are_right():
    files = texts(changes("settings", site("node2")))
    files |= {places.SETTINGS: File("folder"), "/var/lib/roost": File("folder")}
    files[places.STATE_LINK] = File("folder", link="/var/lib/roost")
    assert changes("settings", site("node2", files=files)) == []
    cut_off = {"unfinished": frozenset({"Write the settings"})}
    assert len(changes("settings", site("node2", files=files, node2=cut_off))) == 1


def test_a_host_that_is_down_keeps_its_place_in_securenets():
    remembered = {"notes": {"addresses": {"node3": "10.0.0.33"}}}
    written = texts(changes("NIS master", site("node1", NIS, node1=remembered, node3=None)))
    assert written["/var/yp/securenets"].splitlines()[1:] == [
        f"host {address}" for address in ("127.0.0.1", "::1", "10.0.0.1", "10.0.0.2", "10.0.0.33")
    ]


def test_red_hat_has_the_nis_domain_and_ports_in_one_file():
    written = texts(changes("NIS master", site("node1", NIS, node1=DNF)))
    assert (
        written["/etc/sysconfig/network"]
        == 'NISDOMAIN=lab\nYPSERV_ARGS="-p 834"\nYPPASSWDD_ARGS="--port 836"'
    )


def test_logind_may_reach_the_nis_master_and_logins_are_switched_last():
    *earlier, last = changes("NIS client", site("node2", NIS))
    assert "/etc/nsswitch.conf" not in texts(earlier)
    assert (
        "IPAddressAllow=10.0.0.1 "
        in texts([last])["/etc/systemd/system/systemd-logind.service.d/roost-nis.conf"]
    )
    assert last.all_or_nothing


def test_a_host_of_another_nis_domain_is_left_alone():
    bound = site("node2", NIS, files={"/proc/sys/kernel/domainname": "campus\n"}, outputs={"ypwhich": "yp1"})
    (problem,) = STEP["NIS client"].problems(bound)
    assert problem.blocks and "campus" in problem.message


def test_nis_comes_after_what_nsswitch_has():
    before = "# passwd: db\npasswd:  files sss # ours\ngroup:\tfiles nis\nhosts: files dns"
    after = before.replace("sss", "sss nis") + "\nshadow: files nis\n"
    assert with_nis(before) == with_nis(after) == after


def test_cloned_disks_are_not_taken_for_a_shared_home():
    plan, same = lab_plan(home=Home("existing")), {"home_mark": "2:99"}
    mounted = same | {"mounts": (Mount("/home", "node1:/home", "nfs4"),)}
    facts = {"node1": same, "node2": mounted, "node3": same}
    refused = [name for name in facts if any(STEP["existing home"].problems(site(name, plan, **facts)))]
    assert refused == ["node3"]


@pytest.mark.parametrize(("kind", "named"), [("nfs4", True), ("autofs", False)])
def test_an_existing_home_is_watched_as_the_kind_of_mount_that_it_is(kind, named):
    facts = {"mounts": (Mount("/", "/dev/sda1", "ext4"), Mount("/home", "filer:/home", kind))}
    local = texts(changes("settings", site("node2", lab_plan(home=Home("existing")), node2=facts)))[
        places.LOCAL_FILE
    ]
    assert "SHARED_MOUNTS = /home\n" in local
    assert (f"SHARED_MOUNT_TYPE = {kind}\n" in local) == named
