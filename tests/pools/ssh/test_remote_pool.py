"""Verbs, the job shell and the console over SSH, and a connection that breaks under them."""

import asyncio
import json
import os
import signal
import time
from contextlib import aclosing

import pytest

from roost.pools.catalog import open_pool
from roostd.errors import PoolUnavailable
from roostd.jobs import Action
from roostd.query import Query, Table
from tests.support.console import open_console
from tests.support.dialogue import Dialogue
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow


def listing(visitor, *args):
    return json.loads(visitor.roost(*args, "--json").stdout)


def start_sleeper(visitor):
    visitor.roost("run", "--", "/bin/sh", "-c", "echo dozing; exec sleep 600")
    wait_until(lambda: "dozing" in visitor.roost("logs", "1.0").stdout)


def test_verbs_act_on_the_hosts_pool_as_the_user_who_logged_in(visitor):
    start_sleeper(visitor)
    assert {slot["Machine"] for slot in listing(visitor, "status")} == {"node1"}
    visitor.roost("hold", "1")
    visitor.roost("prio", "1", "7")
    [job] = listing(visitor, "q")
    assert (job["Owner"], job["JobStatus"], job["JobPrio"]) == (visitor.user, 5, 7)
    assert json.loads(visitor.on_host(".local/bin/roost q --json"))[0]["GlobalJobId"] == job["GlobalJobId"]
    assert "held" in visitor.roost("why", "1.0").stdout.lower()
    visitor.roost("config", "set", "MAX_JOBS_RUNNING", "7")
    assert visitor.roost("config", "get", "MAX_JOBS_RUNNING").stdout == "7\n"
    assert visitor.on_host(".local/bin/roost config get MAX_JOBS_RUNNING") == "7\n"
    visitor.roost("rm", "1")
    visitor.roost("wait", "1", status=1)
    assert [job["JobStatus"] for job in listing(visitor, "history")] == [3]


def test_start_up_files_that_print_or_name_a_pool_do_no_harm(visitor, hosts):
    noise = f"printf 'Welcome \\033[1m{{\"a\": 1}}'; echo quota >&2; export ROOST_POOL={visitor.address}\n"
    visitor.on_host("cat >.bashrc", noise)
    port = hosts.another_sshd("node1", "Subsystem sftp /usr/lib/openssh/sftp-server")  # run by the shell
    visitor.configure(f"Port {port}", "HostKeyAlias node1")
    visitor.write("job.sub", "executable = /bin/hostname\noutput = out\nqueue\n")
    done = visitor.roost("submit", "job.sub", "--wait", "--json")
    assert json.loads(done.stdout) == {"cluster": 1, "count": 1} and "quota" not in done.stderr
    assert (visitor.folder / "out").read_text() == "node1\n"


def test_a_command_in_a_jobs_folder_has_our_pipes_and_gives_its_status(visitor):
    start_sleeper(visitor)
    lines = "a line that isn't short\n" * 200_000
    done = visitor.roost("shell", "1.0", "--", "sh", "-c", "cat; hostname >&2; exit 7", input=lines, status=7)
    assert (done.stdout == lines, done.stderr) == (True, "node1\n")


def test_a_job_shell_has_a_terminal_that_follows_ours(visitor):
    start_sleeper(visitor)
    with Dialogue(visitor.command("shell", "1.0", "--", "sh"), env=visitor.env) as terminal:
        terminal.answer("$ ", "echo $(hostname) $(stty size)")
        terminal.expect("node1 24 80")
        terminal.resize(30, 100)
        terminal.type('until [ "$(stty size)" = "30 100" ]; do sleep 0.1; done; tr a-z A-Z\nresized\n')
        terminal.expect("RESIZED")
        terminal.type("\x03")
        terminal.answer("$ ", "exit 5")
        assert terminal.end() == 5


def test_the_console_asks_about_the_host_before_it_opens_and_then_shows_its_pool(visitor):
    start_sleeper(visitor)
    visitor.configure(known_hosts=visitor.home / "known")
    with Dialogue(visitor.command(), env=visitor.env | {"TERM": "xterm-256color"}) as terminal:
        terminal.resize(40, 160)
        terminal.answer("(yes/no)? ", "yes")
        terminal.expect("Overview")
        terminal.type("2")
        terminal.expect("dozing")
        terminal.type("q")
        assert terminal.end() == 0


