"""Every pool that a release has stored here still opens, whole. `make.py` says what is in one."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from roost.install.plan_file import read_plan
from roost.pools.catalog import SavedPool, saved_pools
from roostd.backup import archive
from roostd.backup.restoring import Restoration
from roostd.collector.store import UsageStore
from roostd.layout import Layout
from tests.stored.make import ANA, one_host
from tests.support.shared import STATE

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/host"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_first_release_is_still_here():
    assert "0.1.0" in [path.name for path in RELEASES]


def test_the_clients_files(stored, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(stored / "client"))
    assert SavedPool("lab", "ssh://ana@node1") in saved_pools()
    plan = read_plan(stored / "client" / "lab.toml")
    assert (plan.pool.name, plan.manager, list(plan.names)) == ("lab", "node1", ["node1", "lab01", "lab02"])
    assert (plan.pool.policy, plan.home.kind, plan.accounts.kind) == ("desktop", "nfs", "nis")


def test_the_backup(stored, tmp_path):
    backup = archive.read(stored / f"host{STATE}/backups/auto-0001.roost-backup")
    layout = Layout(tmp_path / "settings", tmp_path / "state")
    with closing(Restoration(layout, dict.fromkeys(backup.parts, backup), hold=False)) as restoration:
        restoration.unpack()
        restored = restoration.put_in_place()
    assert (backup.host, backup.parts) == ("node1", ["queue", "priorities", "usage", "settings"])
    assert (restored.queued, restored.last_in_backup) == (6, 8)


def test_the_usage(stored):
    """Apart from a pool, which drops samples as they age."""
    made = archive.read(stored / f"host{STATE}/backups/auto-0001.roost-backup").made
    with closing(UsageStore(stored / f"host{STATE}/spool/collector/usage.db")) as store:
        series = {
            name for stretch in store.stretches(made - 3600, made + 60, made) for name in stretch.totals
        }
        assert any("ana" in name for name in series)
        assert ("Claimed", "Busy") in [change[1:] for change in store.timeline("node1", 0)]


@pytest.mark.slow
def test_the_pool_goes_on_from_where_it_was(stored, tmp_path):
    (tmp_path / "hosts").mkdir()
    with one_host(tmp_path / "hosts") as lab:
        files = [path.relative_to(stored / "host") for path in (stored / "host").rglob("*") if path.is_file()]
        packed = subprocess.run(
            ["tar", "-cC", stored / "host", *files], capture_output=True, check=True
        ).stdout
        owners = f"chown -R ana: /home/ana; chown -R roost: {STATE}/spool/collector"
        lab.hosts.shell(
            "node1", f"umask 022; tar -xC / --no-same-owner --no-same-permissions; {owners}", packed
        )
        lab.sh(ANA, "echo the-present >era")
        lab.start("node1")

        history = {job["ClusterId"]: job["ExitCode"] for job in lab.rows("history")}
        assert history == {1: 0, 2: 3, 6: 0}
        queue = [(job["ClusterId"], job["ProcId"]) for job in lab.rows("jobs")]
        assert queue == [(3, 0), (3, 1), (4, 0), (5, 0), (7, 0), (8, 0)]
        assert (
            len(lab.rows("jobs", 'JobStatus == 5 && Colour == "blü" && unparse(Rank) == "Memory / 2"')) == 2
        )
        settings = {name: value for name, value, *_ in lab.call(ANA, "pool.settings()")}
        assert (settings["MAX_JOBS_RUNNING"], settings["POOL_HISTORY_SAMPLING_INTERVAL"]) == ("50", "1")
        assert {user["Name"]: user["PriorityFactor"] for user in lab.call(ANA, "pool.priorities()")}[
            "ana"
        ] == 7

        lab.sh(ANA, "touch go; roost release 3; roost wait 3 4 5 8 --timeout 120")
        assert lab.sh(ANA, "cat 4.out 8.out nodes").split() == [
            "saved-in-the-past",
            "at",
            "last",
            "first",
            "second",
            "third",
        ]
        assert lab.sh(ANA, "grep -o '^00[05] ' logs/events").split() == ["000", "005"]
        assert lab.rows("history", 'DAGNodeName == "third"')[0]["ClusterId"] == 9
        assert lab.rows("daemons", "size(Troubles) > 0 || Restarts > 0") == []
        lab.assert_no_tracebacks("node1")
