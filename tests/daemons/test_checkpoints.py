"""The queue's record of images, in simulated time."""

import pytest

from roostd.ckpt.images import SPOOL, images_of, nearest_first
from roostd.errors import RoostError
from roostd.jobs import Action, HoldCode, JobStatus
from roostd.matching import matches
from roostd.schedd import actions
from roostd.schedd.admission import checked_edit
from roostd.schedd.checkpoints import MIGRATION_SECONDS, TRIES_IN_A_ROW
from roostd.wire.runs import ImageFault, evicted, exited, unresumed
from tests.daemons.test_schedd import DESK, SLOT
from tests.support.cores import Schedd

ABLE = DESK | {"CheckpointPlatform": "x86"}
UNREACHABLE = {**unresumed("no answer", damaged=False), "code": ImageFault.UNREACHABLE}


class Story:
    """One standard job, and a clock."""

    def __init__(self, path):
        self.schedd, self.now, self.dropped = Schedd(path), 100, []
        self.schedd.submit({"JobUniverse": 1}, [{}])
        self.servers("depot")

    @property
    def job(self):
        return self.schedd.queue.find(1, 0)

    @property
    def core(self):
        return self.schedd.core

    @property
    def numbers(self):
        return [image["Number"] for image in images_of(self.job.own)]

    @property
    def can_be_matched(self):
        return bool(self.schedd.queue.groups.by_id)

    def commit(self):
        self.dropped += [image["Name"] for image in self.schedd.queue.journal.images_dropped]
        return self.schedd.commit(self.now)

    def wait(self, seconds):
        self.now += seconds
        self.core.checkpoints.tick(self.now)

    def servers(self, *up):
        self.core.checkpoints.servers_changed(up, self.now)

    def activate(self):
        """Returns the number of the image that the machine is told to go on from."""
        self.core.offer("c", next(iter(self.schedd.queue.groups.by_id)), SLOT, ABLE, self.now)
        self.order = next(order.arguments for order in self.commit() if order.op == "activate")
        return (self.order["images"]["resume"] or {}).get("Number")

    def start(self):
        number = self.activate()
        self.usage = {"started": self.now, "attributes": {}}
        self.core.used(self.order["run"], self.usage, False, self.now)
        return number

    def checkpoint(self, after, server="depot", machine="desk"):
        self.wait(after)
        image = {"Name": f"1.0-at{self.now}", "Server": server, "Kind": "transparent", "Platform": "x86"}
        kept = self.core.checkpointed(
            machine, self.order["run"], image | {"Size": 9, "Checksum": 0}, 0, self.now
        )
        self.commit()
        return kept

    def end(self, result=None):
        self.core.ended(
            "desk", "c", self.order["run"], result or evicted("gone", self.usage), False, self.now
        )
        self.commit()

    def evicted_with_images(self, *after):
        self.start()
        for seconds in after:
            self.checkpoint(seconds)
        self.end()


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path / "queue.db")
    yield story
    story.schedd.store.close()


def test_the_two_newest_images_are_kept_through_a_restart_and_all_go_when_the_job_ends(story):
    story.evicted_with_images(10, 10, 10)
    assert (story.numbers, story.dropped) == ([2, 3], ["1.0-at110"])
    story.schedd.restart(story.now)
    story.servers("depot")
    assert story.start() == 3
    story.end(exited(story.usage | {"attributes": {"ExitCode": 0}}))
    assert story.dropped == ["1.0-at110", "1.0-at120", "1.0-at130"]


def test_work_is_kept_or_lost_and_time_spent_suspended_is_neither(story):
    story.start()
    for suspended, seconds in ((True, 30), (False, 500)):
        story.wait(seconds)
        story.core.suspended(story.order["run"], suspended, story.now)
    story.checkpoint(after=20)
    story.wait(7)
    story.end()
    ad = story.job.ad()
    assert (ad["CommittedTime"], ad["LostTime"], ad["CumulativeSuspensionTime"]) == (50, 7, 500)


def test_an_image_that_is_reported_twice_counts_once(story):
    story.start()
    assert story.checkpoint(10) and story.checkpoint(0)
    assert story.numbers == [1]
    story.end()
    assert not story.checkpoint(0)
    assert story.dropped == []


def test_an_image_from_a_superseded_run_or_another_machine_is_dropped(story):
    story.start()
    assert not story.checkpoint(1, machine="elsewhere")
    story.end()
    assert not story.checkpoint(1)
    assert (story.numbers, story.dropped) == ([], ["1.0-at101", "1.0-at102"])


def test_a_job_matches_only_machines_that_can_restore_it(story):
    def suits(machine):
        return matches(next(iter(story.schedd.queue.groups.by_id.values())).ad, machine)

    other = ABLE | {"CheckpointPlatform": "arm"}
    assert [suits(each) for each in (DESK, ABLE, other)] == [False, True, True]
    story.evicted_with_images(10)
    assert [suits(each) for each in (DESK, ABLE, other)] == [False, True, False]
    story.core.checkpoints.roll_back(story.job, 0, story.now)
    assert suits(other)


