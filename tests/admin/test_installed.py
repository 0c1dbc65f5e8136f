"""Running a pool that the installer made, from the admin's own computer."""

import json
import re
import subprocess

import pytest

from roost.pools.catalog import open_pool
from tests.support.console import open_console
from tests.support.hosts import ROOST
from tests.support.installing import FIRST, NIS, bare_hosts, skip_without, verified
from tests.support.pools import wait_until
from tests.support.wizard import tunnel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# Succeeds if the password on standard input is the user's, as this host sees them.
OPENS = """perl -e '$hash = (split /:/, `getent shadow $ARGV[0]`)[1]; exit(crypt(<STDIN>, $hash) ne $hash)'"""


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    """node1 and node2 are a pool with NIS. node3 is bare."""
    skip_without(NIS | {"perl": "perl-base"})
    with bare_hosts(tmp_path_factory.mktemp("lab"), 3) as admin:
        admin.write_plan('[accounts]\nkind = "nis"', hosts=[FIRST, 'name = "node2"'])
        admin.install()
        admin.env["ROOST_POOL"] = "lab"
        yield admin


@pytest.fixture
async def pool(admin, monkeypatch):
    """In this very process, for a console."""
    monkeypatch.setenv("ROOST_HOME", admin.env["ROOST_HOME"])
    monkeypatch.setenv("ROOST_SSH_CONFIG", str(admin.config))
    tunnel(admin)
    async with open_pool("lab") as pool:
        yield pool
    admin.configure()


def ask(admin, *words, status=0):
    return json.loads(admin.roost(*words, "--json", status=status).stdout)


