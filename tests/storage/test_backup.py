"""`roost backup`, `roost restore` and the automatic backup."""

import asyncio
import json
import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest

from roostd.backup import archive
from roostd.backup.making import make_automatic, make_backup
from roostd.backup.parts import automatic_backups
from roostd.collector.store import UsageStore
from roostd.jobs import Action, JobStatus
from roostd.query import Table
from roostd.schedd.store import Store
from roostd.settings import Settings
from tests.support.disks import trouble, untroubled
from tests.support.pools import FIRST, FOREVER, act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow


@pytest.fixture
def layout(lab):
    """Of a pool that is down, with empty databases."""
    lab.layout.create()
    Store(lab.layout.queue).close()
    UsageStore(lab.layout.usage).close()
    return lab.layout


def files_of(lab):
    paths = (path for path in lab.home.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths if not path.name.endswith(("-wal", "-shm"))}


async def test_a_restore_goes_back_in_time_and_says_what_that_costs(lab, pool):
    await lab.run(pool, "true")
    await lab.submit(pool, f"echo run >>long; {lab.until()}")
    await lab.submit(pool, "echo run >>again", "hold = true")
    await rows_when(pool, "NumJobStarts == 1")
    await pool.set_priority_factor("ana", 7)
    await pool.configure("MAX_JOBS_RUNNING", "50")
    made = json.loads(lab.roost("backup", "--json").stdout)
    assert made["parts"] == ["queue", "priorities", "usage", "settings"]
    assert stat.S_IMODE((lab.folder / made["file"]).stat().st_mode) == 0o600

    await act(pool, Action.RELEASE, "3")
    await settled(pool, "3")
    await lab.submit(pool, f"echo $$ >pid; {FOREVER}")
    later = int(await eventually(lambda: lab.read("pid")))
    await pool.set_priority_factor("ana", 9)
    await pool.configure("MAX_JOBS_RUNNING", "60")
    said = lab.roost("restore", made["file"]).stdout
    for words in (
        "It has 2 jobs",
        "runs again",
        "Cluster 4 is lost",
        "The next cluster is 5",
        "set.conf.replaced-1",
    ):
        assert words in said

    await eventually(lambda: is_gone(later))
    assert [job["ClusterId"] for job in await rows(pool, Table.HISTORY)] == [1]
    assert {user["Name"]: user["PriorityFactor"] for user in await pool.priorities()}["ana"] == 7
    assert {each.name: each.value for each in await pool.settings()}["MAX_JOBS_RUNNING"] == "50"
    assert await lab.submit(pool, "true") == "5"
    lab.tell()
    await act(pool, Action.RELEASE, "3")
    assert (await settled(pool, "2", "3")).succeeded == 2
    assert (lab.read("long"), lab.read("again")) == ("run\n", "run\nrun\n")
    with closing(Store(lab.layout.spool / "queue.db.replaced-1")) as replaced:
        assert replaced.last_cluster() == 4


async def test_a_backup_taken_while_jobs_finish_holds_each_job_once(lab, pool, tmp_path):
    await lab.submit(pool, "true", queue="queue 400")
    done = []
    while len(done) < 400:
        backup = (await asyncio.to_thread(make_backup, lab.layout, "host", tmp_path / "taken")).backup
        with open(tmp_path / "copy.db", "wb") as copy:
            backup.extract("queue/queue.db", copy)
        with closing(sqlite3.connect(tmp_path / "copy.db")) as database:
            queued, done = (database.execute(f"SELECT proc FROM {t}").fetchall() for t in ("jobs", "history"))
        assert sorted(queued + done) == [(proc,) for proc in range(400)]


async def test_jobs_can_come_back_held_into_a_pool_that_has_lost_everything(lab, pool):
    await lab.submit(pool, "true", "request_cpus = 99\nmax_idle = 2", "queue 5")
    assert lab.roost("backup", "saved").returncode == 0
    await lab.personal().down()
    lab.layout.state.rename(lab.home / "lost")
    assert "It has 5 jobs, now held" in lab.roost("restore", "saved", "--hold").stdout
    assert not lab.personal().is_up()
    await lab.personal().up()
    assert [job["JobStatus"] for job in await rows(pool)] == [JobStatus.HELD] * 5
    assert "restored from a backup" in (await pool.job(FIRST))["HoldReason"]
    assert await lab.submit(pool, "true") == "2"


