"""Full disks, damage, backups and other releases, on the hosts of a shared pool."""

from pathlib import Path

import pytest

from tests.support.hosts import running_hosts
from tests.support.pools import wait_until
from tests.support.shared import PYTHON, STATE, SharedPool

pytestmark = pytest.mark.slow

ROLES = {"node1": ("manager", "submit"), "node2": ("execute",)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """node1 has its state, its settings and a folder of ana's on small disks."""
    with running_hosts(tmp_path_factory.mktemp("hosts"), 2) as hosts:
        lab = SharedPool(hosts)
        for folder in (STATE, "/etc/roost"):
            lab.root("node1", f"mkdir -p {folder}; mount -t tmpfs -o size=32m,mode=755 small {folder}")
        lab.prepare(*ROLES)
        lab.root("node1", "mkdir /small; mount -t tmpfs -o size=1m,uid=2001 small /small")
        for node, roles in ROLES.items():
            lab.certify(node, *roles)
            lab.start(node)
        lab.rows_when("machines", 'State == "Unclaimed"')
        yield lab
        lab.assert_no_tracebacks(*ROLES)


def fill(lab, *folders):
    lab.root("node1", "".join(f"cat /dev/zero >{folder}/filler 2>&- || :\n" for folder in folders))


def doctor_says(lab, words):
    """Without the verb, which needs a library that these hosts are not given."""
    examine = "__import__('roost.admin.doctor').admin.doctor.examine(pool)"
    wait_until(lambda: any(words in text for _, _, text, _, _ in lab.call("bob@node2", examine)))


def test_a_users_full_disk_and_then_the_managers_cost_no_event_and_no_result(lab):
    job = "until [ -e /tmp/go ]; do sleep 0.05; done; seq 100000"
    cluster = lab.submit("ana@node1", job, "should_transfer_files = YES\nlog = events", "/small")
    lab.rows_when("jobs", "NumJobStarts == 1")
    wait_until(lambda: "executing" in lab.root("node1", "cat /small/events"))
    lab.root("node1", "yes '' | head -c $((4090 - $(wc -c </small/events))) >>/small/events")
    fill(lab, "/small")
    lab.root("node2", "touch /tmp/go")
    doctor_says(lab, f"no room for the output of ana's job {cluster}.0")
    assert lab.run("bob@node1", "echo unhindered", "log = events") == "unhindered"

    fill(lab, STATE)
    assert "Nothing was submitted" in lab.sh("bob@node1", "roost run true", status=1)
    lab.root("node1", "rm /small/filler")
    lab.rows_when("jobs", "JobStatus == 4")
    doctor_says(lab, f"Cannot write {STATE}/spool/queue.db: its disk is full")
    fill(lab, "/small")
    lab.root("node1", f"rm {STATE}/filler")
    doctor_says(lab, "no room in ana's event log /small/events")
    lab.root("node1", "rm /small/filler")
    wait_until(lambda: "terminated" in lab.root("node1", "cat /small/events"))
    lab.sh("ana@node1", f"roost wait {cluster} --timeout 100; seq 100000 | cmp - /small/{cluster}.out")
    assert lab.root("node1", "grep -o '^0.. ' /small/events").split() == ["000", "001", "005"]


def test_settings_stay_whole_on_a_full_disk(lab):
    lab.set("MAX_JOBS_RUNNING", "50")
    fill(lab, "/etc/roost")
    before = lab.root("node1", "ls -A /etc/roost; cat /etc/roost/pool.conf")
    said = lab.sh("root@node1", "roost config set MAX_JOBS_RUNNING 60", status=1)
    assert "pool.conf: No space left on device. Nothing was changed." in said
    assert lab.root("node1", "ls -A /etc/roost; cat /etc/roost/pool.conf") == before
    lab.root("node1", "rm /etc/roost/filler")
    lab.set("MAX_JOBS_RUNNING", "60")


def test_a_damaged_queue_is_named_on_every_host_and_root_restores_it(lab):
    cluster = lab.submit("ana@node1", "echo restored", "hold = true")
    lab.sh("root@node1", "roost userprio setfactor ana 7")
    assert "sudo roost backup" in lab.sh("ana@node1", "roost backup", status=1)
    lab.sh("root@node1", "roost backup saved")
    lab.stop("node1")
    lab.root("node1", f"rm -f {STATE}/spool/queue.db-*; truncate -s 5000 {STATE}/spool/queue.db")
    lab.start("node1")
    doctor_says(lab, "queue.db is damaged")
    for who in ("ana@node1", "ana@node2"):
        said = lab.sh(who, "roost q", status=1)
        assert "queue.db is damaged" in said and "as root on node1" in said

    assert "It has 1 job." in lab.sh("root@node1", "roost restore saved")
    lab.sh("ana@node1", f"roost release {cluster}; roost wait {cluster} --timeout 100")
    assert lab.sh("ana@node1", f"cat {cluster}.out") == "restored\n"
    users = lab.call("ana@node1", "pool.priorities()")
    assert {user["Name"]: user["PriorityFactor"] for user in users}["ana"] == 7
    assert lab.rows("daemons", "size(Troubles) > 0") == []


def speak(lab, node, protocol):
    """For the processes that start on that host from now on."""
    path = lab.root(node, f"{PYTHON} -c 'import roostd.wire.framing as f; print(f.__file__)'").strip()
    lab.root(node, f"sed -i 's/^PROTOCOL = [0-9]*/PROTOCOL = {protocol}/' {path}")
    lab.root(node, f"rm -f {Path(path).parent}/__pycache__/framing.*")


@pytest.mark.parametrize(("newer", "pool", "caller"), [("node2", 1, 2), ("node1", 2, 1)])
def test_another_protocol_is_refused_by_name_between_daemons_and_from_clients(lab, newer, pool, caller):
    def refuses(words, ours, theirs):
        return f"(protocol {ours}), and this is" in words and f"(protocol {theirs}). Upgrade" in words

    def problems():
        return lab.sh("root@node2", "roost daemon list master --json", status=None)

    speak(lab, newer, 2)
    assert refuses(lab.sh(f"ana@{newer}", "roost q", status=1), 1, 2)
    lab.stop(newer)
    lab.start(newer)
    wait_until(lambda: refuses(problems(), pool, caller))
    wait_until(lambda: refuses(lab.log("node2", "startd"), pool, caller))
    wait_until(lambda: refuses(lab.sh("ana@node2", "roost status", status=1), pool, caller))

    speak(lab, newer, 1)
    assert refuses(lab.sh(f"ana@{newer}", "roost daemon list", status=1), 2, 1)
    lab.stop(newer)
    lab.start(newer)
    lab.rows_when("machines", 'State == "Unclaimed"')
