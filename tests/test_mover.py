"""Copying a file between paths, web servers and sshd."""

import hashlib
import os
import shutil
import subprocess
import sys
import tracemalloc
from urllib.parse import quote

import pytest

from roostd import mover
from roostd.mover import MoveError, move
from tests.support import hosts
from tests.support.web import Site

DATA = bytes(range(256)) * 40
SHA256 = f"sha256:{hashlib.sha256(DATA).hexdigest()}"
WRONG = "sha256:" + "0" * 64


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(mover, "FIRST_PAUSE", 0.001)
    return folder


@pytest.fixture
def site():
    with Site() as site:
        site.files["/data"] = DATA
        yield site


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_goes_from_a_path_to_a_server_to_another_and_back(here, site):
    (here / "a b").write_bytes(DATA)
    with Site() as other:
        move(f"file://{here}/a%20b", f"{site.url}/up/", checksum=SHA256)
        move(f"{site.url}/up/a b", f"{other.url}/c", checksum=SHA256)
        move(f"{other.url}/c", ".", checksum=SHA256.upper())
    assert files(here) == {"a b": DATA, "c": DATA}


def test_a_private_file_stays_private(here):
    (here / "a").touch(0o600)
    move("a", "b")
    assert (here / "b").stat().st_mode & 0o777 == 0o600


def test_a_large_file_takes_little_memory(here, site):
    site.files["/large"] = bytes(40 << 20)
    tracemalloc.start()
    try:
        move(f"{site.url}/large", "large", checksum=f"md5:{hashlib.md5(site.files['/large']).hexdigest()}")
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_faults_that_may_pass_are_retried_after_growing_pauses(here, site):
    site.faults = {"/data": [503, "cut", 429], "/copy": [500]}
    told = []
    move(f"{site.url}/data", f"{site.url}/copy", on_retry=told.append)
    assert site.files["/copy"] == DATA
    assert [message.split()[-2] for message in told] == ["0.001", "0.002", "0.004", "0.001"]


@pytest.mark.parametrize(
    ("faults", "options", "words", "requests"),
    [
        ([404], {}, "answered 404 Not Found.", 1),
        ([503] * 3, {"retries": 2}, "503 Service Unavailable (3 tries).", 3),
        (["cut"], {"retries": 0}, "5,120 bytes before the end", 1),
        ([], {"checksum": WRONG, "retries": 1}, f"checksum is {SHA256[7:]}, not 000", 2),
        (["file:///etc/hostname"], {}, "less safe", 1),
        (["/data"] * 10, {}, "more than 10 times", 10),
    ],
)
def test_a_failure_leaves_the_destination_as_it_was(here, site, faults, options, words, requests):
    (here / "data").write_bytes(b"old")
    site.faults["/data"] = faults
    with pytest.raises(MoveError) as failure:
        move(f"{site.url}/data", "data", **options)
    assert words in str(failure.value)
    assert (files(here), len(site.requests)) == ({"data": b"old"}, requests)


def test_a_server_that_stalls_is_given_up(site):
    site.faults["/data"] = ["hang"]
    with pytest.raises(MoveError, match="stopped answering"):
        move(f"{site.url}/data", "data", retries=0, timeout=0.1)


def test_a_file_with_the_wrong_checksum_is_not_sent(here, site):
    (here / "a").write_bytes(DATA)
    with pytest.raises(MoveError, match="checksum"):
        move("a", f"{site.url}/a", checksum=WRONG)
    assert site.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_checked_and_https_does_not_lead_to_http(here, site, tmp_path, monkeypatch):
    with Site(tmp_path) as secure:
        secure.files["/data"], secure.faults["/moved"] = DATA, [f"{site.url}/data"]
        with pytest.raises(MoveError, match=r"certificate is not trusted: self.signed certificate\.$"):
            move(f"{secure.url}/data", ".")
        monkeypatch.setenv("SSL_CERT_FILE", str(secure.certificate))
        move(f"{secure.url}/data", ".")
        with pytest.raises(MoveError, match="less safe"):
            move(f"{secure.url}/moved", ".")
    assert files(here) == {"data": DATA}


def test_a_password_goes_only_to_its_own_server(here, site):
    with Site() as first:
        first.faults = {"/a": ["/b"], "/b": [f"{site.url}/data"]}
        move(first.url.replace("//", "//mia:s%2F3@") + "/a", "data")
    assert first.requests == [("/a", "Basic bWlhOnMvMw=="), ("/b", "Basic bWlhOnMvMw==")]
    assert (site.requests, files(here)) == ([("/data", None)], {"data": DATA})