def test_a_job_with_much_work_waits_for_its_server_however_long(story):
    story.evicted_with_images(4000)
    story.servers()
    story.wait(100_000)
    assert not story.can_be_matched
    assert story.job.own["WaitingForCheckpoint"] == "Its checkpoint is on depot, which is down."
    story.servers("depot")
    assert story.start() == 1


def test_a_job_with_little_work_waits_out_only_a_brief_outage(story):
    story.evicted_with_images(600)
    story.servers()
    story.wait(59)
    assert not story.can_be_matched
    story.wait(2)
    assert story.start() is None
    assert (story.job.own["CommittedTime"], story.job.own["LostTime"]) == (0, 600)


def test_an_older_image_elsewhere_stands_in_for_one_whose_server_is_down(story):
    story.start()
    story.checkpoint(9000, server=SPOOL)
    story.checkpoint(600)
    story.end()
    story.servers()
    story.wait(61)
    assert story.start() == 1


def test_a_damaged_image_gives_way_to_the_one_before_and_then_to_the_start(story):
    story.evicted_with_images(9000, 9000)
    for number in (2, 1):
        assert story.activate() == number
        story.end(unresumed("its checksum is wrong", damaged=True))
    assert story.start() is None
    assert "It starts afresh, because checkpoint 1 is damaged: its checksum is wrong" in str(story.job.events)


def test_a_job_whose_every_image_is_damaged_is_held_at_last(story):
    for _ in range(TRIES_IN_A_ROW):
        assert story.job.status == JobStatus.IDLE
        story.evicted_with_images(10)
        story.activate()
        story.end(unresumed("its checksum is wrong", damaged=True))
    assert story.job.ad()["HoldReasonCode"] == HoldCode.CHECKPOINT


@pytest.mark.parametrize(("work", "status", "left"), [(600, JobStatus.IDLE, []), (9000, JobStatus.HELD, [1])])
def test_an_image_that_will_not_restore_is_given_up_only_if_it_holds_little(story, work, status, left):
    story.evicted_with_images(work)
    for _ in range(3):
        story.wait(10)
        assert story.activate() == 1
        story.end(unresumed("a library differs", damaged=False))
    assert (story.job.status, story.numbers) == (status, left)


def test_a_server_that_a_machine_cannot_reach_is_tried_with_growing_pauses(story):
    story.evicted_with_images(9000)
    pauses = []
    for _ in range(4):
        story.activate()
        story.end(UNREACHABLE)
        began = story.now
        while not story.can_be_matched:
            story.wait(1)
        pauses.append(story.now - began)
    assert (pauses, story.numbers) == ([1, 2, 4, 8], [1])


def test_a_rollback_stops_the_run_without_a_checkpoint_and_a_hold_with_one(story):
    story.start()
    story.checkpoint(10)
    story.checkpoint(10)
    story.core.checkpoints.roll_back(story.job, 1, story.now)
    assert [order.arguments["checkpoint"] for order in story.commit()] == [False]
    assert not story.checkpoint(5)
    story.end()
    assert (story.start(), story.job.own["LostTime"]) == (1, 15)
    actions.act(story.schedd.queue, story.job, Action.HOLD, "ana", "", story.now)
    assert [order.arguments["checkpoint"] for order in story.commit()] == [True]
    assert story.checkpoint(5)


def test_a_job_that_was_sent_to_one_machine_waits_for_it_only_so_long(story):
    story.core.checkpoints.send_to(story.job, "other", story.now)
    assert not matches(story.job.group.ad, ABLE)
    assert matches(story.job.group.ad, ABLE | {"Machine": "other"})
    story.wait(MIGRATION_SECONDS)
    assert matches(story.job.group.ad, ABLE)


def test_a_user_can_neither_submit_nor_edit_in_an_image(story):
    cluster = story.schedd.submit({"JobUniverse": 1, "checkpointimages": [{}]}, [{"CheckpointImages": [{}]}])
    assert "checkpointimages" not in map(str.lower, cluster.jobs[0].ad())
    with pytest.raises(RoostError, match="set by the pool"):
        checked_edit("CheckpointImages", "{}")


def test_a_machine_tries_its_own_domains_servers_and_then_those_with_none():
    rows = [("far", "b", 9), ("any", "", 9), ("small", "a", 1), ("big", "a", 5), ("me", "a", 0)]
    servers = [{"Name": name, "Domain": domain, "Free": free} for name, domain, free in rows]
    assert [each["Name"] for each in nearest_first(servers, "me", "a")] == ["me", "big", "small", "any"]
    assert [each["Name"] for each in nearest_first(servers, "x", "")] == ["any", "far", "big", "small", "me"]
