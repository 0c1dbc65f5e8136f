"""Ads as HTCondor makes them, which Roost's own daemons never do."""

from roost.cli import columns
from roost.why.wide import about_nodes


def test_a_fixed_slot_shows_its_load_until_it_has_a_job():
    use = columns.slots(now=100)[-1].cell
    slot = {"SlotType": "Static", "LoadAvg": 0.2, "EnteredCurrentActivity": 95}
    assert use(slot) == "load 0.2"
    assert use(slot | {"JobId": "12.0", "RemoteOwner": "ana"}) == "12.0 ana, 5s"


def test_only_a_wide_job_that_runs_is_said_to_have_nodes():
    wide = {"CurrentHosts": 2, "AllRemoteHosts": "slot1@a,slot2@a"}
    assert about_nodes(wide) == ["It has 2 nodes, on a."]
    for job in ({"CurrentHosts": 0}, {"CurrentHosts": 1}, wide | {"CurrentHosts": 0}):
        assert about_nodes(job) == []
