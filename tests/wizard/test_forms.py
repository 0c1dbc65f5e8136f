"""The wizard's forms, its draft and its ways in. No host is contacted."""

import os
import re
import subprocess

import pytest

from roost.install import saved
from roost.install.plan import Home
from roost.install.plan_file import plan_text, read_plan
from roost.pools import catalog
from tests.support.console import open_console
from tests.support.hosts import ROOST
from tests.support.installing import lab_plan
from tests.support.still_pool import StillPool
from tests.support.terminal import Terminal
from tests.support.wizard import open_wizard

pytestmark = pytest.mark.slow

ROLES, ACCOUNTS, POLICY = 4, 6, 7


@pytest.fixture(autouse=True)
def ssh_config(tmp_path, monkeypatch):
    path = tmp_path / "ssh_config"
    path.write_text("ProxyCommand false\n")
    monkeypatch.setenv("ROOST_SSH_CONFIG", str(path))
    return path


@pytest.fixture
def draft(roost_home):
    roost_home.mkdir()
    return roost_home / "install-draft.toml"


def leave_at(draft, step, text=None):
    draft.write_text(f"# `roost install` goes on at step {step}.\n{text or plan_text(lab_plan())}")


async def test_a_fault_shows_beside_its_field_and_holds_next_back():
    async with open_wizard() as wizard:
        await wizard.at("Hosts")
        await wizard.press("ctrl+n")
        await wizard.at("Hosts", "✗ Name at least one host.")
        await wizard.type("lab[30-01]")
        await wizard.shows("is not a range")
        await wizard.press("ctrl+u")
        await wizard.type("lab[01-30]\t\t99999\t")
        await wizard.press("ctrl+n")
        await wizard.at("Hosts", "30 hosts", "lab30", "✗ A port is a number")
        assert wizard.app.focused.value == "99999"


async def test_hosts_are_taken_from_the_ssh_config_and_its_includes(ssh_config, tmp_path, draft):
    (tmp_path / "more").write_text("Host gamma\n")
    ssh_config.write_text(f"Include {tmp_path}/more\nHost alpha beta *.org !delta\n  User mia\n")
    async with open_wizard() as wizard:
        await wizard.at("Hosts")
        await wizard.press("ctrl+o")
        await wizard.shows("[ ] gamma", "[ ] alpha", "[ ] beta")
        assert "org" not in wizard.text()
        await wizard.type("\nbet\n\x1b")
        await wizard.shows("2 hosts")
    assert read_plan(draft).names == ["gamma", "beta"]


async def test_the_wizard_goes_on_where_it_was_left_with_what_was_typed(draft):
    leave_at(draft, ROLES)
    async with open_wizard() as wizard:
        await wizard.at("Roles")
        await wizard.type("physics\tnot mail")
    async with open_wizard() as wizard:
        await wizard.at("Roles", "physics", "is not a mail address")
        await wizard.press("tab", *"mia@lab.org", "ctrl+n")
        await wizard.at("Shared home")
    async with open_wizard() as wizard:
        await wizard.at("Shared home")
        await wizard.press("escape")
        await wizard.at("Roles", "mia@lab.org")
    assert read_plan(draft).pool.name == "physics"


async def test_a_fault_in_an_earlier_step_comes_first_on_resuming(draft):
    leave_at(draft, POLICY, plan_text(lab_plan(home=Home("none", path="home"))))
    async with open_wizard() as wizard:
        await wizard.at("Shared home", "is not a full path")


async def test_a_draft_of_a_newer_roost_is_reported_and_left_untouched(draft):
    draft.write_text("version = 2\n")
    async with open_wizard((120, 36)) as wizard:
        await wizard.shows("Cannot resume")
        await wizard.name_hosts("node1")
        await wizard.shows("1 host")
    assert draft.read_text() == "version = 2\n"


async def test_roles_are_set_for_one_host_or_all_and_there_is_one_manager(draft):
    leave_at(draft, ROLES)
    async with open_wizard() as wizard:
        await wizard.at("Roles")
        await wizard.press("tab", "tab", "down", "space", "right", "right", "ctrl+a", "ctrl+n")
        await wizard.at("Roles", "At least one host must execute.")
        await wizard.press("down", "space", "left", "ctrl+a")
        await wizard.next("Shared home")
    assert [host.roles for host in read_plan(draft).hosts] == [
        ("submit",),
        ("manager", "submit"),
        ("submit", "execute"),
    ]


