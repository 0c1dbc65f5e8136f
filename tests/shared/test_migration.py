"""Unmodified programs move between hosts with real CRIU, and print what they would have printed at rest."""

from contextlib import contextmanager

import pytest

from roostd.ckpt.images import SPOOL
from roostd.startd.sweep import ROLL
from tests.support.pools import wait_until
from tests.support.shared import STATE
from tests.support.travelling import IMAGES, open_campus

pytestmark = pytest.mark.slow

SUBMIT, EXECUTE, CHECKPOINT, EVICT, TERMINATE, SUSPEND = 0, 1, 3, 4, 5, 10
both_programs = pytest.mark.parametrize("program", ["orbit", "relay"], ids=["C", "threaded-Python"])


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """node5 and node6 are there to be killed."""
    with open_campus(tmp_path_factory.mktemp("hosts"), desktops=5, server_disk="200m") as campus:
        yield campus


@pytest.fixture
def campus(opened):
    opened.lend_only(None)
    opened.rows_when("machines", 'State != "Owner" && Machine < "node5"', 0)
    opened.wait_for_server()
    yield opened
    opened.sh("ana@node1", "roost rm --all", status=None)


@contextmanager
def upload_stalled(campus, node):
    """The host's first 4 MB reach the checkpoint server, and the rest only after the block."""
    rules = """table inet stall { chain out {
        type filter hook output priority 0
        tcp dport 9620 quota over 4 mbytes drop
    }; }"""
    campus.root(node, "nft -f -", rules)
    try:
        yield lambda: campus.root("node1", f"find {IMAGES} -name '*.part' -size +1M")
    finally:
        campus.root(node, "nft delete table inet stall")


def places(trip):
    return [image["Server"] for image in trip.images()]


@both_programs
def test_a_program_crosses_three_hosts_as_their_owners_return(campus, program):
    trip = campus.send_off(program)
    for node in ("node2", "node3", "node4"):
        trip.move_to(node)
    assert places(trip) == ["node1", "node1"]

    assert trip.finish() == trip.undisturbed()
    assert trip.starts() == 1
    leaving = [EXECUTE, SUSPEND, CHECKPOINT, EVICT]
    assert trip.events() == [SUBMIT, *leaving, *leaving, EXECUTE, TERMINATE]
    wait_until(lambda: not campus.stored())
    for node in ("node2", "node3", "node4"):
        left = f"find {STATE}/execute -type f -user ana ! -name {ROLL}"
        wait_until(lambda node=node, left=left: not campus.root(node, left))
        assert not campus.root(node, f"pgrep -f 'ana/{trip.folder.name}/gat[e]' || :")


@pytest.mark.parametrize(("program", "doomed"), [("orbit", "node5"), ("relay", "node6")])
def test_a_program_outlives_its_host(campus, program, doomed):
    trip = campus.send_off(program)
    trip.move_to(doomed)
    trip.roost("checkpoint now {}")
    trip.gets_further()  # so that there is output to take back
    campus.kill_host(doomed)
    trip.move_to("node2")

    assert trip.finish() == trip.undisturbed()
    assert trip.starts() == 1


@both_programs
def test_the_spool_takes_the_image_when_the_server_dies_in_mid_upload(campus, program):
    trip = campus.send_off(program, megabytes=24)
    trip.move_to("node2")
    trip.roost("checkpoint now {}")
    (whole,) = campus.stored()
    (server,) = campus.rows("daemons", 'Name == "ckpt_server@node1"')
    with upload_stalled(campus, "node2") as is_under_way:
        campus.lend_only(None)
        trip.waits_for(is_under_way)
        campus.root("node1", f"kill -KILL {server['Pid']}")
    trip.move_to("node3")
    assert places(trip) == ["node1", SPOOL]
    wait_until(lambda: campus.stored() == [whole])

    assert trip.finish() == trip.undisturbed()
    assert trip.starts() == 1


@both_programs
def test_the_spool_takes_the_image_when_the_servers_disk_fills_in_mid_upload(campus, program):
    trip = campus.send_off(program, megabytes=24)
    trip.move_to("node3")
    trip.roost("checkpoint now {}")
    (whole,) = campus.stored()
    try:
        with upload_stalled(campus, "node3") as is_under_way:
            campus.lend_only(None)
            trip.waits_for(is_under_way)
            campus.root("node1", f"! cat /dev/zero >{IMAGES}/ballast 2>&-")
        trip.move_to("node4")
    finally:
        campus.root("node1", f"rm -f {IMAGES}/ballast")
    assert places(trip) == ["node1", SPOOL]
    assert campus.stored() == [whole]

    assert trip.finish() == trip.undisturbed()
    assert trip.starts() == 1


def test_a_damaged_image_gives_way_to_the_one_before(campus):
    trip = campus.send_off("orbit")
    trip.move_to("node2")
    trip.roost("checkpoint now {}")
    trip.gets_further()
    campus.lend_only(None)
    trip.waits_for(lambda: EVICT in trip.events())
    newest = trip.images()[-1]["Name"]
    damage = "printf damage | dd bs=1 seek=4000000 conv=notrunc status=none"
    campus.root("node1", f"{damage} of=$(find {IMAGES} -name '{newest}*')")
    trip.move_to("node3")

    assert "It goes on from checkpoint 1, because checkpoint 2 is damaged" in trip.log()
    assert trip.finish() == trip.undisturbed()
    assert trip.starts() == 1


def test_a_job_waits_for_the_server_that_has_its_image(campus):
    trip = campus.send_off("orbit")
    trip.move_to("node2")
    campus.lend_only(None)
    trip.waits_for(lambda: EVICT in trip.events())
    campus.set("CKPT_SERVER_PATIENCE", "600")
    campus.call("root@node1", 'pool.switch_daemon("ckpt_server@node1", False)')
    try:
        trip.waits_for(lambda: "is on node1, which is down" in trip.roost("why {}"))
        campus.lend_only("node3")
        campus.rows_when("machines", 'Machine == "node3" && State == "Unclaimed"')
        assert trip.hosts() == ["node2"]
    finally:
        campus.call("root@node1", 'pool.switch_daemon("ckpt_server@node1", True)')

    assert trip.finish() == trip.undisturbed()
    assert (trip.hosts(), trip.starts()) == (["node2", "node3"], 1)


def test_images_are_closed_to_other_users(campus):
    trip = campus.send_off("orbit")
    trip.move_to("node2")
    trip.roost("checkpoint now {}")
    (image,) = campus.stored()

    assert "Permission denied" in campus.sh("bob@node1", f"cat {image}", status=1)
    assert campus.sh("bob@node2", f"find {STATE}/execute -user ana -type f -readable 2>&- || :") == ""
    for verb in ("now", "rollback"):
        assert "ana" in campus.sh("bob@node1", f"roost checkpoint {verb} {trip.id}", status=1)
    assert len(trip.images()) == 1
