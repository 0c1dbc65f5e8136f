import pytest

from roost.folders import state_folder
from roost.forms.recent import KEPT, Recent, recall, remember
from roostd.errors import RoostError


def job(command, time=0.0):
    return Recent(time, command, "/somewhere", "", {"command": command})


def test_a_job_used_again_moves_to_the_top():
    for time, command in enumerate(["a", "b", "a"]):
        remember(job(command, time))
    assert recall() == [job("a", 2), job("b", 1)]


def test_only_the_newest_are_kept():
    for number in range(KEPT + 2):
        remember(job(str(number)))
    assert [each.label for each in recall()] == [str(number) for number in range(KEPT + 1, 1, -1)]


@pytest.mark.parametrize(("stored", "message"), [('{"version": 2}', "version 2"), ("[1", "damaged")])
def test_a_list_that_cannot_be_read_is_not_overwritten(stored, message):
    path = state_folder() / "recent.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(stored)
    with pytest.raises(RoostError, match=message):
        remember(job("a"))
    assert path.read_text() == stored
