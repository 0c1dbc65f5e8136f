"""Getting in to a real sshd, and what a person is told when that fails."""

import json
import signal
import socket
import subprocess
import threading

import paramiko
import pytest

from roost.pools.ssh import config
from roost.pools.ssh.address import Address
from roost.pools.ssh.login import Login
from roostd.errors import PoolUnavailable
from tests.support.dialogue import Dialogue
from tests.support.hosts import HOST_ROOST
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow


def gets_in(visitor, **options):
    done = visitor.roost("q", "--json", **options)
    return json.loads(done.stdout) == [] and done.stderr == ""


def refusal(visitor, **options):
    done = visitor.roost("q", "--json", status=1, **options)
    assert done.stdout == ""
    return done.stderr


def at_terminal(visitor, pool=None):
    return Dialogue(visitor.command("q", "--json", pool=pool), env=visitor.env)


def new_key(visitor, name, *, passphrase="", kind="ed25519", authorized=True):
    path = visitor.home / ".ssh" / name
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-a", "1", "-N", passphrase, "-f", path], check=True)
    if authorized:
        visitor.on_host("cat >>.ssh/authorized_keys", path.with_suffix(".pub").read_text())
    return path


def fingerprint(hosts):
    return hosts.shell("node1", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1]


@pytest.fixture
def agent(visitor, tmp_path_factory):
    """Gives the visitor an agent, and returns the way to add a key to it."""
    socket = tmp_path_factory.mktemp("a") / "s"
    visitor.env["SSH_AUTH_SOCK"] = str(socket)
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        wait_until(socket.exists)
        yield lambda key: subprocess.run(["ssh-add", "-q", key], env=visitor.env, check=True)
        process.terminate()


def test_an_alias_a_saved_name_and_another_config_file_all_lead_to_the_host(visitor):
    visitor.configure("Host lab", "HostName node1", f"User {visitor.user}")
    visitor.roost("pools", "add", "mine", "ssh://lab")
    assert gets_in(visitor, pool="mine")
    other = visitor.config.rename(visitor.home / "other")
    assert "no host has that name" in refusal(visitor, pool="ssh://lab")
    assert visitor.roost("--ssh-config", other, "q", "--json", pool="ssh://lab").stdout.strip() == "[]"
    visitor.env["ROOST_SSH_CONFIG"] = str(other)
    assert gets_in(visitor, pool="ssh://lab")


def test_a_host_is_reached_through_jump_hosts(visitor):
    # Only from node1 itself does this address lead to node1.
    inner = ["Host inner", "HostName 127.0.0.1", "HostKeyAlias node1", "ProxyJump admin@node2,admin@node1"]
    visitor.configure(*inner)
    assert gets_in(visitor, pool=f"ssh://{visitor.user}@inner")
    assert "Cannot reach inner (port 9) through node1" in refusal(visitor, pool="ssh://inner:9")


def test_an_unreachable_host_is_explained(visitor, hosts):
    assert "Cannot reach node1 (port 9): connection refused" in refusal(visitor, pool="ssh://node1:9")
    visitor.configure("ProxyCommand sleep 60", "ConnectTimeout 1")
    assert "Cannot reach node1 (port 22): no answer in 1 s" in refusal(visitor)
    visitor.configure("ProxyCommand echo HTTP/1.1 400 Bad Request")
    assert "not an SSH server" in refusal(visitor)
    visitor.configure("ProxyCommand no-such-proxy %h")
    assert "no-such-proxy: not found" in refusal(visitor)


def test_an_unknown_host_is_refused_with_its_fingerprint_when_nobody_can_be_asked(visitor, hosts):
    known = visitor.home / "known"
    visitor.configure(known_hosts=known)
    message = refusal(visitor)
    assert fingerprint(hosts) in message and str(known) in message
    for setting in ("BatchMode yes", "StrictHostKeyChecking yes"):
        visitor.configure(setting, known_hosts=known)
        with at_terminal(visitor) as terminal:
            assert terminal.end() == 1
            assert fingerprint(hosts) in terminal.screen and "yes/no" not in terminal.screen
    assert not known.exists()


def test_an_unknown_host_is_remembered_once_the_person_accepts_it(visitor, hosts):
    known = visitor.home / "known"
    known.write_text("# no line end")
    visitor.configure(known_hosts=known)
    for reply, status in [("no", 1), ("yes", 0)]:
        with at_terminal(visitor) as terminal:
            terminal.expect(fingerprint(hosts))
            terminal.answer("(yes/no)? ", reply)
            assert terminal.end() == status
    assert gets_in(visitor)
    subprocess.run(["ssh-keygen", "-q", "-F", "node1", "-f", known], check=True, capture_output=True)


def test_accept_new_takes_a_new_key_but_no_setting_takes_a_changed_one(visitor, hosts):
    known = visitor.home / "known"
    visitor.configure("StrictHostKeyChecking accept-new", known_hosts=known)
    assert gets_in(visitor)
    visitor.configure("StrictHostKeyChecking no", "HostName node2", "HostKeyAlias node1", known_hosts=known)
    before = known.read_text()
    message = refusal(visitor)
    assert "has changed" in message and f"{known}:1" in message and "-R node1" in message
    assert known.read_text() == before


def test_known_hosts_may_have_hashes_patterns_and_revocations(visitor, hosts):
    key = hosts.shell("node1", "cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")
    known = visitor.home / "known"
    visitor.configure(known_hosts=known)
    known.write_text(f"node1 {key}")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    known.write_text(f"damaged\n|1|cut|short {key}{known.read_text()}")
    assert gets_in(visitor)
    known.write_text(f"@cert-authority * {key}node?,!node2 {key}")
    assert gets_in(visitor)
    known.write_text(f"@cert-authority * {key}node*,!node1 {key}")
    assert "not a known host" in refusal(visitor)
    known.write_text(f"node1 {key}@revoked * {key}")
    assert f"revoked ({known}:2)" in refusal(visitor)


