"""What the wizard makes of typed hosts, and what it proposes."""

from dataclasses import replace

import pytest

from roost.install.facts import Account, Mount
from roost.install.plan import Accounts, Home, Host
from roost.tui.screens.install import text
from roost.tui.screens.install.edits import new_plan, suited_to, with_hosts
from roost.tui.screens.install.names import hosts_line, ranges, read_hosts
from roostd.errors import RoostError
from tests.support.installing import lab_facts, lab_plan


@pytest.mark.parametrize(
    "line",
    [
        "node1 node2",
        "head lab[01-30] gpu",
        "n[8-12]",
        "ana@n[1-3]:2222 n[4-6]",
        "10.0.0.[7-9]",
        "a[1-3].lab.org",
    ],
)
def test_a_line_of_hosts_comes_back_as_it_was_typed(line):
    assert hosts_line(read_hosts(line)) == line


def test_commas_part_hosts_except_inside_a_range():
    assert [host.name for host in read_hosts("a,b, n[1, 3]")] == ["a", "b", "n1", "n3"]


def test_a_range_is_written_only_where_it_is_true():
    assert ranges(["n1", "n2", "n4", "n08", "n09", "n10", "n011"]) == "n1, n2, n4, n[08-10], n011"


def test_a_known_host_keeps_what_the_line_cannot_say():
    known = [Host("a", ("submit",), ssh="alias", owners=("mia",)), Host("b", ssh="ana@b")]
    assert read_hosts("a b", known) == (known[0], Host("b"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a A", "listed twice"),
        ("n[3-1]", "not a range"),
        ("$(id)", "cannot name a host"),
        ("root:hunter2@a", "Leave the password out"),
        ("a[1-1500] b[1-1500]", "up to 2000"),
    ],
)
def test_a_bad_line_is_explained(line, message):
    with pytest.raises(RoostError, match=message):
        read_hosts(line)


def test_a_new_pool_does_not_take_a_saved_name():
    assert new_plan({"lab", "lab2"}).pool.name == "lab3"


def test_a_host_that_goes_hands_over_what_it_served():
    plan = lab_plan(home=Home("nfs", "node1"))
    plan = with_hosts(plan, plan.hosts[1:])
    assert (plan.manager, plan.entrance, plan.home_server) == ("node2",) * 3


def test_leave_to_hide_files_does_not_extend_to_a_new_host():
    plan = lab_plan(home=Home("nfs", if_occupied="hide"))
    assert with_hosts(plan, plan.hosts[:2]).home.if_occupied == "hide"
    assert with_hosts(plan, [*plan.hosts, Host("node4")]).home.if_occupied == "stop"


def test_what_the_hosts_share_already_is_left_alone():
    plan = lab_plan(home=Home("nfs"), accounts=Accounts("nis"))
    assert suited_to(plan, lab_facts()) == plan
    shared = {
        "mounts": (Mount("/home", "nas:/home", "nfs4"),),
        "accounts": (Account("mia", 1500, 1, local=False),),
    }
    assert suited_to(plan, lab_facts(node2=shared)) == replace(
        plan, home=Home("existing"), accounts=Accounts()
    )


def test_the_proposed_manager_is_one_that_answers():
    plan = suited_to(lab_plan(), lab_facts(node1=None))
    assert (plan.manager, plan.having("submit")) == ("node2", ["node2"])


def test_a_long_line_of_a_diff_loses_nothing():
    line = "+" + "a  b " * 20
    first, *rest = (each.plain for each in text.diff(line, 30))
    assert first + "".join(each[2:] for each in rest) == line