async def test_a_standby_is_chosen_on_a_small_screen_and_only_for_the_built_in_engine(draft):
    plan = lab_plan()
    leave_at(draft, ROLES, plan_text(plan).replace("node3", "node3.physics.example.org"))
    async with open_wizard() as wizard:
        await wizard.at("Roles", "Standby")
        await wizard.press("tab", "tab", *["right"] * 4, "space")
        await wizard.says("cannot be its own standby")
        await wizard.press("down", "down", "space", "up", "space")
        await wizard.shows(re.compile(r"node2 .*\[ \] +\(•\)"))
        await wizard.press("tab", "down", "ctrl+n")
        await wizard.says("only for the built-in engine")
        await wizard.press("tab", "up")
        await wizard.next("Shared home")
    assert read_plan(draft).managers == ["node1", "node2"]


async def test_choosing_htcondor_asks_where_it_is_in_place_of_criu(draft):
    leave_at(draft, ROLES)
    async with open_wizard((120, 50)) as wizard:
        await wizard.at("Roles", "(•) Built-in", "CRIU")
        assert "Found in" not in wizard.text()
        await wizard.press("tab", "tab", "tab", "down")
        await wizard.shows("(•) HTCondor", "the system's package")
        assert "CRIU" not in wizard.text()
        await wizard.press("tab", *"/opt/condor")
        await wizard.next("Shared home")
    pool = read_plan(draft).pool
    assert (pool.engine, pool.prefix) == ("htcondor", "/opt/condor")


async def test_the_name_of_another_saved_pool_is_not_taken_unasked(draft):
    catalog.save_pool("lab", "ssh://elsewhere")
    leave_at(draft, ROLES)
    async with open_wizard() as wizard:
        await wizard.at("Roles")
        await wizard.press("ctrl+n")
        await wizard.shows("Take over the saved name lab?", "ssh://elsewhere")


async def test_what_nis_and_nfs_do_not_protect_is_said(draft):
    leave_at(draft, ACCOUNTS, plan_text(lab_plan(home=Home("nfs"))))
    async with open_wizard() as wizard:
        await wizard.at("Accounts", "(•) Existing")
        await wizard.says("root on any host can still act as any user")
        await wizard.press("up", "up")
        await wizard.says("(•) NIS", "Root on any host can act as any user")


async def test_the_owner_policy_is_tuned_and_saved_as_a_plan_file(draft, tmp_path):
    leave_at(draft, POLICY)
    async with open_wizard(folder=tmp_path) as wizard:
        await wizard.at("Owner policy")
        await wizard.press("down", "tab", *"20")
        await wizard.shows("must close after it opens")
        await wizard.press("tab", *"22", "tab", "down", "space", "e")
        await wizard.shows("Owners of node2")
        await wizard.type("mia, raj\n")
        await wizard.at("Owner policy", "mia, raj")
        await wizard.press("f2")
        await wizard.shows("Save the plan")
        await wizard.press("enter")
        await wizard.shows("Saved")
    plan = read_plan(tmp_path / "lab.toml")
    assert (plan.pool.policy, plan.settings) == ("nights", {"OFFICE_OPENS": "20", "OFFICE_CLOSES": "22"})
    assert (plan.host("node2").policy, plan.host("node2").owners) == ("desktop", ("mia", "raj"))


async def test_an_installed_pool_can_be_taken_up_in_place_of_the_draft(draft):
    saved.save(lab_plan())
    async with open_wizard() as wizard:
        await wizard.name_hosts("other")
        await wizard.press("f3")
        await wizard.shows("Change the pool lab")
        await wizard.press("down", "enter")
        await wizard.shows("Drop this plan?")
        await wizard.press("y")
        await wizard.at("Hosts", "node[1-3]")
        await wizard.press("ctrl+t")
        await wizard.shows("Go to a step")
        await wizard.type("acc\n")
        await wizard.at("Accounts")


async def test_the_console_leads_to_the_wizard_and_back():
    async with open_console(StillPool()) as console:
        await console.type(":install\n")
        await console.shows("Which machines")
        await console.press("escape")
        await console.shows("Needs attention")


async def test_a_read_only_console_has_no_wizard():
    async with open_console(StillPool(), readonly=True) as console:
        await console.type(":install\n")
        await console.shows("read-only, so it has no install view")


def test_roost_install_opens_the_wizard_and_starts_no_pool(roost_home):
    with Terminal([ROOST, "install"], os.environ, (80, 24)) as terminal:
        terminal.paints("Which machines")
        terminal.type("node[1-3]")
        terminal.paints("3 hosts")
        terminal.type("\x03")
        assert terminal.end() == 0
    assert [path.name for path in roost_home.iterdir()] == ["install-draft.toml"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["install"], "needs a terminal"),
        (["install", "--yes"], "PLAN"),
        (["--readonly", "install"], "readonly"),
    ],
)
def test_the_wizard_is_refused_where_it_cannot_serve(words, message):
    done = subprocess.run([ROOST, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode and message in done.stderr, done.stderr
