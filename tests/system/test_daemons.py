"""The personal pool's processes: starting, stopping, settings, logs and who may talk to them."""

import asyncio
import os
import pwd
import signal
import sqlite3
import time

import psutil
import pytest

from roost.pools.personal import on_local_disk
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action, JobStatus
from roostd.query import Query, Table
from roostd.wire.link import Link
from roostd.wire.sockets import dial
from tests.support.mail import smtp_server
from tests.support.pools import FIRST, FOREVER, Lab, act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow

DAEMONS = {"master", "collector", "negotiator", "schedd", "startd"}


async def test_each_daemon_is_a_process_and_none_opens_a_network_port(lab, pool):
    await lab.run(pool, "true", "should_transfer_files = YES")
    found = lab.daemons()
    assert found.keys() == DAEMONS | {"starter"}
    assert {row["Name"]: row["Pid"] for row in await rows(pool, Table.DAEMONS)} == {
        name: found[name][0].pid for name in DAEMONS
    }
    assert not [
        port for each in found.values() for process in each for port in process.net_connections("inet")
    ]


async def test_the_machine_is_described_as_it_really_is(lab, pool):
    lab.configure(NUM_CPUS="")
    (slot,) = await rows_when(pool, "true", 1, Table.SLOTS)
    assert (slot["Cpus"], slot["Memory"]) == (psutil.cpu_count(), psutil.virtual_memory().total >> 20)
    assert 0 < slot["Disk"] <= psutil.disk_usage(str(lab.home)).total >> 10
    assert (slot["State"], slot["Activity"], slot["Machine"]) == ("Unclaimed", "Idle", os.uname().nodename)


async def test_a_page_of_machines_is_the_same_with_a_filter_that_all_pass(lab):
    lab.configure(DAEMON_LIST="COLLECTOR, STARTD.m10, STARTD.m2, STARTD.m1, NEGOTIATOR, SCHEDD")
    async with lab.pool() as pool:
        await rows_when(pool, "true", 3, Table.MACHINES)
        for constraint in ("", "true"):
            query = Query(constraint=constraint, attrs=("name", "RunningJobs"), offset=1, limit=1)
            page = await pool.query(Table.MACHINES, query)
            assert (page.rows, page.total) == ([{"Name": "m2", "RunningJobs": 0}], 3)


async def test_many_clients_that_start_the_pool_together_get_one_pool(lab):
    assert any(await asyncio.gather(*(lab.personal().up() for _ in range(4))))
    await eventually(lambda: all(len(found) == 1 for found in lab.daemons().values()))
    assert await lab.personal().up() is False


async def test_a_state_folder_too_deep_for_a_socket_works(tmp_path):
    with Lab(tmp_path / ("deep" * 20) / ("deeper" * 20), tmp_path / "work") as lab:
        async with lab.pool() as pool:
            assert (await lab.run(pool, "true"))["ExitCode"] == 0


async def test_a_graceful_stop_lets_jobs_save_and_keeps_them_queued(lab, pool):
    await lab.submit(pool, "trap 'sleep 0.2; echo saved; exit' TERM; echo up; while :; do sleep 0.02; done")
    waiting = asyncio.ensure_future(settled(pool, "1"))
    await eventually(lambda: lab.read("out.0"))
    assert await lab.personal().down()
    assert (lab.read("out.0"), lab.event_codes(), lab.daemons()) == ("up\nsaved\n", [0, 1, 4], {})
    with pytest.raises(PoolUnavailable, match="roost up"):
        await pool.summary()
    assert not waiting.done()  # it outlasts the restart
    waiting.cancel()
    await lab.personal().up()
    await rows_when(pool, "NumJobStarts == 2")


async def test_sigquit_stops_the_pool_without_waiting_for_jobs(lab, pool):
    lab.configure(JOB_STOP_GRACE=1000, SHUTDOWN_GRACEFUL_TIMEOUT=1000)
    await lab.submit(pool, f"trap '' TERM; echo $$; {FOREVER}")
    job = int(await eventually(lambda: lab.read("out.0")))
    lab.daemons()["master"][0].send_signal(signal.SIGQUIT)
    await eventually(lambda: not lab.daemons())
    assert is_gone(job)


