import pytest

from tests.support.hosts import Hosts, skip_unless_possible
from tests.support.shared import STATE, SharedPool

ROLES = {"node1": ("manager", "submit", "execute"), "node2": ("submit", "execute"), "node3": ("execute",)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Three hosts in a pool, and a node4 that has the software and has not joined."""
    skip_unless_possible()
    hosts = Hosts(tmp_path_factory.mktemp("hosts"))
    hosts.up(4)
    try:
        lab = SharedPool(hosts)
        lab.prepare(*ROLES, "node4")
        for node, roles in ROLES.items():
            lab.certify(node, *roles)
            lab.start(node)
        lab.rows_when("machines", 'State == "Unclaimed"', 3)
        yield lab
        for node in ROLES:
            assert "Traceback" not in (logs := lab.root(node, f"cat {STATE}/log/*")), logs
    finally:
        hosts.down()
