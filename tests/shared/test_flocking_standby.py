"""A friend's jobs follow a pool to its standby: lab is node1, and physics is node2 with node3 standing by."""

import pytest

from tests.support.faults import FaultyPool
from tests.support.hosts import HOST_ROOST, Visitor, skip_unless_possible
from tests.support.pools import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ROLES = {"node1": ("manager", "submit"), "node2": ("manager",), "node3": ("standby", "execute")}
LAB = "POOL_NAME = lab\nFLOCK_AFTER = 0.5\n"
PHYSICS = "POOL_NAME = physics\nCONDOR_HOST = node2, node3\nHAD_LIST = node2, node3\nMANAGER_TIMEOUT = 5\n"


@pytest.fixture
def pools(tmp_path):
    skip_unless_possible()
    pools = FaultyPool(tmp_path / "hosts", ROLES)
    pools.hosts.up(len(ROLES))
    try:
        pools.prepare(*ROLES)
        for node, roles in ROLES.items():
            manager, settings = ("node1", LAB) if node == "node1" else ("node2", PHYSICS)
            pools.certify(node, *roles, authority=manager)
            pools.root(node, f"cat >>/etc/roost/local.conf; ln -s {HOST_ROOST} /usr/local/bin", settings)
            pools.start(node)
        yield pools
    finally:
        pools.hosts.down()


def test_a_friends_jobs_run_on_when_the_manager_there_freezes(pools, tmp_path):
    def says(node, command, words):
        wait_until(lambda: words in pools.sh(f"root@{node}", f"roost {command}", status=None), 120)

    says("node2", "daemon list collector@node3", "in step")
    Visitor(pools.hosts, tmp_path).roost("flock", "add", "ssh://root@node2", pool="ssh://root@node1")
    says("node1", "flock", "connected")
    for daemon in pools.daemons("node2"):
        daemon.suspend()
    assert pools.run("ana@node1", "hostname") == "node3"
