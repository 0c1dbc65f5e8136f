"""Real firewalls, each in its own host's network namespace."""

import pytest

from tests.support.installing import FIRST, bare_hosts, skip_without, verified

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FILTER = """
nft add table inet filter
nft add chain inet filter input '{ type filter hook input priority 0; }'
nft add rule inet filter input tcp dport 1-21 drop
"""


def test_the_rules_that_nftables_needs_are_given_ready_to_use(tmp_path):
    skip_without({"nft": "nftables"})
    with bare_hosts(tmp_path, 2) as admin:
        admin.hosts.shell("node1", FILTER)
        rule = "ip saddr { 10.77.0.2 } tcp dport { 9618, 9619 } accept"
        assert rule in admin.roost("install", admin.plan, "--dry-run").stderr
        admin.hosts.shell("node1", f"nft insert rule inet filter input '{rule}'")


def test_ufw_is_opened_to_the_pools_hosts_and_closed_again(tmp_path):
    skip_without({"ufw": "ufw"})
    with bare_hosts(tmp_path, 3) as admin:
        shell = admin.hosts.shell
        shell("node1", "ufw logging off; ufw allow 22/tcp; ufw --force enable")
        before = shell("node1", "ufw show added")
        admin.write_plan(hosts=[FIRST, 'name = "node2"'])
        friends = '[pool]\nfriends = ["10.2.0.0/24", "10.3.0.7/32"]'
        admin.plan.write_text(admin.plan.read_text().replace("[pool]", friends))
        assert verified(admin.install()) == ["node1", "node2"]
        assert "10.2.0.0/24" in shell("node1", "ufw status")
        assert "10.77.0.2" in shell("node1", "ufw status") and "10.77.0.3" not in shell("node1", "ufw status")
        assert admin.pending() == []
        admin.roost("uninstall", "--yes")
        assert shell("node1", "ufw show added") == before
