"""Fair share between two people, who submit from different hosts."""

import json

import pytest

from tests.support.pools import wait_until

pytestmark = pytest.mark.slow


def standings(lab, *names):
    rows = json.loads(lab.sh("bob@node2", "roost userprio --json"))
    return {row["Name"]: tuple(map(row.get, names)) for row in rows}


def test_only_an_administrator_sets_factors_and_cores_then_move_to_match_them(lab):
    for change in ("setfactor bob 0.01", "reset bob"):
        assert "ADMINISTRATOR" in lab.sh("bob@node2", f"roost userprio {change}", status=1)
    lab.sh("admin2@node1", "roost userprio setfactor ana 2")
    sweep = "printf 'executable = /bin/sleep\\narguments = 600\\nqueue 6' >six.sub; roost submit six.sub"
    lab.sh("ana@node1", sweep)
    wait_until(lambda: standings(lab, "ResourcesUsed") == {"ana": (6,)})
    lab.sh("bob@node2", sweep)
    wait_until(lambda: "may preempt a job of ana" in lab.sh("bob@node2", "roost why 1"))

    lab.set("PREEMPTION_REQUIREMENTS", "RemoteUserPrio > SubmitterUserPrio * 1.2")
    wait_until(lambda: standings(lab, "ResourcesUsed", "CoresWaiting") == {"bob": (4, 2), "ana": (2, 4)})
    assert standings(lab, "CoresDue")["bob"][0] == pytest.approx(4, abs=0.1)
    assert "preempted for bob" in lab.sh("ana@node1", "roost why 1")
