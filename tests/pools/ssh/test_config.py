import shutil
import subprocess
from pathlib import Path

import pytest

from roost.pools.ssh.address import Address
from roost.pools.ssh.config import resolve
from roostd.errors import RoostError


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh" / "config"


def host(config, text, address="ssh://lab"):
    config.write_text(text)
    return resolve(Address.parse(address), config)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("ssh://node1", Address("node1")),
        ("SSH://ana.b@node-1.lab.example:2222/", Address("node-1.lab.example", "ana.b", 2222)),
        ("ssh://ana@lab.example@node1", Address("node1", "ana@lab.example")),
        ("ssh://[::1]:22", Address("::1", None, 22)),
    ],
)
def test_an_address_has_a_host_and_perhaps_a_user_and_a_port(text, address):
    assert Address.parse(text) == address


@pytest.mark.parametrize(
    "text",
    ["ssh://", "ssh://a b", "ssh://-x", "ssh://a;b", "ssh://a:x", "ssh://a:0", "ssh://a:70000", "http://a"],
)
def test_a_wrong_address_is_refused(text):
    with pytest.raises(RoostError, match=r"ssh://\[user@\]host|a port is a number"):
        Address.parse(text)


def test_a_password_in_an_address_is_refused_and_not_repeated():
    with pytest.raises(RoostError, match="cannot hold a password") as refusal:
        Address.parse("ssh://ana:sesame@node1")
    assert "sesame" not in str(refusal.value)


CONFIGS = {
    "the first value wins": "Host lab\n Port 1\n User ana\nHost *\n Port 2\n HostName n1\n",
    "negation": "Host l* !lab\n Port 1\nHost x l?b\n Port 2\n",
    "spelling": 'HOST lab # the lab\n\thostname=n1\n PORT = 23 # not 22\n user "ana"\n',
    "host name with a token": "Host lab\n HostName %h.example\n",
    "match": "Host lab\n HostName n1\nMatch host n1 originalhost lab\n Port 5\nMatch host n2\n User no\n",
    "match on a command": 'Match exec "false"\n Port 1\nMatch exec "test %n = lab"\n Port 2\n',
    "include at the top": "Include {folder}/*.conf\nUser ana\n",
    "include in another's block": "Host other\n Include {folder}/*.conf\nHost lab\n User ana\n",
    "the block goes on after an include": "Host lab\n Include {folder}/*.conf\n User ana\n",
    "include of nothing": "Include {folder}/absent\nPort 3\n",
}


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs the package openssh-client")
@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
def test_a_configuration_means_what_it_means_to_openssh(config, text):
    included = config.with_name("a.conf")
    included.write_text("Host lab\n Port 7\nHost unrelated\n User no\n")
    included.chmod(0o600)
    ours = host(config, text.format(folder=config.parent))
    printed = subprocess.run(["ssh", "-G", "-F", config, "lab"], capture_output=True, text=True, check=True)
    theirs = dict(line.split(" ", 1) for line in printed.stdout.splitlines())
    assert (ours.hostname, str(ours.port), ours.user) == (theirs["hostname"], theirs["port"], theirs["user"])


def test_the_address_wins_over_the_file(config):
    found = host(config, "User ana\nPort 1\nProxyCommand nc %h %p %r %n 5%%\nHostName %h.x", "ssh://bo@lab:2")
    assert (found.user, found.port, found.key_name) == ("bo", 2, "[lab.x]:2")
    assert found.proxy_command == "nc lab.x 2 bo lab 5%"


def test_the_users_own_file_is_the_default_and_includes_are_relative_to_its_folder(config):
    config.write_text("Include more\n")
    config.with_name("more").write_text(
        'IdentityFile "~/my keys/%h"\nIdentityFile %d/b\nConnectTimeout 1m5\n'
    )
    found = resolve(Address("lab"), None)
    assert found.identity_files[:2] == [Path.home() / "my keys" / "lab", Path.home() / "b"]
    assert found.connect_timeout == 65


def test_jumps_are_chained_and_each_has_its_own_settings(config):
    found = host(config, "Host lab\n ProxyJump ana@outer:2,inner\n ProxyCommand no\nHost inner\n Port 3\n")
    inner, outer = found.jump, found.jump.jump
    assert (inner.name, inner.port, outer.name, outer.user, outer.port) == ("inner", 3, "outer", "ana", 2)
    assert found.proxy_command is None and outer.jump is None


def test_a_match_that_cannot_be_judged_does_not_apply(config):
    assert host(config, "Match tagged office\n Port 1\n").port == 22


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(config, encoding):
    config.write_bytes("Host lab\r\n  Port 23\r\n\r\n  HostName n1".encode(encoding))
    found = resolve(Address("lab"), config)
    assert (found.hostname, found.port) == ("n1", 23)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Host lab\nPort ssh\n", "config:2: Port takes a number"),
        ("\n\nUser\n", "config:3: 'User' is not a keyword followed by a value"),
        ('IdentityFile "a\n', "config:1: a quotation mark is not closed"),
        ("ConnectTimeout soon\n", "config:1: 'soon' is not a time"),
        ("Include config\n", "config:1: Include goes round in a loop"),
        ("ProxyJump gate\n", "ProxyJump goes round in a loop at gate"),
    ],
)
def test_a_fault_is_named_with_its_line(config, text, complaint):
    with pytest.raises(RoostError, match=complaint):
        host(config, text)


def test_a_chosen_file_must_exist(config):
    with pytest.raises(RoostError, match="config: no such file"):
        resolve(Address("lab"), config)
