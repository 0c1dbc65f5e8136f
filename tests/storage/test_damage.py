"""A damaged database is named, kept byte for byte, and replaced from a backup."""

import asyncio
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from roostd.errors import DamagedFile, RoostError
from roostd.jobs import Action
from roostd.query import Table
from roostd.shell.database import close_untouched, open_database
from tests.support.console import open_console
from tests.support.disks import trouble, untroubled
from tests.support.pools import Lab, act, eventually, rows, rows_when

PAGE = 4096


def overwrite(path, offset, length=PAGE):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * length)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def spoil(path, table):
    ((root,),) = sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    overwrite(path, (root - 1) * PAGE)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


DAMAGE = {
    "header": lambda path: overwrite(path, 0, 100),
    "empty": lambda path: cut(path, 0),
    "one byte left": lambda path: cut(path, 1),
    "cut at a page": lambda path: cut(path, -PAGE),
    "cut in a page": lambda path: cut(path, -100),
    "middle page": lambda path: spoil(path, "jobs"),
    "no table": lambda path: sql(path, "DROP TABLE jobs"),
    "no JSON": lambda path: sql(path, "UPDATE jobs SET own = '{\"a' WHERE proc = 7"),
    "no ad": lambda path: sql(path, "UPDATE jobs SET own = '7' WHERE proc = 7"),
    "no text": lambda path: sql(path, "UPDATE jobs SET own = CAST(x'ff' AS TEXT) WHERE proc = 7"),
    "no status": lambda path: sql(path, "UPDATE jobs SET status = 99 WHERE proc = 7"),
    "no run": lambda path: sql(path, "UPDATE jobs SET run = '{\"a\":1}' WHERE proc = 7"),
    "no owner": lambda path: sql(path, "UPDATE clusters SET shared = '{}'"),
}


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """The state of a pool that has 300 held jobs, a finished one, a user's factor and a backup."""
    folder = tmp_path_factory.mktemp("used")

    async def use(lab):
        async with lab.pool() as pool:
            await lab.submit(pool, "true", "hold = true\narguments = $(Process)", "queue 300")
            await lab.run(pool, "true")
            await pool.set_priority_factor("ana", 7)

    with Lab(folder / "roost", folder / "work") as lab:
        asyncio.run(use(lab))
    (lab.layout.state / "backups").mkdir()
    assert lab.roost("backup", lab.layout.state / "backups" / "auto-0001.roost-backup").returncode == 0
    return lab.layout.state


@pytest.fixture
def layout(lab, used):
    for name in ("spool", "backups"):
        shutil.copytree(used / name, lab.layout.state / name)
    for path in (lab.layout.usage, lab.layout.priorities):
        sql(path, "PRAGMA wal_checkpoint")  # or SQLite would mend the damage from the log
    return lab.layout


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_each_kind_of_damage_stops_the_schedd_and_leaves_the_file(lab, layout, damage):
    DAMAGE[damage](layout.queue)
    before = layout.queue.read_bytes()
    layout.create()
    schedd = subprocess.run([sys.executable, "-m", "roostd", "schedd", *layout], stdin=subprocess.DEVNULL)
    said = layout.log("schedd").read_text()
    assert schedd.returncode == 1
    assert re.search(r"queue\.db is damaged \(.+\), and was left as it is.*auto-0001", said), said
    assert layout.queue.read_bytes() == before


@pytest.mark.slow
async def test_every_view_names_a_damaged_queue_and_the_command_that_mends_it(lab, layout, pool):
    DAMAGE["middle page"](layout.queue)
    before = layout.queue.read_bytes()
    for verb in (["up"], ["q"], ["doctor"]):
        done = lab.roost(*verb)
        assert (done.returncode, "queue.db is damaged" in done.stdout + done.stderr) == (1, True), done
    assert "no database has shown damage" not in done.stdout
    async with lab.pool() as other, open_console(other, size=(300, 40)) as console:
        await console.shows("queue.db is damaged")

    command = re.search(r"run `roost (.*?)`", done.stdout)[1]
    assert f"kept as {layout.queue}.replaced-1" in lab.roost(*command.split()).stdout
    await untroubled(pool)
    assert len(await rows(pool)) == 300
    assert layout.queue.with_name("queue.db.replaced-1").read_bytes() == before


@pytest.mark.slow
async def test_with_no_backup_the_pool_goes_on_empty_and_gives_out_no_number_twice(lab, layout, pool):
    shutil.rmtree(layout.state / "backups")
    DAMAGE["empty"](layout.queue)
    assert "`roost restore --only queue --empty`" in lab.roost("up").stderr
    assert "Clusters 1 to 2 are lost" in lab.roost("restore", "--only", "queue", "--empty").stdout
    await untroubled(pool)
    assert (await lab.run(pool, "true"))["ClusterId"] == 3


