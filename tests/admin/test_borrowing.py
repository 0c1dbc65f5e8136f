"""The doctor's reading of what machines say of their owners and of checkpoints."""

import pytest

from roost.admin.doctor.borrowing import check_criu, check_owners, check_servers
from roost.admin.doctor.findings import Level
from roostd.lang.classad import parse

DESKTOP = {"Name": "b", "Start": parse("KeyboardIdle > 900")}
UNABLE = {"Name": "b", "HasCheckpointing": False, "CheckpointProblem": "there is no criu"}
SERVER = {"Name": "ckpt_server@c", "Host": "c", "State": "Running"}


def test_a_desktop_that_cannot_sense_its_owner_says_why():
    (finding,) = check_owners([DESKTOP | {"KeyboardSource": "", "KeyboardProblem": "No input device."}])
    assert finding.level is Level.WARNING and finding.text.endswith("starts no job. No input device.")


def test_the_source_is_named_only_where_the_policy_needs_one():
    machines = [DESKTOP | {"KeyboardSource": "terminals"}, {"Name": "c", "Start": True, "KeyboardSource": ""}]
    assert [each.sentence for each in check_owners(machines)] == ["b: The owner is sensed by terminals."]


@pytest.mark.parametrize(
    ("others", "has_server", "level"),
    [
        ([], False, Level.SKIPPED),
        ([], True, Level.WARNING),
        ([{"Name": "c", "HasCheckpointing": True}], False, Level.WARNING),
    ],
)
def test_a_lack_of_criu_is_a_warning_where_checkpoints_are_wanted(others, has_server, level):
    finding, *_ = check_criu([UNABLE, *others], has_server)
    assert finding.level is level and finding.text.endswith("There is no criu.")


@pytest.mark.parametrize(
    ("free", "level"), [([], Level.FAILED), ([1 << 20], Level.WARNING), ([1 << 30], Level.OK)]
)
def test_a_server_is_judged_by_its_answer_and_its_room(free, level):
    stores = [{"Name": "c", "Kind": "server", "Free": each} for each in free]
    (finding,) = check_servers([SERVER], [*stores, {"Name": "c", "Kind": "spool", "Free": 1 << 40}])
    assert (finding.level, finding.hosts) == (level, ("c",))
