import json
import subprocess
import sys

import pytest

from roost.cli import main
from roost.folders import settings_folder
from roost.pools.catalog import forget_pool, open_pool, save_pool, saved_pools
from roostd.errors import RoostError


def write_file(data):
    settings_folder().mkdir(parents=True, exist_ok=True)
    path = settings_folder() / "pools.toml"
    path.write_bytes(data)
    return path


def test_the_option_wins_over_the_variable_and_that_over_the_personal_pool(monkeypatch):
    monkeypatch.delenv("ROOST_POOL", raising=False)
    assert open_pool().name == "personal"
    monkeypatch.setenv("ROOST_POOL", "ssh://node1")
    assert open_pool().name == "ssh://node1"
    assert open_pool("personal").name == "personal"


def test_saved_pools_follow_the_personal_one_and_can_be_changed_and_forgotten():
    save_pool("lab.2", "ssh://old")
    save_pool("annex", "ssh://ana@[::1]:2222")
    save_pool("lab.2", "ssh://new")
    assert saved_pools() == [
        ("personal", "personal"),
        ("annex", "ssh://ana@[::1]:2222"),
        ("lab.2", "ssh://new"),
    ]
    assert open_pool("annex").name == "annex"
    forget_pool("annex")
    with pytest.raises(RoostError, match=r"no pool 'annex' \(known: personal, lab.2\)"):
        open_pool("annex")


@pytest.mark.parametrize("address", ["htcondor", "htcondor+ssh://node1"])
def test_an_htcondor_pool_is_saved_and_opened_by_name(address):
    save_pool("campus", address)
    assert open_pool("campus").tools.host.address == address


@pytest.mark.parametrize(
    ("name", "address"),
    [("personal", "ssh://a"), ("htcondor", "ssh://a"), ('a"b', "ssh://a"), ("lab", "node1")],
)
def test_a_wrong_name_or_address_is_not_saved(name, address):
    with pytest.raises(RoostError):
        save_pool(name, address)
    assert len(saved_pools()) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(encoding):
    write_file('[pools.lab]\r\n\r\naddress = "ssh://node1"'.encode(encoding))
    assert saved_pools()[1] == ("lab", "ssh://node1")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("version = 2", "version 2.*Upgrade Roost"),
        ("version = 1\n[pools.lab]\naddress = ssh://a", "pools.toml:3: "),
        ('[pools]\nlab = "ssh://a"', "'lab' has no address"),
        ('[pools.lab]\naddress = ""', "'lab' has no address"),
        ('[pool.lab]\naddress = "ssh://a"', "'pool' is not known"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained_and_never_overwritten(text, complaint):
    path = write_file(text.encode())
    with pytest.raises(RoostError, match=complaint):
        save_pool("new", "ssh://node1")
    assert path.read_text() == text
    assert open_pool("personal").name == "personal"


def test_the_pools_verb_adds_lists_and_removes(capsys):
    assert main(["pools", "add", "lab", "ssh://node1"]) == 0
    capsys.readouterr()
    assert main(["pools", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[1] == {"Name": "lab", "Address": "ssh://node1"}
    assert main(["pools", "list"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["lab", "ssh://node1"]
    assert [main(["pools", "remove", name]) for name in ("lab", "lab", "personal")] == [0, 1, 1]


def test_choosing_the_personal_pool_loads_nothing_heavy():
    code = "import sys; from roost.pools.catalog import open_pool; open_pool('personal'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"paramiko", "tomli", "textual"} & set(loaded.split())