@pytest.mark.slow
async def test_damage_that_only_old_jobs_show_is_reported_and_stops_nothing(lab, layout, pool):
    sql(layout.queue, "UPDATE history SET own = 'x'")
    with pytest.raises(RoostError, match=r"queue\.db is damaged.*roost restore"):
        await rows(pool, Table.HISTORY)
    assert "part of the history" in await trouble(pool, "history")
    assert (await lab.run(pool, "true"))["ExitCode"] == 0


@pytest.mark.slow
async def test_damage_that_a_commit_meets_keeps_the_schedd_down(lab, layout, pool):
    sql(layout.queue, "CREATE INDEX unread_at_start ON history (status, own)")
    spoil(layout.queue, "unread_at_start")
    before = layout.queue.read_bytes()
    await lab.personal().up()
    with pytest.raises(RoostError):
        await act(pool, Action.REMOVE, "1")
    await rows_when(pool, 'Name == "schedd" && Restarts >= 2 && State == "Waiting"', table=Table.DAEMONS)
    assert "queue.db is damaged" in await trouble(pool, "down")
    assert layout.queue.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "users"),
    [
        (DAMAGE["header"], DAMAGE["empty"]),
        (lambda path: spoil(path, "samples"), lambda path: spoil(path, "users")),
        (
            lambda path: spoil(path, "spells"),
            lambda path: sql(path, "UPDATE users SET real_priority = 'high'"),
        ),
    ],
    ids=["at the start", "pages", "contents"],
)
async def test_jobs_run_on_without_usage_and_priorities(lab, layout, pool, samples, users):
    lab.configure(POOL_HISTORY_SAMPLING_INTERVAL=0.5)
    samples(layout.usage)
    users(layout.priorities)
    before = layout.usage.read_bytes(), layout.priorities.read_bytes()
    up = lab.roost("up")
    assert (up.returncode, "priorities.db is damaged" in up.stderr) == (0, True)
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    assert "`roost restore --only usage`" in await trouble(pool, "usage")
    await eventually(lambda: pool.samples(0, 1e10, 10))
    with pytest.raises(RoostError, match=r"priorities\.db is damaged"):
        await pool.set_priority_factor("bob", 2)
    assert "usage.db is damaged" in lab.roost("doctor").stdout

    assert lab.roost("restore", "--only", "usage", "--only", "priorities").returncode == 0
    await untroubled(pool)
    assert {user["Name"]: user["PriorityFactor"] for user in await pool.priorities()}["ana"] == 7
    kept = [path.with_name(f"{path.name}.replaced-1") for path in (layout.usage, layout.priorities)]
    assert (kept[0].read_bytes(), kept[1].read_bytes()) == before


def crashed_with_a_log(folder):
    """A copy of a database whose last commit is only in its write-ahead log."""
    with closing(open_database(folder / "live.db", "CREATE TABLE t (x)", durable=False)) as live:
        live.execute("INSERT INTO t VALUES (1)")
        for ending in ("", "-wal"):
            shutil.copy(folder / f"live.db{ending}", folder / f"crashed.db{ending}")
    return folder / "crashed.db", folder / "crashed.db-wal"


def test_the_log_of_an_emptied_database_is_kept(tmp_path):
    path, log = crashed_with_a_log(tmp_path)
    before = log.read_bytes()
    cut(path, 0)
    with pytest.raises(DamagedFile, match="it is empty"):
        open_database(path, "CREATE TABLE t (x)", durable=False)
    assert log.read_bytes() == before


def test_giving_a_database_up_does_not_copy_its_log_into_it(tmp_path):
    path, log = crashed_with_a_log(tmp_path)
    before = path.read_bytes(), log.read_bytes()
    close_untouched(open_database(path, "CREATE TABLE t (x)", durable=False), path)
    assert (path.read_bytes(), log.read_bytes()) == before


def test_a_new_database_takes_nothing_from_the_log_of_one_that_was_moved_away(tmp_path):
    path, log = crashed_with_a_log(tmp_path)
    before = log.read_bytes()
    path.unlink()
    with closing(open_database(path, "CREATE TABLE t (x)", durable=False)) as database:
        assert database.execute("SELECT * FROM t").fetchall() == []
    assert (tmp_path / "crashed.db-wal.orphan").read_bytes() == before
