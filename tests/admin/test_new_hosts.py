from dataclasses import replace

import pytest

from roost.admin.membership import with_hosts
from roost.install.plan import Host
from tests.support.installing import lab_plan


def logging_in(*users):
    plan = lab_plan()
    hosts = [replace(host, ssh=f"{user}{host.name}") for user, host in zip(users, plan.hosts, strict=True)]
    return replace(plan, hosts=tuple(hosts))


def test_a_new_host_takes_the_login_that_all_the_others_have():
    plan = with_hosts(logging_in("admin@", "admin@", "ssh://admin@"), [Host("node4")])
    assert plan.ssh_address(plan.host("node4")) == "ssh://admin@node4"
    assert with_hosts(plan, [Host("node4")]) == plan
    assert with_hosts(plan, [Host("gpu", ssh="gpu:2222")]).host("gpu").ssh == "gpu:2222"


@pytest.mark.parametrize("third", ["root@", ""])
def test_where_their_logins_differ_the_ssh_configuration_decides(third):
    assert with_hosts(logging_in("admin@", "admin@", third), [Host("node4")]).host("node4") == Host("node4")
