"""The submit filter of a shared pool."""

import pytest

from tests.support.hosts import running_hosts
from tests.support.shared import SharedPool

pytestmark = pytest.mark.slow


@pytest.fixture
def one_host(tmp_path):
    with running_hosts(tmp_path, 1) as hosts:
        lab = SharedPool(hosts)
        lab.prepare("node1")
        lab.certify("node1", "manager", "submit")
        yield lab


def test_the_filter_runs_as_the_service_account_and_is_told_who_submits(one_host):
    script = """#!/bin/sh\necho "$(id -un):$(id -Gn) saw $(grep -o '"user":"[a-z]*"')" >&2; exit 2\n"""
    one_host.root("node1", "cat >/etc/roost/filter; chmod 755 /etc/roost/filter", script)
    one_host.root("node1", "cat >>/etc/roost/local.conf", "SUBMIT_FILTER = /etc/roost/filter\n")
    one_host.start("node1")
    assert 'roost:roost saw "user":"bob"' in one_host.sh("bob@node1", "roost run -- true", status=1)

    one_host.root("node1", "chmod 700 /etc/roost/filter")
    assert "could not be started: Permission denied" in one_host.sh(
        "bob@node1", "roost run -- true", status=1
    )
