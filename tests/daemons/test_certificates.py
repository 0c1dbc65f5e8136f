"""A pool's authority and its hosts' certificates, made by the real openssl."""

import getpass
import shutil
import time

import pytest

from roostd.certificates import DAY, HOST_DAYS, Certificates
from roostd.errors import RoostError

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the package openssl")


@pytest.fixture
def manager(tmp_path):
    return Certificates(tmp_path / "manager")


@pytest.fixture
def host(tmp_path):
    return Certificates(tmp_path / "host")


def chain(manager, host, **options):
    authority = manager.create_authority("lab")
    return (
        manager.sign("node2", ["submit", "execute"], host.request(getpass.getuser()), **options) + authority
    )


def test_a_certificate_names_its_host_and_roles_and_the_authoritys_key_is_private(manager, host, tmp_path):
    assert host.describe()["problem"] == "it is missing"
    host.accept(chain(manager, host))
    found = host.describe()
    assert (found["host"], found["roles"], found["problem"]) == ("node2", ["execute", "submit"], None)
    assert found["expires"] == pytest.approx(time.time() + HOST_DAYS * DAY, abs=600)
    assert (found["authority"], found["is_authority"]) == (manager.describe()["authority"], False)
    assert (tmp_path / "manager" / "ca.key").stat().st_mode & 0o777 == 0o600


def test_a_renewal_keeps_the_key_and_the_roles_until_the_host_is_forgotten(manager, host):
    host.accept(chain(manager, host, days=1))
    old = host.describe()
    host.accept(manager.renew("node2"))
    new = host.describe()
    assert (new["roles"], new["expires"] > old["expires"]) == (old["roles"], True)
    assert manager.forget("node2") == [old["serial"], new["serial"]]
    with pytest.raises(RoostError, match="no record of node2"):
        manager.renew("node2")


def test_an_unusable_certificate_is_not_stored(manager, host, tmp_path):
    other = Certificates(tmp_path / "other")
    foreign = other.create_authority("lab")
    host.accept(chain(manager, host))
    for problem, text in {
        "for another key": chain(manager, other),
        "from another authority": manager.sign("node2", [], host.request(getpass.getuser())) + foreign,
        "has expired": chain(manager, host, days=-1),
    }.items():
        with pytest.raises(RoostError, match=problem):
            host.accept(text)
    assert host.describe()["problem"] is None


@pytest.mark.parametrize("name", ["a/OU=manager", "../x", "", "x" * 65])
def test_a_name_cannot_add_a_role_or_leave_the_folder(manager, host, name):
    manager.create_authority("lab")
    with pytest.raises(RoostError, match="cannot go in a certificate"):
        manager.sign(name, ["execute"], host.request(getpass.getuser()))
