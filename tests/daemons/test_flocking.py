"""What a friendly pool's hosts and jobs are, and are not, to ours."""

import asyncio
import base64
import getpass
import shutil
import ssl

import pytest

from roostd.certificates import Certificates
from roostd.errors import PoolUnavailable, RoostError
from roostd.flocking import as_guest, why_it_stays
from roostd.lang.classad import parse
from roostd.shell.access import Access, Level, speaks_for
from roostd.wire.callers import ROLES, Caller
from roostd.wire.tls import Credentials
from tests.support.cores import settings_from

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the package openssl")


@pytest.fixture(scope="module")
def pools(tmp_path_factory):
    """Each has a node1, and all call themselves lab. By name: its folder, and its authority."""
    made = {}
    for name in ("home", "friend", "stranger"):
        certificates = Certificates(folder := tmp_path_factory.mktemp(name))
        authority = certificates.create_authority("lab")
        certificates.accept(
            certificates.sign("node1", sorted(ROLES), certificates.request(getpass.getuser()))
        )
        made[name] = folder, ssl.PEM_cert_to_DER_cert(authority)
    return made


async def as_home_sees(pools, caller, pool="home"):
    home = Credentials(pools["home"][0], {"friend": pools["friend"][1]})
    seen = asyncio.get_running_loop().create_future()

    async def attend(reader, writer):
        try:
            seen.set_result((await home.accept(reader, writer)).certified)
        except PoolUnavailable as error:
            seen.set_result(str(error))
        writer.close()

    async with await asyncio.start_server(attend, "127.0.0.1", 0) as server:
        tunnel = await caller.dial("127.0.0.1", server.sockets[0].getsockname()[1], pool)
        result = await seen
        tunnel.close()
        return result


async def test_a_host_is_known_by_the_authority_that_signed_it(pools):
    friend, stranger = (
        Credentials(pools[name][0], {"home": pools["home"][1]}) for name in ("friend", "stranger")
    )
    guest, own = (
        await as_home_sees(pools, friend),
        await as_home_sees(pools, Credentials(pools["home"][0]), ""),
    )
    assert (guest.pool, guest.host, own.pool, own.host) == ("friend", "friend/node1", "", "node1")
    assert "not from this pool's authority" in await as_home_sees(pools, stranger)


async def test_a_friend_that_does_not_say_so_is_not_taken_for_one_of_ours(pools, tmp_path):
    folder = shutil.copytree(pools["friend"][0], tmp_path / "muddled")
    shutil.copy(pools["home"][0] / "ca.pem", folder)
    assert "not from this pool's authority" in await as_home_sees(pools, Credentials(folder), "")


@pytest.mark.parametrize(("setting", "granted"), [("FLOCK_TO", Level.RUNNER), ("FLOCK_FROM", Level.GUEST)])
def test_a_friends_manager_gets_one_level_whatever_the_lists_say(pools, setting, granted):
    authority = base64.b64encode(pools["friend"][1]).decode()
    text = f"{setting} = friend\nfriend.FLOCK_HOST = there\nfriend.FLOCK_AUTHORITY = {authority}\n"
    access = Access(settings_from(text + "ALLOW_ADMINISTRATOR = *"), shared=True)
    host = Caller("friend/node1", ROLES, pool="friend")
    assert [level for level in Level if not access.refusal(level, host)] == [granted]
    assert not any(not access.refusal(level, access.person(host, "root", 0)) for level in Level)
    assert speaks_for(host, "node1") and not speaks_for(Caller("node1"), "friend/x@node1")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("FLOCK_TO = cm.example.org", "the names of pools"),
        ("FLOCK_TO = a", "a.FLOCK_HOST does not say"),
        ("FLOCK_FROM = a", "must be that pool's POOL_AUTHORITY"),
        ("FLOCK_FROM = a\na.FLOCK_AUTHORITY = AAAA", "must be that pool's POOL_AUTHORITY"),
        ("FLOCK_FROM = a\na.FLOCK_PORT = 70000", "not a port"),
    ],
)
def test_half_a_friendship_is_a_clear_error(text, complaint):
    with pytest.raises(RoostError, match=complaint):
        settings_from(text)


def test_a_guest_cannot_choose_whose_job_it_is():
    job = as_guest({"Owner": "root", "OWNER": "root", "OwnerUid": 0, "ClusterId": "../x"}, "lab/node1")
    assert (job["Owner"], job["ClusterId"], job["ShouldTransferFiles"]) == ("lab/root", 0, "YES")
    assert not job.keys() & {"OWNER", "OwnerUid"}


@pytest.mark.parametrize(
    ("job", "stays"),
    [
        ({}, False),
        ({"JobUniverse": 10}, False),
        ({"JobUniverse": 11}, True),
        ({"SuccessCheckpointExitCode": 85}, True),
        ({"ContainerImage": "x"}, True),
        ({"ConcurrencyLimits": "matlab"}, True),
        ({"Requirements": parse('TARGET.Machine == "node1"')}, True),
        ({"Requirements": parse('Machine != "node1"'), "WantFlocking": True}, False),
    ],
)
def test_which_jobs_stay_at_home(job, stays):
    assert bool(why_it_stays(job)) is stays