def test_a_host_with_several_keys_is_checked_by_the_kind_that_we_know(visitor, hosts):
    key = hosts.shell("node1", "ssh-keygen -q -t rsa -b 2048 -N '' -f /run/rsa; cat /run/rsa.pub")
    port = hosts.another_sshd("node1", "HostKey /etc/ssh/ssh_host_ed25519_key", "HostKey /run/rsa")
    known = visitor.write("known", f"[node1]:{port} {key}")
    visitor.configure(known_hosts=known)
    assert gets_in(visitor, pool=f"{visitor.address}:{port}")


def test_a_refused_login_says_what_was_tried(visitor):
    wrong = new_key(visitor, "wrong", authorized=False)
    visitor.configure(f"IdentityFile {wrong}", key=visitor.write("not-a-key", "text"))
    message = refusal(visitor)
    assert f"node1 refused the login of {visitor.user}" in message
    assert f"did not accept {wrong}" in message and "not-a-key is not a private key" in message


def test_the_usual_key_files_are_tried_in_turn(visitor, hosts):
    new_key(visitor, "id_ed25519", authorized=False)
    new_key(visitor, "id_rsa", kind="rsa")
    visitor.config.write_text(f"UserKnownHostsFile {hosts.known_hosts}")
    assert gets_in(visitor)


def test_the_agents_keys_are_offered_unless_identities_only(visitor, agent):
    key = new_key(visitor, "held")
    agent(key)
    key.unlink()
    visitor.configure(key="absent")
    assert gets_in(visitor)
    visitor.configure("IdentitiesOnly yes", key="absent")
    assert "refused the login" in refusal(visitor)
    visitor.configure("IdentitiesOnly yes", key=key)
    assert gets_in(visitor)


def test_a_passphrase_is_asked_for_without_echo(visitor):
    visitor.configure(key=new_key(visitor, "locked", passphrase="open sesame"))
    assert "has a passphrase" in refusal(visitor)
    with at_terminal(visitor) as terminal:
        terminal.answer("Passphrase for", "open barley")
        terminal.answer("Passphrase for", "open sesame")
        assert terminal.end() == 0
        assert "open " not in terminal.screen


def test_ctrl_c_at_a_question_leaves_the_terminal_usable(visitor):
    visitor.configure(key=new_key(visitor, "locked", passphrase="open sesame"))
    with at_terminal(visitor) as terminal:
        terminal.expect("Passphrase for")
        terminal.type("\x03")
        assert terminal.end() == 128 + signal.SIGINT


@pytest.mark.parametrize("methods", ["password", "keyboard-interactive", "publickey,password"])
def test_a_password_is_asked_for_and_kept_nowhere(visitor, hosts, tmp_path, methods):
    hosts.shell("node1", "chpasswd", f"{visitor.user}:open-sesame\n".encode())
    port = hosts.another_sshd("node1", f"AuthenticationMethods {methods}")
    visitor.configure("HostKeyAlias node1")
    pool = f"{visitor.address}:{port}"
    assert "It takes a password" in refusal(visitor, pool=pool)
    with at_terminal(visitor, pool) as terminal:
        if methods == "password":  # PAM makes each wrong one cost seconds
            terminal.answer("Password", "open-barley")
        terminal.answer("Password", "open-sesame")
        assert terminal.end() == 0
        assert "sesame" not in terminal.screen
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]


def test_roost_is_found_on_the_login_shells_path_or_its_absence_explained(visitor):
    visitor.on_host("rm .local/bin/roost")
    assert "Roost is not installed on node1" in refusal(visitor)
    visitor.on_host("cat >.profile", f"printf welcome; PATH=$PATH:{HOST_ROOST.removesuffix('/roost')}\n")
    assert gets_in(visitor)


def test_a_broken_roost_on_the_host_is_quoted(visitor):
    visitor.on_host(
        "cd .local/bin; rm roost; cat >roost; chmod +x roost", "#!/bin/sh\necho no luck >&2; exit 3"
    )
    assert "did not start on node1 (exit status 3). Its last words: no luck" in refusal(visitor)


def test_a_pool_that_cannot_start_on_the_host_says_why(visitor):
    visitor.on_host("mkdir -p .config/roost; echo 'this is no setting' >.config/roost/roost.conf")
    message = refusal(visitor)
    visitor.on_host("rm .config/roost/roost.conf")
    assert message.startswith("node1: ") and "roost.conf:1" in message


def test_a_login_that_stalls_is_not_blamed_on_the_key(tmp_path):
    class Stalling(paramiko.ServerInterface):
        def check_auth_none(self, username):
            given_up.wait()
            return paramiko.AUTH_FAILED

    given_up, (ours, theirs) = threading.Event(), socket.socketpair()
    (tmp_path / "config").touch()
    host = config.resolve(Address.parse("ssh://ana@node1"), tmp_path / "config")
    with paramiko.Transport(theirs) as server, paramiko.Transport(ours) as client:
        server.add_server_key(paramiko.ECDSAKey.generate())
        server.start_server(threading.Event(), Stalling())
        client.start_client()
        client.auth_timeout = 0.1
        try:
            with pytest.raises(PoolUnavailable, match="node1 neither took nor refused the login of ana"):
                Login(client, host, None, {}).run()
        finally:
            given_up.set()