def with_password(admin, password, *words):
    argv = admin.hosts.beside(ROOST, "user", *words, "--password-stdin")
    done = subprocess.run(argv, input=f"{password}\n", env=admin.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def opens(admin, node, user, password):
    return admin.hosts.shell(node, f"{OPENS} {user} && echo yes || :", password.encode()) == "yes\n"


def states(admin):
    return {
        node["Name"]: "Paused" if node.get("Paused") else node["State"] for node in ask(admin, "node", "list")
    }


def troubles(admin, status):
    return [each for each in ask(admin, "doctor", status=status) if each["Level"] == "failed"]


def test_a_command_runs_everywhere_and_like_answers_are_grouped(admin):
    assert admin.roost("exec", "--", "echo", "$(x); \x1b[2J").stdout == "── node1, node2\n$(x); \\x1b[2J\n"
    shown = admin.roost("exec", "sh", "-c", 'test "$(hostname)" = node1 || ls /none', status=1).stdout
    assert shown.startswith("── node1\n── node2: exit 2\nls: ")
    only = admin.roost("exec", "--json", "--role", "manager", "--user", "roost", "id", "-un").stdout
    assert json.loads(only) == [{"Host": "node1", "Status": 0, "Out": "roost\n", "Err": ""}]
    assert "no host 'node9'" in admin.roost("exec", "--host", "node9", "true", status=1).stderr


def test_a_setting_goes_to_one_host_or_to_all(admin):
    admin.roost("config", "set", "NOTE", "all")
    assert admin.roost("config", "set", "NOTE", "own", "--host", "node2").stdout == "NOTE = own\n"
    assert admin.roost("config", "get", "NOTE").stdout == "all\n"
    assert admin.roost("config", "unset", "NOTE", "--host", "node2").stdout == "NOTE = all\n"
    assert ask(admin, "daemon", "reconfigure") == {"done": ["node1", "node2"], "problems": []}


def test_a_node_is_drained_paused_and_approved(admin):
    assert ask(admin, "node", "drain", "node[2-3]", status=1)["done"] == ["node2"]
    admin.roost("node", "pause", "node1")
    wait_until(lambda: states(admin) == {"node1": "Paused", "node2": "Drained"})
    admin.roost("node", "resume", "node1", "node2")
    admin.roost("config", "set", "APPROVED_HOSTS", "node1")
    wait_until(lambda: states(admin) == {"node1": "Unclaimed", "node2": "Unapproved"})
    assert "roost node approve node2" in admin.roost("doctor", "--no-ssh").stdout
    admin.roost("node", "approve", "node2")
    wait_until(lambda: states(admin)["node2"] == "Unclaimed")
    admin.roost("config", "unset", "APPROVED_HOSTS")


def test_the_doctor_names_what_broke_and_its_fix_works(admin):
    healthy = ask(admin, "doctor")
    assert {each["Layer"] for each in healthy} >= {"clocks", "network", "accounts", "certificates", "daemons"}
    admin.hosts.shell("node2", "/etc/init.d/ypbind stop")
    admin.roost("daemon", "stop", "negotiator")
    nis, negotiator = troubles(admin, status=1)
    assert (nis["Layer"], nis["Hosts"], negotiator["Hosts"]) == ("accounts", ["node2"], ["node1"])
    admin.roost(*negotiator["Fix"].split("`")[1].split()[1:])
    admin.roost(*nis["Fix"].split("`")[1].split()[1:], "--yes")
    assert troubles(admin, status=0) == []


def test_a_user_comes_and_goes_by_nis_and_their_files_stay_theirs(admin):
    shell, secret = admin.hosts.shell, "o'pen: $(sesame)"
    with_password(admin, secret, "add", "ana", "--full-name", "Ana O'Neil")
    assert opens(admin, "node2", "ana", secret)
    admin.as_user("node2", "ana", "echo mine >thesis")
    (ana,) = (user for user in ask(admin, "user", "list") if user["Name"] == "ana")
    assert (ana["FullName"], ana["MissingOn"]) == ("Ana O'Neil", [])

    with admin.at_terminal("user", "passwd", "ana") as terminal:
        terminal.answer("New password of ana: ", "second-secret")
        terminal.answer("The same again: ", "second-secret")
        assert terminal.end() == 0
    assert "second-secret" not in terminal.screen
    assert opens(admin, "node2", "ana", "second-secret") and not opens(admin, "node2", "ana", secret)
    assert shell("node1", "grep -rl second-secret /etc /var/lib/roost* /var/yp || :") == ""

    admin.as_user("node1", "ana", "roost run --hold true")
    assert "1 job queued" in admin.roost("user", "remove", "ana", "--yes", status=1).stderr
    admin.roost("rm", "ana")
    assert "of the system" in admin.roost("user", "remove", "roost", "--yes", status=1).stderr
    wait_until(lambda: shell("node1", "ps -o pid= -u ana || :") == "")
    admin.roost("user", "remove", "ana", "--yes")
    assert shell("node2", "! id ana; cat /home/ana/thesis") == "mine\n"
    admin.roost("user", "add", "bob", "--no-password")
    assert int(shell("node2", "id -u bob")) != ana["Uid"]
    assert f"--uid {ana['Uid']}" in admin.roost("user", "add", "ana", "--no-password", status=1).stderr


async def test_the_console_steers_machines_daemons_and_settings(pool):
    async with open_console(pool, (80, 24)) as console:
        await console.type(":machines node2\n")
        await console.selects("node2")
        await console.press("z")
        await console.shows("Pause node2?")
        await console.press("y")
        await console.selects("‖ Paused")
        await console.type(":daemons negotiator@node1\n")
        await console.selects("negotiator@node1")
        await console.press("x")
        await console.shows("Stop 1 daemon?")
        await console.type("y1")
        await console.shows("negotiator@node1 is switched off", "node2 is paused")
        await console.press("6")
        await console.selects("Off")
        await console.press("u")
        await console.selects("Running")
        await console.type("3r1")
        await console.shows("Nothing needs attention")

        await console.type("7h")
        await console.shows("Whose settings?")
        await console.type("node2\n")
        await console.shows("Settings of node2")
        await console.type("aCOLOUR\n")
        await console.shows("COLOUR on node2")
        await console.type("blue\n")
        await console.selects("blue")
    assert "COLOUR" not in {setting.name for setting in await pool.settings("node1")}


async def test_the_console_logs_in_to_the_hosts_for_users_exec_and_doctor(admin, pool):
    async with open_console(pool, (80, 24)) as console:
        await console.type(":users\n")
        await console.shows(re.compile(r"Users · \d"))
        await console.type("acleo\n")
        for question, answer in [("full name", "[b]Cleo"), ("never saved", "hush"), ("again", "hush")]:
            await console.shows(question)
            await console.type(answer)
            assert "hush" not in console.text()
            await console.press("enter")
        await console.shows("Added cleo", "[b]Cleo")
        assert opens(admin, "node2", "cleo", "hush")

        await console.type(":exec\n!")
        await console.shows("Run as root on 2 hosts")
        await console.type("id -un cleo | tr a-z A-Z\n")
        await console.shows("node1, node2", "✓ exit 0", "CLEO")
        await console.type(":doctor\n")
        await console.shows("✓ clocks", "NIS answers on every host")


def test_a_node_joins_and_is_shut_out_when_it_is_removed(admin):
    assert "Nothing was changed" in admin.roost("node", "add", "node9", "--yes", status=1).stderr
    assert "node3" in verified(ask(admin, "node", "add", "node3", "--yes"))
    assert "depend on node1" in admin.roost("node", "remove", "node1", "--yes", status=1).stderr
    serial = admin.hosts.shell("node3", "openssl x509 -noout -serial -in /etc/roost/tls/host.pem")
    admin.hosts.shell("node3", "/etc/init.d/roost stop")
    assert "Not taken yet: node3" in admin.roost("config", "set", "NOTE", "late").stderr
    assert "add --yes" in admin.roost("node", "remove", "node3", status=1).stderr
    admin.roost("node", "remove", "node3", "--yes")
    assert serial.partition("=")[2].strip() in admin.roost("config", "get", "REVOKED_CERTIFICATES").stdout
    admin.hosts.shell("node3", "test ! -e /etc/roost")
    wait_until(lambda: list(states(admin)) == ["node1", "node2"])


def test_local_accounts_are_kept_in_step_and_a_namesake_is_left_alone(tmp_path):
    skip_without({"perl": "perl-base"})
    with bare_hosts(tmp_path, 2) as admin:
        shell = admin.hosts.shell
        shell("node1", "useradd -u 1501 bob")
        shell("node2", "useradd -u 1601 bob")
        admin.write_plan('[accounts]\nkind = "local"')
        admin.install()
        with_password(admin, "first", "add", "ana")
        with_password(admin, "second", "passwd", "ana")
        for node in admin.names:
            assert shell(node, "id -u ana; stat -c '%U %a' /home/ana") == "1602\nana 700\n"
            assert opens(admin, node, "ana", "second")
        assert "another uid on node2" in admin.roost("user", "list").stdout
        assert ask(admin, "user", "remove", "bob", "--yes")["done"] == ["node1"]
        assert ask(admin, "user", "remove", "ana", "--yes")["done"] == admin.names
        assert shell("node2", "id -u bob; ! id ana") == "1601\n"
