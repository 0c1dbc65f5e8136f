"""Clients that stall, flood or talk nonsense harm nobody else, and cost a daemon one line of its log."""

import asyncio
import random
import resource
import sqlite3
from contextlib import closing

import psutil
import pytest

from roostd.query import Query, Table
from roostd.wire.framing import MAX_FRAME_BYTES, encode
from tests.support.pools import eventually, rows
from tests.support.rude import MB, Rude, framed, header, peak_megabytes

pytestmark = pytest.mark.slow

LISTENING = ("master", "collector", "schedd", "ckpt_server")
HELD = {"Cmd": "/bin/true", "JobStatus": 5}


@pytest.fixture
async def rude(lab, pool):
    """Connects to a daemon. After the test, the pool must run a job, and no daemon have died."""
    clients = []

    async def connect(daemon="schedd", **options):
        if not clients:
            await lab.personal().up()
        clients.append(await Rude.at(lab.layout.socket(daemon), **options))
        return clients[-1]

    yield connect
    try:
        assert (await lab.run(pool, "true"))["ExitCode"] == 0
        assert {row["Restarts"] for row in await rows(pool, Table.DAEMONS)} == {0}
    finally:
        for client in clients:
            client.close()


def complaints(lab, daemon):
    """Every line that is not routine."""
    return [line for line in lab.layout.log(daemon).read_text().splitlines() if " INFO " not in line]


async def complaint(lab, daemon):
    (line,) = await eventually(lambda: [line for line in complaints(lab, daemon) if "dropped" in line])
    return line


async def settled_daemon(lab, pool, daemon="schedd"):
    await lab.run(pool, "true")
    (process,) = lab.daemons()[daemon]
    return process


async def fill_queue(pool, lab, jobs, bytes_each):
    await lab.submit(pool, "true", f'hold = true\n+Padding = "{"x" * bytes_each}"', f"queue {jobs}")


async def test_garbage_and_oversized_messages_end_their_connection(lab, rude):
    lab.configure(DAEMON_LIST="$(DAEMON_LIST) CKPT_SERVER")
    rubbish = [
        random.Random(9).randbytes(5000),
        b"GET / HTTP/1.1\r\n\r\n",
        header(MAX_FRAME_BYTES + 1),
        header(2, MAX_FRAME_BYTES),
        *map(framed, (b"", b"[]", b"\xff{", b"[" * 100_000, b'{"n":' + b"9" * 5000, b'{"$":"1"}')),
        framed(b'{"_op":"summary","data":"text"}'),
        *(encode({name: []}) for name in ("_op", "_re", "_next", "_cancel")),
        encode({"_op": "summary", "_id": {}}),
    ]
    for daemon in LISTENING:
        for greets in (False, True):
            for data in rubbish:
                client = await rude(daemon, greets=greets)
                await client.send(data)
                await eventually(client.is_dropped)
        assert "is not Roost's protocol" in await complaint(lab, daemon)


async def test_a_connection_that_never_greets_is_dropped_and_one_that_is_only_slow_is_served(lab, rude):
    lab.configure(CLIENT_GREETING_TIMEOUT=3)
    slow = await rude()
    assert "users" in await slow.ask("summary")
    request = encode({"_op": "summary", "_id": 2})
    await slow.send(request[:10])
    silent = [await rude(daemon, greets=False) for daemon in LISTENING[:3] for _ in range(2)]
    for client in silent[::2]:
        await client.send(header(50) + b'{"_op":"hel')
    await eventually(lambda: all(client.is_dropped() for client in silent))
    for byte in request[10:]:
        await slow.send(bytes([byte]))
    assert (await slow.answer())["_re"] == 2
    for daemon in LISTENING[:3]:
        assert "said nothing for 3 s" in await complaint(lab, daemon)


async def test_frames_that_are_never_finished_hold_bounded_memory(lab, pool, rude):
    lab.configure(MAX_CLIENT_MEMORY=16)
    schedd = await settled_daemon(lab, pool)
    before, stalled = peak_megabytes(schedd), [await rude() for _ in range(40)]
    for client in stalled:
        await client.send(header(60 * MB), bytes(5 * MB))
    await eventually(lambda: sum(not client.is_dropped() for client in stalled) == 3)
    assert peak_megabytes(schedd) < before + 80
    assert "MAX_CLIENT_MEMORY" in await complaint(lab, "schedd")


async def test_answers_that_are_never_read_hold_bounded_memory_and_a_pager_keeps_its_place(lab, pool, rude):
    lab.configure(MAX_CLIENT_MEMORY=32)
    await fill_queue(pool, lab, 2000, 2000)
    schedd = await settled_daemon(lab, pool)
    listing = pool.scan(Table.JOBS, Query())
    listed = len(await anext(listing))
    before = peak_megabytes(schedd)
    for op in ("query", "scan"):
        client = await rude()
        await client.send(*({"_op": op, "_id": n, "table": "jobs", "query": {}} for n in range(500)))
        await eventually(client.is_dropped)
    assert peak_megabytes(schedd) < before + 150  # it was asked for 3,000
    assert "MAX_CLIENT_MEMORY" in await complaint(lab, "schedd")
    assert listed + sum([len(part) async for part in listing]) == 2000


async def test_watches_that_pile_up_are_bounded_and_one_that_is_never_read_stalls_nobody(lab, pool, rude):
    lab.configure(MAX_CLIENT_MEMORY=5)
    idle, greedy = await rude("collector"), await rude("master")
    await idle.send({"_op": "changes", "_id": 1, "cursor": ""})
    await lab.run(pool, "true")

    async def overdo():
        cursor = (await (await rude("master")).ask("changes", cursor=""))["cursor"]
        await greedy.send(*({"_op": "changes", "cursor": cursor} for _ in range(5000)))
        return greedy.is_dropped()

    await eventually(overdo)
    assert "MAX_CLIENT_MEMORY" in await complaint(lab, "master")
    assert "tables" in await idle.answer()