async def test_one_connection_serves_every_daemon_and_never_stalls_the_loop(visitor):
    pid_file = visitor.tunnel()

    async def tick():
        while not pid_file.exists() or not pid_file.read_text():
            await asyncio.sleep(0.001)
        os.kill(tunnel := int(pid_file.read_text()), signal.SIGSTOP)
        for _ in range(20):
            await asyncio.sleep(0.005)
        os.kill(tunnel, signal.SIGCONT)  # a call that blocked the loop would never get here

    async with open_pool(visitor.address, visitor.config) as pool:
        tables = (Table.JOBS, Table.SLOTS, Table.DAEMONS)
        *pages, _ = await asyncio.gather(*(pool.query(table, Query()) for table in tables), tick())
        assert "schedd" in [daemon["Name"] for daemon in pages[-1].rows]
        assert (
            len(visitor.hosts.shell("node1", "ss -Htn state established dst 10.77.0.1:22").splitlines()) == 1
        )
    wait_until(lambda: "bridge" not in visitor.on_host("ps -u $(id -u) -o args="))


@pytest.mark.parametrize(
    ("blow", "complaint"),
    [(signal.SIGKILL, "connection to node1 was lost"), (signal.SIGSTOP, "node1 has not answered for 4 s")],
    ids=["dropped", "silent"],
)
async def test_a_broken_connection_is_reported_and_the_next_call_reconnects(visitor, capfd, blow, complaint):
    pid_file = visitor.tunnel("ServerAliveInterval 1")
    async with open_pool(visitor.address, visitor.config) as pool:
        await pool.query(Table.JOBS, Query())
        os.kill(tunnel := int(pid_file.read_text()), signal.SIGSTOP)
        holding = asyncio.ensure_future(pool.act(Action.HOLD, Query()))  # unlike a query, it is not repeated
        await asyncio.sleep(0)
        os.kill(tunnel, blow)
        with pytest.raises(PoolUnavailable, match=complaint):
            await holding
        assert (await pool.query(Table.JOBS, Query())).rows == []
    assert capfd.readouterr() == ("", "")


async def test_a_quiet_connection_is_kept(visitor):
    pid_file = visitor.tunnel("ServerAliveInterval 1", "ServerAliveCountMax 2")
    async with open_pool(visitor.address, visitor.config) as pool:
        await pool.query(Table.JOBS, Query())
        first = pid_file.read_text()
        await asyncio.sleep(4)  # longer than a dead host is given
        await pool.query(Table.JOBS, Query())
        assert pid_file.read_text() == first


async def test_waiting_outlasts_a_dropped_connection(visitor):
    pid_file = visitor.tunnel()
    visitor.on_host("printf 'executable = /bin/true\\nhold = true\\nqueue' >s; .local/bin/roost submit s")
    visitor.on_host(".local/bin/roost edit 1 Requirements false; .local/bin/roost release 1")
    async with open_pool(visitor.address, visitor.config) as pool, aclosing(pool.progress(("1",))) as tallies:
        assert (await anext(tallies)).waiting == 1
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        visitor.on_host(".local/bin/roost edit 1 Requirements true")
        assert [tally async for tally in tallies][-1].succeeded == 1


async def test_calls_that_wait_for_an_unreachable_host_share_one_attempt_and_say_since_when(visitor):
    pid_file = visitor.tunnel()
    async with open_pool(visitor.address, visitor.config) as pool:
        await pool.query(Table.JOBS, Query())
        attempts = visitor.home / "attempts"
        visitor.configure(f"ProxyCommand sh -c 'echo >>{attempts}'")
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        with pytest.raises(PoolUnavailable):
            await pool.query(Table.JOBS, Query())
        attempts.write_text("")
        noticed = time.time()
        errors = await asyncio.gather(*(pool.summary() for _ in range(5)), return_exceptions=True)
        assert all(error.since < noticed for error in errors)
        assert attempts.read_text() == "\n"


async def test_the_console_submits_outlasts_a_lost_connection_and_fetches(visitor):
    pid_file = visitor.tunnel()
    visitor.write("greeting", "hello from afar\n")
    async with (
        open_pool(visitor.address, visitor.config) as pool,
        open_console(pool, folder=visitor.folder) as console,
    ):
        await console.press("9", *"tee copy", *["down"] * 9, *"greeting", "ctrl+s")
        await console.shows("Completed", "node1", "hello from afar")
        visitor.configure("ProxyCommand false")
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        await console.shows("Connection lost")
        await console.press("9", *"true", "ctrl+s")
        await console.shows("Not submitted", "Cannot reach node1")
        visitor.tunnel()
        await console.hides("Connection lost")
        await console.press("escape", "F")
        await console.shows("Fetched")
    assert (visitor.folder / "copy").read_text() == "hello from afar\n"
