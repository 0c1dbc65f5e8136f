"""URLs among a job's inputs, from real web servers."""

import asyncio
import shutil

import psutil
import pytest

from roost.folders import bundled
from roostd.jobs import Action, HoldCode, JobStatus
from roostd.query import Table
from tests.support.pools import FIRST, PATIENCE, act, is_gone, rows_when, settled
from tests.support.web import Site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Site() as site:
        site.files["/data/a.txt?key=SECRET"] = site.files["/data/a.txt"] = b"plain\n"
        yield site


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_urls_arrive_in_the_sandbox_and_are_not_sent_back(site, lab, pool, tmp_path):
    lab.write("c.txt", "local\n")
    with Site(tmp_path) as secure:
        secure.files["/b%20b.txt"] = b"secure\n"
        inputs = f"transfer_input_files = {site.url}/data/a.txt?key=SECRET, {secure.url}/b%20b.txt, c.txt"
        distrustful = await lab.run(pool, "true", inputs)
        job = await lab.run(pool, "cat *.txt", f"{inputs}\nenvironment = SSL_CERT_FILE={secure.certificate}")
    assert "certificate is not trusted" in distrustful["HoldReason"]
    assert (job["ExitCode"], lab.read("out.0")) == (0, "plain\nsecure\nlocal\n")
    assert [path.name for path in lab.folder.glob("*.txt")] == ["c.txt"]


async def test_a_failure_holds_the_job_until_it_is_mended(site, lab, pool):
    url = site.url.replace("//", "//mia:SECRET@") + "/late"
    job = await lab.run(pool, "cat late", f"transfer_input_files = {url}")
    assert (job["JobStatus"], job["HoldReasonCode"]) == (JobStatus.HELD, HoldCode.INPUT_TRANSFER)
    why = " ".join(lab.roost("why", "1.0").stdout.split())
    assert f"Cannot fetch {site.url}/late: the server answered 404 Not Found." in why
    assert "SECRET" not in why + lab.read("events.log")
    site.files["/late"] = b"here"
    await act(pool, Action.RELEASE, "1")
    await settled(pool, "1")
    assert ((await pool.job(FIRST))["ExitCode"], lab.read("out.0")) == (0, "here")


async def test_a_job_is_removed_in_the_middle_of_a_fetch(site, lab, pool):
    lab.configure(KILLING_TIMEOUT=1000)  # so it is the starter that obeys
    site.faults["/data/a.txt"] = ["hang"] * 9
    await lab.submit(
        pool, "true", f"transfer_input_files = {site.url.replace('//', '//a:SECRET@')}/data/a.txt"
    )
    assert await asyncio.to_thread(site.hanging.wait, PATIENCE)
    [mover] = [child for starter in lab.daemons()["starter"] for child in starter.children()]
    assert "SECRET" not in " ".join(psutil.Process(mover.pid).cmdline())
    await act(pool, Action.REMOVE, "1")
    await rows_when(pool, "JobStatus == 3", table=Table.HISTORY)
    assert is_gone(mover.pid) and len(site.requests) == 1


def test_the_sample_counts_the_lines_of_a_file(lab):
    sample = bundled("sample_pool") / "jobs" / "fetch" / "count.sub"
    assert lab.roost("submit", sample, "--wait").returncode == 0
    assert lab.read("count.out").split()[-1] == "os-release"
