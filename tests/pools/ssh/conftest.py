import pytest

from tests.support.hosts import Hosts, Visitor, skip_unless_possible


@pytest.fixture(scope="session")
def hosts(tmp_path_factory):
    """node1 has Roost, and node2 has not."""
    skip_unless_possible()
    hosts = Hosts(tmp_path_factory.mktemp("hosts"))
    hosts.up(2)
    try:
        hosts.install_roost("node1")
        yield hosts
    finally:
        hosts.down()


@pytest.fixture
def visitor(hosts, tmp_path):
    visitor = Visitor(hosts, tmp_path)
    yield visitor
    visitor.leave()