async def test_others_are_answered_in_between_the_requests_of_a_flood(lab, pool, rude):
    await fill_queue(pool, lab, 1000, 1)
    costly = 'regexp("(x|y)*z", strcat(ProcId, "xyxyxyxyxyxyxyxyxyxy"))'
    flood = await rude()
    queries = ({"constraint": f"{costly} && {number} > 0"} for number in range(1000))  # none can be reused
    await flood.send(
        *({"_op": "query", "_id": n, "table": "jobs", "query": query} for n, query in enumerate(queries)),
        {"_op": "begin_submit"},
    )
    await asyncio.get_running_loop().sock_recv(flood.socket, 1)
    assert await lab.submit(pool, "true", "hold = true") == "2"  # so the flood's last has had no turn yet
    flood.close()


async def test_a_leak_of_connections_costs_only_the_process_that_leaks(lab, pool, rude):
    lab.configure(MAX_CLIENT_CONNECTIONS=40)
    schedd = await settled_daemon(lab, pool)
    waited_for = await lab.submit(pool, f"echo begun; {lab.until()}")
    follower = await asyncio.create_subprocess_exec(
        *lab.command("logs", "-f", waited_for), stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await follower.stdout.readline() == b"begun\n"
        before = schedd.num_fds()
        leaked = [await rude(greets=number % 2) for number in range(300)]
        await eventually(lambda: sum(not client.is_dropped() for client in leaked) <= 40)
        await eventually(lambda: schedd.num_fds() <= before + 40)
    finally:
        lab.tell()
        assert await follower.wait() == 0
    assert f"dropped process {psutil.Process().pid} of uid" in await complaint(lab, "schedd")


async def test_connections_never_use_up_a_daemons_files(lab, pool, rude):
    master = await settled_daemon(lab, pool, "master")
    master.rlimit(resource.RLIMIT_NOFILE, (256, 256))
    leaked = [await rude("master") for _ in range(400)]
    await eventually(lambda: sum(not client.is_dropped() for client in leaked) <= 64)
    assert lab.roost("config", "set", "NUM_CPUS", "3").returncode == 0  # for which it opens files
    assert complaints(lab, "master") == [await complaint(lab, "master")]


async def test_a_dropped_client_that_does_not_read_keeps_no_file_open(lab, pool, rude):
    await fill_queue(pool, lab, 1000, 2000)
    client = await rude()
    await client.send({"_op": "query", "_id": 1, "table": "jobs", "query": {}})
    await asyncio.get_running_loop().sock_recv(client.socket, 1)
    await client.send(b"garbage!")
    await eventually(client.is_dropped)


async def test_a_submit_that_stalls_is_unseen_holds_up_no_other_and_leaves_nothing(lab, pool, rude):
    def stored():
        with closing(sqlite3.connect(f"file:{lab.layout.spool}/queue.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM jobs WHERE cluster = 1").fetchone()[0]

    client = await rude()
    assert (await client.ask("begin_submit"))["cluster"] == 1
    shared = HELD | {"UserLog": str(lab.folder / "half.log")}
    assert await client.ask("submit", cluster=1, shared=shared, jobs=[{}] * 500, last=False) == {"_re": 1}
    await client.send(encode({"_op": "submit", "_id": 1, "cluster": 1, "jobs": [{}], "last": True})[:-5])
    assert (await lab.run(pool, "true"))["ClusterId"] == 2
    assert (await rows(pool), stored()) == ([], 500)
    client.close()
    await eventually(lambda: not stored())
    assert (await rows(pool), lab.read("half.log")) == ([], "")


async def test_a_submit_with_a_malformed_batch_is_given_up_whole(lab, pool, rude):
    deep = []
    for _ in range(200):
        deep = [deep]
    for job in (7, {"JobPrio": 10**400}, {"Deep": deep}, {"$": "1", "Owner": "ana"}):
        client = await rude()
        cluster = (await client.ask("begin_submit"))["cluster"]
        await client.ask("submit", cluster=cluster, shared=HELD, jobs=[{}], last=False)
        batch = {"_op": "submit", "cluster": cluster}
        await client.send(batch | {"jobs": [job], "last": False}, batch | {"jobs": [{}], "last": True})
        assert "malformed" in (await client.answer())["_refused"]
    assert await rows(pool) == []


async def test_a_user_has_only_so_many_submits_and_jobs_under_way(lab, pool, rude):
    client = await rude()
    await client.send(*[{"_op": "begin_submit"}] * 1000)
    assert "1,000 submits under way" in (await client.ask("begin_submit"))["_error"]
    await client.ask("submit", cluster=1, shared=HELD, jobs=[{}] * 10, last=False)
    answer = await client.ask("submit", cluster=2, shared=HELD, jobs=[{}] * 1_999_991, last=True)
    assert "over 2,000,000 jobs" in answer["_error"]
    assert await rows(pool) == []


async def test_requests_that_fail_by_the_thousand_do_not_flood_the_log(lab, rude):
    client = await rude()
    await client.send(
        *({"_op": f"forged\n{number}" + "x" * 1000} for number in range(1000)),
        *({"_op": "events", "job": f"{number}.0"} for number in range(1000)),
    )
    assert "users" in await client.ask("summary")
    unknown, failed = (line for line in complaints(lab, "schedd") if " from " in line)
    assert "has no request 'forged\\n0x" in unknown and len(unknown) < 200
    assert "There is no job 0.0" in failed