@pytest.mark.parametrize(
    "url",
    [
        "http://mia:SECRET@{host}/gone",
        "http://mia:SECRET@SECRET@{host}/gone",
        "http://mia:SECRET/SECRET@{host}/gone",
        "http://SECRET@{host}/gone",
        "http://{host}/gone?token=SECRET",
        "sftp://mia:SECRET@{host}/gone",
        "ftp://mia:SECRET@{host}/gone",
    ],
)
def test_no_message_shows_a_password(site, url):
    host = site.url.removeprefix("http://")
    with pytest.raises(MoveError) as failure:
        move(url.format(host=host), "data")
    assert "SECRET" not in str(failure.value) and f"{host}/gone" in str(failure.value)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("gone b", "Could not copy gone to b: No such file or directory."),
        ("/ b", "/ is a folder"),
        ("a nowhere/b", "there is no folder"),
        ("a pipe", "pipe is not a regular file"),
        ("file://data/a b", "three slashes"),
        ("s3://bucket/a b", "Use file:, http:, https:, sftp: or a path."),
        ("sftp://-v/a b", "no proper host"),
        ("a b --checksum sha256:12", "has 64 hexadecimal digits"),
        ("a b --checksum 12", "Write sha256:HEX"),
    ],
)
def test_the_command_says_what_is_wrong(here, capsys, monkeypatch, arguments, words):
    (here / "a").touch()
    os.mkfifo("pipe")
    monkeypatch.setattr(mover.signal, "signal", lambda *_: None)
    assert mover.main(arguments.split()) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("arguments", ["env:NOWHERE b", "a env:NOWHERE"])
def test_a_variable_that_is_not_set_is_not_taken_for_a_path(here, capsys, monkeypatch, arguments):
    (here / "a").touch()
    monkeypatch.delenv("NOWHERE", raising=False)
    with pytest.raises(SystemExit, match="2"):
        mover.main(arguments.split())
    assert "NOWHERE is not set" in capsys.readouterr().err and list(files(here)) == ["a"]


def test_the_file_runs_by_itself_and_leaves_nothing_when_it_is_stopped(here, site, tmp_path):
    command = [sys.executable, "-IS", shutil.copy(mover.__file__, tmp_path), f"{site.url}/data", "data"]
    site.faults["/data"] = ["hang"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as stopped:
        assert site.hanging.wait(60)
        stopped.terminate()
        assert "Stopped before" in stopped.stderr.read()
    assert (stopped.returncode, files(here)) == (1, {})
    subprocess.run([*command, "--checksum", SHA256], check=True)
    assert files(here) == {"data": DATA}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with hosts.running_hosts(tmp_path_factory.mktemp("hosts"), 1) as node:
        yield node


@pytest.mark.slow
class TestSftp:
    def move(self, node, *arguments, config=None):
        env = os.environ | {"ROOST_SSH_CONFIG": str(config or node.folder / "ssh_config")}
        command = node.beside(sys.executable, mover.__file__, *arguments)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def test_a_file_of_any_name_goes_there_and_back(self, node, here):
        name = "-a \"b\" 'c' *?[d] #e \\f \u00e9"
        (here / name).write_bytes(DATA)
        (there := node.homes / "admin" / name).write_bytes(b"old")
        assert self.move(node, f"./{name}", "sftp://admin@node1/~/").stderr == ""
        assert there.read_bytes() == DATA
        (here / name).unlink()
        back = self.move(node, f"sftp://admin@node1:22/home/admin/{quote(name)}", ".", "--checksum", SHA256)
        assert (back.stderr, files(here)) == ("", {name: DATA})

    def test_a_missing_file_is_not_retried(self, node, here):
        [line] = self.move(node, "sftp://admin@node1/gone", ".").stderr.splitlines()
        assert "not found" in line and files(here) == {}

    def test_an_upload_that_fails_leaves_nothing(self, node, here):
        (here / "a").write_bytes(DATA)
        node.shell("node1", "mkdir -m 777 /home/drop /home/drop/taken")
        assert self.move(node, "a", "sftp://admin@node1/home/drop/taken", "--retries", "0").returncode == 1
        assert os.listdir(node.homes / "drop") == ["taken"]

    def test_an_unknown_host_key_is_refused_whatever_the_configuration_says(self, node, here, tmp_path):
        config = tmp_path / "config"
        config.write_text(
            f"IdentityFile {node.key}\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n"
        )
        [line] = self.move(node, "sftp://admin@node1/etc/hostname", ".", config=config).stderr.splitlines()
        assert "Host key verification failed" in line and files(here) == {}

    def test_a_server_that_stalls_is_given_up(self, node):
        port = node.another_sshd("node1", "Subsystem sftp /bin/sh -c 'cat >/dev/null; :'")
        stalled = self.move(node, f"sftp://admin@node1:{port}/a", ".", "--retries", "0", "--timeout", "0.3")
        assert "stopped answering" in stalled.stderr
