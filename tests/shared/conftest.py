import pytest

from tests.support.hosts import running_hosts
from tests.support.shared import SharedPool

ROLES = {"node1": ("manager", "submit", "execute"), "node2": ("submit", "execute"), "node3": ("execute",)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Three hosts in a pool, and a node4 that has the software and has not joined."""
    with running_hosts(tmp_path_factory.mktemp("hosts"), 4) as hosts:
        lab = SharedPool(hosts)
        lab.prepare(*ROLES, "node4")
        for node, roles in ROLES.items():
            lab.certify(node, *roles)
            lab.start(node)
        lab.rows_when("machines", 'State == "Unclaimed"', 3)
        yield lab
        lab.assert_no_tracebacks(*ROLES)
