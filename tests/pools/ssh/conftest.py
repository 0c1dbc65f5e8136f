import pytest

from tests.support.hosts import Visitor, running_hosts


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    """node1 has Roost, and node2 has not."""
    with running_hosts(tmp_path_factory.mktemp("hosts"), 2) as hosts:
        hosts.install_roost("node1")
        yield hosts


@pytest.fixture
def visitor(hosts, tmp_path):
    visitor = Visitor(hosts, tmp_path)
    yield visitor
    visitor.leave()
