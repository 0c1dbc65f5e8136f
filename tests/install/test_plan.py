from dataclasses import replace

import pytest

from roost.folders import bundled
from roost.install import saved
from roost.install.plan import Folders, Home, Host, expand_names
from roost.install.plan_file import read_plan, write_plan
from roost.pools import catalog
from roostd.errors import RoostError, SourceError
from tests.support.installing import lab_plan

PLAN = """\
[pool]
name = "lab"
engine = "builtin"
policy = "desktop"

[ssh]
user = "root"

[home]
kind = "nfs"
server = "node1"

[accounts]
kind = "nis"

[[hosts]]
name = "node1"
roles = ["manager", "submit", "execute", "checkpoint"]

[[hosts]]
name = "lab[08-10]"

[[hosts]]
name = "spare"
roles = ["execute"]
"""


def read(tmp_path, text):
    (tmp_path / "lab.toml").write_bytes(text.encode())
    return read_plan(tmp_path / "lab.toml")


def test_the_few_keys_of_a_plan_are_enough(tmp_path):
    plan = read(tmp_path, PLAN)
    assert plan.names == ["node1", "lab08", "lab09", "lab10", "spare"]
    assert (plan.manager, plan.accounts_server, plan.nis_domain) == ("node1", "node1", "lab")
    assert plan.ssh_address(plan.host("lab09")) == "ssh://root@lab09"


def test_a_plan_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + PLAN.replace("\n", "\r\n")) == read(tmp_path, PLAN)


def test_the_sample_plan_is_the_prototype():
    plan = read_plan(bundled("sample_pool") / "install.toml")
    assert plan.having("submit") == plan.having("execute") == ["maquina1", "maquina2", "maquina3"]
    assert plan.servers == {"maquina1"}


def test_a_plan_that_is_written_reads_back_the_same(tmp_path):
    odd = Host("odd", ssh="ana@gate:2222", owners=("ana",), settings={"odd.RANK": 'Owner == "a\\b"'})
    plan = lab_plan(folders=Folders(software='/opt/it\'s "$(odd)" ñ'), home=Home("existing", path="/a b"))
    plan = replace(plan, hosts=(*plan.hosts, odd), settings={"NUM_CPUS": "2"})
    write_plan(plan, tmp_path / "plan.toml")
    assert read_plan(tmp_path / "plan.toml") == plan


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ('"desktop"', '"desktp"', 4, "Did you mean desktop?"),
        ('"desktop"', "desktop", 4, "not valid TOML"),
        ('"lab"', '"personal"', 2, "a name of its own"),
        ('engine = "builtin"', 'friends = ["physics1"]', 3, "not an IP address or a network"),
        ('engine = "builtin"', 'friends = ["0.0.0.0/0"]', 3, "every host"),
        ("[accounts]", "[acounts]", 13, "Did you mean accounts?"),
        ('user = "root"', 'password = "x"', 7, "holds no secret"),
        ('user = "root"', 'port = "22"', 7, "whole number"),
        ('server = "node1"', 'server = "node9"', 11, "not one of the hosts"),
        ('server = "node1"', 'path = "home"', 11, "not a full path"),
        ("lab[08-10]", "lab[10-08]", 21, "not a range"),
        ("lab[08-10]", "lab[1-999999999]", 21, "more than a pool holds"),
        ('"spare"', '"a; touch $(b)"', 24, "cannot name a host"),
        ('"spare"', '"-oProxyCommand"', 24, "cannot name a host"),
        ('"spare"', '"lab09"', 24, "listed twice"),
        ('["execute"]', '["manager"]', 25, "one manager"),
        ('["execute"]', '"execute"', 25, "takes a list"),
        ('roles = ["execute"]', 'settings = { A = "x\\nB = y" }', 25, "one line"),
        ('roles = ["execute"]', 'settings = { NUM_CPUS = "four" }', 25, "whole number"),
        ('"manager", ', "", 16, 'no host has the role "manager"'),
        ('[ssh]\nuser = "root"', '[folders]\nstate = "/var/lib"', 7, "a folder of its own"),
        ('[ssh]\nuser = "root"', '[folders]\nstate = "/home/roost"', 7, "in the shared home"),
        ("[pool]", "version = 2\n[pool]", None, "Upgrade Roost"),
    ],
)
def test_a_fault_is_named_at_its_line(tmp_path, old, new, line, words):
    with pytest.raises(SourceError) as caught:
        read(tmp_path, PLAN.replace(old, new))
    assert words in caught.value.message
    assert caught.value.line == line


def test_ranges_keep_their_width_and_combine():
    assert expand_names("r[1-2]n[09-10,3]") == ["r1n09", "r1n10", "r1n3", "r2n09", "r2n10", "r2n3"]


def test_an_installed_pool_is_found_by_its_name_or_as_the_only_one(monkeypatch, tmp_path):
    monkeypatch.delenv("ROOST_POOL", raising=False)
    monkeypatch.setattr(saved, "ON_MANAGER", str(tmp_path / "none"))
    plan = lab_plan(hosts=(Host("head", ("manager",)), Host("desk", ("submit", "execute"))))
    saved.save(plan)
    assert saved.find("lab") == saved.find() == plan
    assert ("lab", "ssh://desk") in catalog.saved_pools()
    with pytest.raises(RoostError, match="--pool: lab"):
        saved.find("other")
    saved.forget("lab")
    assert [pool.name for pool in catalog.saved_pools()] == ["personal"]
