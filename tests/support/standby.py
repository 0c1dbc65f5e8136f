"""A pool with a standby manager, which the real installer puts on test hosts."""

import json
from contextlib import contextmanager

from tests.support.faults import FaultyPool
from tests.support.installing import bare_hosts, skip_without
from tests.support.pools import wait_until
from tests.support.shared import USERS

# The queue and the cores are apart from the first manager, so that jobs can run while it is gone.
ROLES = {"node1": ["manager"], "node2": ["standby", "submit"], "node3": ["submit", "execute"]}


class StandbyPool(FaultyPool):
    def __init__(self, admin):
        super().__init__(admin.hosts.folder, ROLES)
        self.admin = admin

    def install(self, roles=ROLES, **settings):
        lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        hosts = [f'name = "{node}"\nroles = {json.dumps(each)}' for node, each in roles.items()]
        self.admin.write_plan(f'[home]\nkind = "existing"\n[settings]\nNUM_CPUS = 2\n{lines}', hosts=hosts)
        return self.admin.install()

    def start(self, node):
        self.root(node, "/etc/init.d/roost start")

    def sh(self, who, script, input="", status=0):
        return super().sh(who, f"PATH=/usr/local/bin:$PATH; {script}", input, status)

    def listing(self, node, words):
        """Empty while the pool does not answer there."""
        return json.loads(self.sh(f"root@{node}", f"roost {words} --json 2>&-", status=None) or "[]")

    def wait_for_leader(self, leader, seen_from="node3", in_step=None):
        def leads():
            rows = self.listing(seen_from, f"daemon list master@{leader}")
            return any(row.get("Leads") and in_step in (None, row["InStep"]) for row in rows)

        wait_until(leads, 120)

    def wait_until_whole(self):
        """The first manager leads every host, and the standby is in step."""

        def is_whole():
            nodes = self.listing("node1", "node list")
            states = [(node["State"] != "Silent", node.get("Leads"), node.get("InStep")) for node in nodes]
            whole = [(True, True, True), (True, False, True), (True, None, None)]
            return states == whole and "TotalCpus" in nodes[2]

        wait_until(is_whole, 120)

    def priorities(self, node):
        return {row["Name"]: row for row in self.listing(node, "userprio")}

    def setting(self, node, name):
        return self.sh(f"root@{node}", f"roost config get {name} 2>&-", status=None).strip()


@contextmanager
def hosts_for_a_standby(folder):
    """With the usual users, and no Roost yet."""
    skip_without({"nft": "nftables"})
    with bare_hosts(folder, len(ROLES), shared_home=True) as admin:
        pool = StandbyPool(admin)
        for node in ROLES:
            pool.root(node, "".join(f"useradd -l -M -u {uid} -U {name}\n" for name, uid in USERS.items()))
        pool.root("node1", "".join(f"install -d -m 700 -o {u} -g {u} /home/{u}\n" for u in USERS))
        try:
            yield pool
        finally:
            pool.check_logs()
