"""Two pools, each under its own authority: lab is node1, and physics is node2 and node3."""

import json

import pytest

from roost.pools.catalog import open_pool
from tests.support.console import open_console
from tests.support.hosts import HOST_ROOST, Visitor, running_hosts
from tests.support.pools import wait_until
from tests.support.shared import SharedPool

pytestmark = pytest.mark.slow

LAB, PHYSICS = "ssh://root@node1", "ssh://root@node2"
ROLES = {"node1": ("manager", "submit", "execute"), "node2": ("manager", "submit"), "node3": ("execute",)}
SETTINGS = {
    "node1": "POOL_NAME = lab\nNUM_CPUS = 1\nFLOCK_AFTER = 0.5\nJOB_DEFAULT_LEASE_DURATION = 20\n",
    "node2": "POOL_NAME = physics\nCONDOR_HOST = node2\nCOLLECTOR_PORT = 9700\nSCHEDD_PORT = 9701\n",
}


class Pools(SharedPool):
    def admin(self, pool, *words, status=0):
        done = self.visitor.roost(*words, pool=pool, status=status)
        return done.stdout + done.stderr

    def job_when(self, constraint):
        return self.rows_when("jobs", constraint, who="ana@node1")[0]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with running_hosts(tmp_path_factory.mktemp("hosts"), 3) as hosts:
        pools = Pools(hosts)
        pools.prepare(*ROLES)
        for node, roles in ROLES.items():
            manager = "node1" if node == "node1" else "node2"
            pools.certify(node, *roles, authority=manager)
            pools.root(
                node, f"cat >>/etc/roost/local.conf; ln -s {HOST_ROOST} /usr/local/bin", SETTINGS[manager]
            )
            pools.start(node)
        pools.root("node3", "userdel ana")
        pools.visitor = Visitor(hosts, tmp_path_factory.mktemp("admin"))
        yield pools
        pools.assert_no_tracebacks(*ROLES)


@pytest.fixture
def pools(hosts):
    """Friends, and lab's one core is taken."""
    assert "may now run in physics, as lab/USER" in hosts.admin(LAB, "flock", "add", PHYSICS)
    blocker = hosts.submit("bob@node1", "sleep 1000", "+WantFlocking = false")
    hosts.job_when(f"ClusterId == {blocker} && JobStatus == 2")
    yield hosts
    hosts.sh("root@node1", "roost rm --all")
    hosts.rows_when("jobs", "true", 0)
    hosts.rows_when("slots", "RemoteOwner =!= undefined", 0, "root@node2")


def test_a_job_with_no_slot_at_home_runs_there_as_nobody_with_its_files(pools):
    pools.sh("ana@node1", "mkdir -p away; echo 21 > away/in")
    script = "hostname; id -un; ls /home/ana 2>&1 || :; expr `cat in` + 21 > answer"
    script += "; until [ -e /tmp/seen ]; do sleep 0.05; done"
    cluster = pools.submit("ana@node1", script, "transfer_input_files = in", "away")
    # A job that ends between two of its machine's reports is never charged.
    pools.rows_when("slots", 'RemoteOwner == "lab/ana" && Activity == "Busy"', 1, "root@node2")
    pools.root("node3", "touch /tmp/seen")
    pools.sh("ana@node1", f"roost wait {cluster} --timeout 100")
    host, user, home = pools.sh("ana@node1", f"roost logs {cluster}").splitlines()
    assert (host, user) == ("node3", "nobody")
    assert "Permission denied" in home
    assert pools.sh("ana@node1", "cat away/answer; stat -c %U away/answer") == "42\nana\n"
    [guest] = json.loads(pools.admin(PHYSICS, "userprio", "lab/ana", "--json"))
    assert guest["PriorityFactor"] == 10_000
    assert "physics/node3" in pools.sh("ana@node1", "roost history --attrs LastRemoteHost")


def test_jobs_that_cannot_travel_stay_and_are_told_why(pools):
    pinned = pools.submit("ana@node1", "true", "should_transfer_files = NO")
    assert pools.run("ana@node1", "hostname") == "node3"
    assert pools.job_when(f"ClusterId == {pinned}")["JobStatus"] == 1
    assert "does not flock to physics: it has should_transfer_files = NO" in pools.sh(
        "ana@node1", f"roost why {pinned}"
    )


def test_the_hosts_own_users_go_before_guests(pools):
    pools.sh("ana@node1", "roost run --count 2000 -- sleep 0.2")
    pools.rows_when("slots", 'RemoteOwner == "lab/ana"', 2, "root@node2")
    assert pools.run("bob@node2", "id -un") == "bob"
    assert pools.rows("jobs", 'Owner == "ana" && JobStatus == 1')


async def test_both_sides_show_where_jobs_run(pools):
    cluster = pools.submit("ana@node1", "sleep 1000")
    assert pools.job_when(f"ClusterId == {cluster} && NumJobStarts == 1")["RemotePool"] == "physics"
    pools.rows_when("slots", 'RemoteOwner == "lab/ana"', 1, "root@node2")
    assert "on physics/node3" in pools.sh("ana@node1", "roost q")
    assert "can have no shell" in pools.sh("ana@node1", f"roost shell {cluster}", status=1)
    [there], [here] = (json.loads(pools.admin(pool, "flock", "--json")) for pool in (LAB, PHYSICS))
    assert (there["Name"], there["Connected"], there["JobsRunningThere"]) == ("physics", True, 1)
    assert (here["Name"], here["FlockTo"], here["GuestCpus"]) == ("lab", False, 1)
    pools.visitor.tunnel()
    async with open_pool(LAB, pools.visitor.config) as pool, open_console(pool, (100, 30)) as console:
        await console.type(":flock\n")
        await console.shows("physics", "ours run there", "● connected")
        await console.type("\n")
        await console.shows("Queue", "RemotePool")


def test_a_guest_runs_on_through_a_restart_of_either_manager(pools):
    cluster = pools.submit("ana@node1", "until [ -e /tmp/go ]; do sleep 0.05; done")
    pools.job_when(f"ClusterId == {cluster} && NumJobStarts == 1")
    pools.admin(LAB, "daemon", "restart", "schedd@node1")
    pools.admin(PHYSICS, "daemon", "restart", "collector@node2")
    pools.root("node3", "touch /tmp/go")
    pools.sh("ana@node1", f"roost wait {cluster} --timeout 100")
    assert pools.rows("history", f"ClusterId == {cluster}")[0]["NumJobStarts"] == 1


def test_the_host_can_end_it_alone_and_its_guests_go_home(pools):
    cluster = pools.submit("ana@node1", "sleep 1000")
    pools.job_when(f"ClusterId == {cluster} && NumJobStarts == 1")
    pools.admin(PHYSICS, "flock", "remove", "lab")
    assert "no longer a guest" in pools.job_when(f"ClusterId == {cluster} && JobStatus == 1")["VacateReason"]
    assert pools.root("node3", "pgrep -u nobody -x sleep || :") == ""
    wait_until(lambda: not json.loads(pools.admin(LAB, "flock", "--json"))[0]["Connected"])
    assert "no friends yet" in pools.admin(PHYSICS, "flock")


def test_what_cannot_be_a_friend_is_refused(hosts):
    assert "the same pool" in hosts.admin(LAB, "flock", "add", "ssh://root@node1:22", status=1)
    assert "no friend called 'x'" in hosts.admin(LAB, "flock", "remove", "x", status=1)
    assert "`roost flock add`" in hosts.admin(LAB, "config", "set", "FLOCK_FROM", "chemistry", status=1)