async def test_sighup_rereads_the_settings_and_a_bad_file_changes_nothing(lab, pool):
    await lab.personal().up()
    (master,) = lab.daemons()["master"]
    lab.configure(NUM_CPUS=5, DAEMON_LIST="$(DAEMON_LIST) STARTD.extra")
    master.send_signal(signal.SIGHUP)
    await rows_when(pool, "TotalCpus == 5", 2, Table.MACHINES)
    lab.configure(NUM_CPUS="many")
    master.send_signal(signal.SIGHUP)
    await eventually(lambda: 'roost.conf:6: NUM_CPUS = "many"' in lab.layout.log("master").read_text())
    assert len(await rows(pool, Table.MACHINES, "TotalCpus == 5")) == 2


async def test_a_pool_with_bad_settings_does_not_start_and_says_where(lab):
    lab.configure(START="KeyboardIdle >")
    with pytest.raises(RoostError, match=r"roost\.conf:4: START"):
        await lab.personal().up()
    await eventually(lambda: not lab.daemons())


async def test_the_master_logs_a_setting_that_is_probably_a_slip(lab):
    lab.configure(CONDOR_ADMIN="ana # for now")
    await lab.personal().up()
    assert "roost.conf:4" in lab.layout.log("master").read_text()


async def test_a_machine_that_is_closed_or_drained_takes_no_job_until_it_is_opened(lab, pool):
    lab.configure(START="false")
    await lab.submit(pool, lab.until(), queue="queue 3")
    await rows_when(pool, 'State == "Owner"', 1, Table.MACHINES)
    await pool.configure("START", "true")
    await rows_when(pool, "JobStatus == 2", 2)
    await rows_when(pool, 'State == "Claimed"', 1, Table.MACHINES)  # the collector hears after the schedd
    await pool.configure("DRAIN", "true")
    lab.tell()
    await rows_when(pool, 'State == "Drained" && Activity == "Idle"', 1, Table.MACHINES)
    await rows_when(pool, "true")
    assert [job["JobStatus"] for job in await rows(pool)] == [JobStatus.IDLE]
    await pool.configure("DRAIN", None)
    assert (await settled(pool, "1")).succeeded == 3
    states = [change.state for change in await pool.timeline(os.uname().nodename, 0)]
    assert states[0] == "Owner"
    assert states.index("Claimed") < states.index("Drained")


async def test_a_benchmark_gives_the_machine_its_figures(lab, pool):
    lab.configure(RUNBENCHMARKS="LastBenchmark == 0")
    await rows_when(pool, 'Mips > 0 && KFlops > 0 && Activity == "Idle"', 1, Table.MACHINES)


async def test_logs_are_rotated_and_written_to_afterwards(lab, pool):
    await lab.personal().up()
    old = lab.layout.log("schedd").with_suffix(".log.old")
    with lab.layout.log("schedd").open("a") as log:
        log.write("x" * 11_000_000)
    await eventually(lambda: old.exists() and lab.layout.log("schedd").exists())
    await pool.restart_daemon("schedd")
    await eventually(lambda: "schedd stopped" in lab.layout.log("schedd").read_text())
    assert "schedd stopped" not in old.read_text()


async def test_the_admin_is_mailed_the_end_of_a_dead_daemons_log(lab):
    with smtp_server() as mailbox:
        lab.configure(SMTP_SERVER=mailbox.address, CONDOR_ADMIN="admin@lab.example")
        await lab.personal().up()
        await eventually(lambda: "started" in lab.layout.log("startd").read_text())
        lab.daemons()["startd"][0].kill()
        (letter,) = await eventually(lambda: mailbox.letters)
    assert letter["Subject"] == "[Roost] The startd was killed by signal 9"
    assert "started as process" in letter.get_content()


async def test_a_frozen_machine_falls_silent_then_expires_then_comes_back(lab, pool):
    lab.configure(POLLING_INTERVAL=0.2, CLASSAD_LIFETIME=8)
    await lab.personal().up()
    (startd,) = lab.daemons()["startd"]
    startd.suspend()
    try:
        await rows_when(pool, 'State == "Silent"', 1, Table.MACHINES)
        assert await rows(pool, Table.SLOTS) == []
        await rows_when(pool, "true", 0, Table.MACHINES)
    finally:
        startd.resume()
    assert (await lab.run(pool, "true"))["ExitCode"] == 0


