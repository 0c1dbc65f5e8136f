"""Accounts across real hosts."""

import pytest

from tests.support.installing import FIRST, NIS, bare_hosts, skip_without, verified

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# Every session of a user who is not in /etc/passwd is refused.
BREAK_LOGINS = "sed -i '1i session requisite pam_localuser.so' /etc/pam.d/runuser-l"


def test_nis_is_taken_back_where_it_would_break_logins_and_answers_no_stranger(tmp_path):
    skip_without(NIS)
    with bare_hosts(tmp_path, 3) as admin:
        shell = admin.hosts.shell
        shell("node1", "useradd -u 1500 ana")
        shell("node2", BREAK_LOGINS)
        nsswitch = shell("node2", "cat /etc/nsswitch.conf")
        admin.write_plan('[accounts]\nkind = "nis"', hosts=[FIRST, 'name = "node2"'])
        (failure,) = admin.install(status=1)["Failed"]
        assert failure["Host"] == "node2" and "logins would break" in failure["Reason"]
        assert shell("node2", "cat /etc/nsswitch.conf") == nsswitch

        ask_master = "ypcat -d lab -h node1 passwd.byname 2>&1 || :"
        assert "ana:" in shell("node2", ask_master)
        assert "ana:" not in shell("node3", ask_master)

        shell("node2", "sed -i 1d /etc/pam.d/runuser-l")
        shell("node1", "useradd -u 1501 bob")
        admin.write_plan('[accounts]\nkind = "nis"')
        assert verified(admin.install()) == admin.names
        assert [shell(node, "id -u bob") for node in admin.names] == ["1501\n"] * 3


def test_local_accounts_are_copied_but_never_renumbered(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        shell = admin.hosts.shell
        shell("node1", "useradd -u 1500 -c 'Ana $(x) O'\\''Neil' ana; echo ana:secret | chpasswd")
        shell("node1", "useradd -u 1501 bob; useradd -u 1502 eve")
        shell("node2", "useradd -u 1601 bob; useradd -u 1502 zoe; useradd -r -u 618 squatter")
        admin.write_plan('[accounts]\nkind = "local"')
        done = admin.roost("install", admin.plan, "--yes")
        assert "bob has uid 1501 on node1 and 1601 on node2" in done.stderr
        assert "eve is not added, because uid 1502 is zoe's there" in done.stderr
        ana = "getent passwd ana; getent shadow ana | cut -d: -f2; id roost"
        assert shell("node2", ana) == shell("node1", ana)
        password_hash = shell("node1", "getent shadow ana").split(":")[1]
        assert password_hash not in shell("node2", "cat /var/lib/roost-install/record.json")

        admin.as_user("node2", "ana", "echo mine >thesis")
        admin.roost("uninstall", "--yes")
        assert shell("node2", "id -u bob; ! id ana; cat /home/ana/thesis") == "1601\nmine\n"
