"""Hosts that are down, and changes that fail."""

import pytest

from tests.support.installing import FIRST, bare_hosts, verified

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

BREAK_USERADD = """
printf '#!/bin/sh\\necho "useradd: cannot lock /etc/passwd" >&2; exit 1\\n' >/usr/local/sbin/useradd
chmod +x /usr/local/sbin/useradd
"""


@pytest.fixture
def admin(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        yield admin


def test_a_host_that_is_down_is_left_out_and_joins_later(admin):
    admin.configure("Host node1", "Port 9")
    assert "depend on node1" in admin.roost("install", admin.plan, "--yes", status=1).stderr
    admin.hosts.shell("node2", "test ! -e /opt/roost")

    admin.configure("Host node2", "Port 9")
    result = admin.install(status=1)
    assert verified(result) == ["node1"]
    assert [(each["Host"], "refused" in each["Reason"]) for each in result["Failed"]] == [("node2", True)]

    admin.configure()
    result = admin.install()
    assert verified(result) == ["node2"]
    assert {change["Host"] for change in result["Changes"]} == {"node2"}


def test_a_failure_is_shown_in_its_own_words_and_can_be_rolled_back_or_retried(admin):
    admin.hosts.shell("node2", BREAK_USERADD)
    before = {node: admin.footprint(node) for node in admin.names}
    with admin.at_terminal("install", admin.plan) as terminal:
        terminal.expect("Write the settings")
        terminal.expect("note: It has no criu")  # beside the question, and not above all the diffs
        terminal.answer("(yes/no)? ", "yes")
        terminal.expect("useradd: cannot lock /etc/passwd")
        terminal.answer("(retry/skip/back)? ", "back")
        assert terminal.end() == 1
    assert {node: admin.footprint(node) for node in admin.names} == before
    assert "lab" not in admin.roost("pools").stdout

    with admin.at_terminal("install", admin.plan) as terminal:
        terminal.answer("(yes/no)? ", "yes")
        terminal.expect("(retry/skip/back)? ")
        admin.hosts.shell("node2", "rm /usr/local/sbin/useradd")
        terminal.type("retry\n")
        terminal.expect("verified 2 execute hosts")
        assert terminal.end() == 0


def test_a_home_that_is_not_shared_is_found_out(admin):
    admin.write_plan('[home]\nkind = "existing"', hosts=[FIRST, 'name = "node2"'])
    done = admin.roost("install", admin.plan, "--dry-run", status=1)
    assert "node2: /home is not the folder that node1 has." in done.stderr