async def test_a_pool_left_alone_makes_backups_and_says_when_it_cannot(lab, pool):
    lab.configure(BACKUP_INTERVAL=0.5, BACKUPS_KEPT=2, BACKUP_DIR=lab.write("in the way", ""))
    await lab.submit(pool, "true", "hold = true")
    assert "The automatic backup failed" in await trouble(pool, "backup")
    (lab.folder / "in the way").unlink()
    await untroubled(pool)
    await eventually(lambda: list(lab.folder.glob("in the way/*/auto-000[3-9].roost-backup")))
    await eventually(lambda: not list(lab.folder.glob("in the way/*/auto-0001.roost-backup")))
    await lab.personal().down()
    newest = json.loads(lab.roost("backup", "--list", "--json").stdout)[0]
    restored = json.loads(lab.roost("restore", "--json").stdout)
    assert (restored["parts"]["queue"], restored["queued"]) == (newest, 1)


def test_the_last_backup_of_a_part_outlives_later_ones_that_lack_it(lab, layout):
    lab.configure(BACKUPS_KEPT=2)
    settings, folder = Settings.load(layout), layout.state / "backups"
    assert make_automatic(layout, settings) == []
    layout.usage.write_bytes(b"x" * 4096)
    for _ in range(4):
        (said,) = make_automatic(layout, settings)
    assert "lacks the usage" in said and "auto-0001" in said
    assert [path.stem for path in automatic_backups(folder)] == ["auto-0005", "auto-0004", "auto-0001"]
    by_hand = lab.roost("backup", "partial")
    assert (by_hand.returncode, "usage.db is damaged" in by_hand.stderr) == (1, True)
    assert archive.read(lab.folder / "partial").parts == ["queue", "settings"]


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(path, "w") as target:
        for name, data in members.items():
            target.writestr(name, change(data) if name == member else data)


def flipped(path):
    rewritten(path, "", None)  # and no longer compressed
    path.write_bytes(path.read_bytes().replace(b"NUM_CPUS", b"NUM_GPUS"))


SPOILED = {
    "is not a backup": lambda path: path.write_bytes(path.read_bytes()[:-200]),
    "Bad CRC": flipped,
    "format 2, and this Roost reads up to 1. Upgrade": lambda path: rewritten(
        path, "backup.json", lambda data: data.replace(b'"version": 1', b'"version": 2')
    ),
    "It is damaged": lambda path: rewritten(path, "queue/queue.db", lambda data: data[:-4096]),
    "format 99": lambda path: rewritten(path, "usage/usage.db", lambda data: data[:63] + b"c" + data[64:]),
    "NUM_CPUS": lambda path: rewritten(path, "settings/roost.conf", lambda _: b"NUM_CPUS = many"),
    "No such file": lambda path: path.unlink(),
}


@pytest.mark.parametrize("words", SPOILED)
def test_a_backup_that_cannot_be_used_changes_nothing(lab, layout, words):
    make_backup(layout, "host", lab.folder / "saved")
    SPOILED[words](lab.folder / "saved")
    before = files_of(lab)
    done = lab.roost("restore", "saved")
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
        done.stderr
    )
    assert files_of(lab) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["restore"], "has no backup"),
        (["restore", "--empty"], "needs --only"),
        (["restore", "saved", "--only", "priorities"], "no backup of the priorities"),
        (["backup", "saved"], "is there already"),
        (["backup", "nowhere/"], "no folder"),
        (["backup", "nowhere/saved"], "No such file"),
        (["--pool", "htcondor", "backup"], "built-in pool on this host"),
        (["--readonly", "restore", "saved"], "--readonly"),
    ],
)
def test_a_mistake_is_explained(lab, layout, arguments, words):
    make_backup(layout, "host", lab.folder / "saved")
    done = lab.roost(*arguments)
    assert (done.returncode > 0, words in done.stderr) == (True, True), done.stderr
