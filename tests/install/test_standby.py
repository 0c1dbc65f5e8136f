"""A standby manager in a plan, and what the installer and the doctor make of it."""

from dataclasses import replace

import pytest

from roost.admin.doctor.findings import Level
from roost.admin.doctor.managers import check_managers
from roost.admin.membership import with_hosts, without_hosts
from roost.admin.plans import plan_file
from roost.install import checks, saved
from roost.install.plan import Accounts, Home, Host, Identity
from roost.install.plan_rules import faults
from roost.install.steps.daemons import Daemons
from roost.install.steps.settings import global_settings, local_settings
from roost.pools import catalog
from roost.tui.screens.install.edits import with_role
from roostd.errors import RoostError
from roostd.query import Query, Table
from tests.support.cores import settings_of
from tests.support.installing import lab_facts, lab_plan, site

FIRST = ("manager", "submit", "execute")


def plan_of(*roles, **tables):
    return lab_plan(hosts=tuple(Host(f"node{n}", each) for n, each in enumerate(roles, 1)), **tables)


PLAN = plan_of(FIRST, ("standby", "submit"), ("execute",))


@pytest.mark.parametrize(
    ("plan", "complaint"),
    [
        (plan_of((*FIRST, "standby")), "node1 cannot be its own standby"),
        (plan_of(FIRST, ("standby",), ("standby",)), "both node2 and node3 have that role"),
        (replace(PLAN, pool=Identity("lab", "htcondor")), "only for the built-in engine"),
        (replace(PLAN, settings={"HAD_LIST": "a, b"}), "follows from the rest of the plan"),
    ],
)
def test_a_standby_that_cannot_work_is_refused(plan, complaint):
    (fault,) = faults(plan)
    assert complaint in fault.message


@pytest.mark.parametrize("names", ["a", "a, a", "a, b, c"])
def test_the_list_of_managers_has_two_hosts_or_none(names):
    with pytest.raises(RoostError, match="HAD_LIST names two hosts"):
        settings_of(HAD_LIST=names)


def test_every_host_is_told_of_both_managers_and_only_they_open_the_port():
    settings = global_settings(site("node3", PLAN))
    assert "CONDOR_HOST = 10.0.0.1, node1, 10.0.0.2, node2\nHAD_LIST = node1, node2\n" in settings
    assert "ALLOW_ADMINISTRATOR = root/node1, root/node2\n" in settings
    assert "DAEMON_LIST = COLLECTOR, NEGOTIATOR, SCHEDD\n" in local_settings(site("node2", PLAN))
    ports = [[each.port for each in Daemons().openings(site(name, PLAN))] for name in PLAN.names]
    assert ports == [[9618, 9619], [9618, 9619], []]
    assert "HAD_LIST" not in global_settings(site("node3"))


def test_a_standby_that_is_down_keeps_its_place_by_name():
    assert "CONDOR_HOST = 10.0.0.1, node1, node2\n" in global_settings(site("node3", PLAN, node2=None))


def uncovered(plan):
    found = [each for each in checks.problems(plan, lab_facts()) if each.kind == "standby"]
    assert not any(each.blocks for each in found)
    return [each.message.partition(",")[0] for each in found]


def test_what_the_manager_serves_and_the_standby_does_not_is_noted():
    serving = plan_of(FIRST, ("standby",), ("execute",), home=Home("nfs"), accounts=Accounts("nis"))
    assert uncovered(serving) == ["It serves /home by NFS", "It is the NIS master", "It has the only queue"]
    assert uncovered(replace(PLAN, home=Home("nfs", "node3"), accounts=Accounts("nis", "node3"))) == []
    assert uncovered(lab_plan(home=Home("nfs"), accounts=Accounts("nis"))) == []


def test_the_role_is_added_to_a_host_of_the_pool_or_a_new_one_and_can_be_removed():
    plan = with_hosts(lab_plan(), [Host("node2", ("standby",))])
    assert plan.host("node2").roles == ("execute", "standby")
    assert with_hosts(plan, [Host("node2", ("standby",))]) == plan
    assert with_hosts(lab_plan(), [Host("spare", ("standby",))]).standby == "spare"
    with pytest.raises(RoostError, match="a pool has one standby"):
        with_hosts(plan, [Host("node3", ("standby",))])
    assert without_hosts(plan, ["node2"]).standby == ""


def test_in_the_wizard_the_role_moves_and_never_meets_the_managers():
    assert with_role(PLAN, ["node3"], "standby", True).having("standby") == ["node3"]
    assert with_role(PLAN, ["node1"], "standby", True) == PLAN
    assert with_role(PLAN, ["node2"], "manager", True).managers == ["node2", "node1"]


def test_the_standby_is_saved_under_a_name_of_its_own_unless_that_is_taken():
    def address():
        return dict(catalog.saved_pools()).get("lab-standby")

    saved.save(PLAN)
    assert address() == "ssh://node2"
    saved.save(with_role(PLAN, ["node3"], "standby", True))
    assert address() == "ssh://node3"
    saved.forget("lab")
    assert address() is None
    catalog.save_pool("lab-standby", "ssh://mine")
    saved.save(PLAN)
    saved.forget("lab")
    assert address() == "ssh://mine"


def test_the_standbys_name_leads_to_the_pools_plan_unless_it_is_the_users_own():
    saved.save(PLAN)
    assert plan_file("lab-standby") == plan_file("lab")
    assert saved.find("lab-standby").standby == "node2"
    catalog.save_pool("lab-standby", "ssh://mine")
    assert plan_file("lab-standby") is None


def test_a_name_that_leads_to_the_standby_already_has_nothing_to_fall_back_on():
    saved.save(plan_of(("manager",), ("standby", "submit"), ("execute",)))
    assert catalog.standby_of("lab") == ""
    saved.save(PLAN)
    assert catalog.standby_of("lab") == "lab-standby"


def test_an_older_copy_of_the_plan_is_told_what_it_would_drop():
    assert list(saved.dropped_by(PLAN)) == []
    saved.save(PLAN)
    assert list(saved.dropped_by(PLAN)) == []
    role, host = saved.dropped_by(plan_of(FIRST, ("submit",)))
    assert (role.host, host.host) == ("node2", "node3")
    assert "its role standby." in role.message
    assert "shuts it out" in host.message and str(saved.path_of("lab")) in host.message


@pytest.mark.slow
async def test_a_saved_pool_whose_host_is_down_points_to_its_standby(tmp_path):
    (tmp_path / "ssh_config").write_text("ProxyCommand false\n")
    saved.save(PLAN)
    async with catalog.open_pool("lab", tmp_path / "ssh_config") as pool:
        with pytest.raises(RoostError, match="`--pool lab-standby` reaches the pool"):
            await pool.query(Table.MACHINES, Query())


@pytest.mark.parametrize(
    ("leader", "in_step", "level", "words"),
    [
        ("a", True, Level.OK, "a: It leads, and its standby, b, is in step"),
        ("a", False, Level.FAILED, "b: The standby is not in step with a"),
        ("b", False, Level.WARNING, "b: The standby leads, in place of a"),
    ],
)
def test_the_doctor_says_who_leads(leader, in_step, level, words):
    row = {"Host": leader, "Managers": ["a", "b"], "Leads": True, "InStep": in_step}
    (finding,) = check_managers([{"Host": "c"}, row])
    assert finding.level is level and finding.sentence.startswith(words)
