import pytest

from roost.install import checks
from roost.install.facts import Account, Mount, Python
from tests.support.installing import lab_facts, lab_plan

ANA = {"accounts": (Account("ana", 1001, 1001),)}


def test_plain_hosts_have_no_problem():
    assert list(checks.problems(lab_plan(), lab_facts(node1=ANA, node2=ANA))) == []


@pytest.mark.parametrize(
    ("facts", "kind", "blocks", "words"),
    [
        ({"kernel": "FreeBSD"}, "system", True, "need Linux"),
        ({"pool": "physics"}, "system", True, "belongs to the pool physics"),
        ({"python": None, "default_python": "3.8"}, "python", True, "Its Python is 3.8"),
        ({"python": Python("/usr/bin/python3.12", (3, 12), "python3.12")}, "python", False, "python3.12 is"),
        ({"free_disk": {"/opt/roost": 5 << 20}}, "disk", True, "/opt/roost has 5 MB free"),
        ({"free_disk": {"/var/lib/roost": 1 << 30}}, "disk", False, "scratch"),
        ({"mounts": (Mount("/", "a", "ext4"), Mount("/var", "b:/", "nfs4"))}, "disk", True, "is on nfs4"),
        ({"clock_skew": 42}, "clock", False, "42 s ahead of that of node1"),
        ({"clock_skew": -90000}, "clock", True, "90000 s behind"),
        (
            {"resolves": {"node2": ["127.0.1.1"]}},
            "names",
            False,
            "127.0.1.1 there, so the pool uses 10.0.0.2",
        ),
        ({"resolves": {"node1": []}}, "names", False, "cannot resolve node1"),
        ({"resolves": {"node1": ["10.9.9.9"]}}, "names", False, "node1 to 10.9.9.9 rather than 10.0.0.1"),
        ({"address": "10.0.0.1"}, "names", True, "the address of node1"),
        ({"firewall": "nftables"}, "firewall", False, "you must open"),
        ({"accounts": (Account("ana", 1002, 1002),)}, "uids", False, "1001 on node1 and 1002 on node2"),
        ({"accounts": (Account("bob", 1001, 1001),)}, "uids", False, "ana on node1 and bob on node2"),
    ],
)
def test_each_problem_is_named(facts, kind, blocks, words):
    (problem,) = checks.problems(lab_plan(), lab_facts(node1=ANA, node2=facts))
    assert (problem.host, problem.kind, problem.blocks) == ("node2", kind, blocks)
    assert words in problem.message


def test_a_wrong_clock_on_the_admins_computer_is_no_hosts_problem():
    skewed = {"clock_skew": 9000}
    assert list(checks.problems(lab_plan(), lab_facts(node1=skewed, node2=skewed, node3=skewed))) == []