async def test_history_and_samples_outlive_a_restart(lab, pool):
    await lab.run(pool, "exit 4")
    await lab.submit(pool, "true", "hold = true")

    async def held_in_samples():
        return any(s.series.get("jobs.Held") for s in await pool.samples(time.time() - 600, time.time(), 100))

    await eventually(held_in_samples)
    await act(pool, Action.REMOVE, "2")
    await lab.personal().down()
    await lab.personal().up()
    assert await held_in_samples()
    assert [(job["ClusterId"], job.get("ExitCode")) for job in await rows(pool, Table.HISTORY)] == [
        (2, None),
        (1, 4),
    ]
    assert [event.code for event in await pool.events(FIRST)] == [0, 1, 5]


async def test_a_watch_tells_of_a_change_and_can_be_resumed(lab, pool):
    await lab.personal().up()
    first = await anext(watch := pool.watch())
    await watch.aclose()
    assert first.tables == set(Table)
    await lab.submit(pool, "true", "hold = true")
    async for change in (watch := pool.watch(first.cursor)):
        assert Table.HISTORY not in change.tables
        if Table.JOBS in change.tables:
            break
    await watch.aclose()


async def test_a_job_belongs_to_whoever_the_socket_says_not_to_whom_it_claims(lab, pool):
    await lab.personal().up()
    link = Link(*await dial(lab.layout.socket("schedd")), "the schedd").greet()
    cluster = (await link.call("begin_submit"))["cluster"]
    shared = {"Cmd": "/bin/true", "Owner": "ana", "JobStatus": 5}
    await link.call("submit", cluster=cluster, last=True, shared=shared, jobs=[{"owner": "ana"}])
    link.close()
    me = pwd.getpwuid(os.geteuid()).pw_name
    assert len(await rows(pool, constraint=f'Owner == "{me}"')) == 1
    with pytest.raises(RoostError, match="set by the pool"):
        await pool.edit(Query(names=("1",)), {"OWNER": '"ana"'})


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to connect as another user")
async def test_another_user_is_refused_even_if_the_socket_is_opened_to_all(lab, monkeypatch):
    await lab.personal().up()
    lab.layout.socket("schedd").chmod(0o777)
    lab.layout.run.chmod(0o755)
    monkeypatch.chdir(lab.layout.run)
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        streams = await asyncio.open_unix_connection("schedd.sock")
    finally:
        os.seteuid(0)
    with pytest.raises(RoostError, match="you are nobody"):
        await Link(*streams, "the schedd").greet().call("summary")


async def test_a_client_of_another_protocol_is_told_so_and_garbage_harms_nobody(lab, pool):
    await lab.personal().up()
    link = Link(*await dial(lab.layout.socket("schedd")), "the schedd")
    link.notify("hello", protocol=99, version="9.0")
    with pytest.raises(RoostError, match=r"protocol 1\).*Roost 9\.0 \(protocol 99\)"):
        await link.call("summary")
    for daemon in ("master", "collector", "schedd"):
        reader, writer = await dial(lab.layout.socket(daemon))
        writer.write(b"GET / HTTP/1.1\r\n\r\n")
        assert await reader.read() == b""
        writer.close()
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    assert {row["Restarts"] for row in await rows(pool, Table.DAEMONS)} == {0}


async def test_a_queue_from_a_newer_release_is_refused_by_name(lab):
    lab.layout.create()
    database = sqlite3.connect(lab.layout.spool / "queue.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(RoostError, match=r"format 99.*Upgrade Roost"):
        await lab.personal().up()


def test_state_moves_off_a_network_home(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text(f"/dev/sda / ext4 rw 0 0\nnode1:/home {tmp_path}/home nfs4 rw 0 0\n")
    assert on_local_disk(tmp_path / "homework", str(mounts)) == tmp_path / "homework"
    ana, bob = (on_local_disk(tmp_path / "home" / name, str(mounts)) for name in ("ana", "bob"))
    assert ana != bob
    assert ana.is_relative_to("/var/tmp")
