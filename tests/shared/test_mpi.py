"""A real MPI program across hosts whose users have no SSH keys."""

import shutil

import pytest

from roost.folders import bundled
from tests.support.pools import wait_until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("mpicc"), reason="needs openmpi-bin and libopenmpi-dev"),
]

SAMPLE = bundled("sample_pool") / "jobs" / "parallel"
EVERY_CORE = sorted(["node1", "node2", "node3"] * 2)


@pytest.fixture(scope="module", autouse=True)
def built(lab):
    for name in ("pi.c", "pi.sub"):
        lab.sh("ana@node2", f"cat > {name}", (SAMPLE / name).read_text())
    lab.sh("ana@node2", "mpicc -O2 pi.c -o pi")


@pytest.fixture(autouse=True)
def all_free(lab):
    lab.rows_when("machines", 'State == "Unclaimed"', 3)


def hosts_in(printed):
    *ranks, answer = printed.splitlines()
    assert answer == "pi is about 3.14159265"
    return sorted(line.split()[-1] for line in ranks)


@pytest.mark.parametrize("transfer", ["IF_NEEDED", "YES"])
def test_the_sample_has_a_rank_on_every_core(lab, transfer):
    submit = f"roost submit pi.sub cores=2 should_transfer_files={transfer} --wait"
    assert (
        hosts_in(lab.sh("ana@node2", f"rm -f pi.out; {submit} >told 2>&1 || cat told pi.err; cat pi.out"))
        == EVERY_CORE
    )


def test_a_script_calls_mpiexec_with_no_options(lab):
    script = "test $_CONDOR_PROCNO != 0 || mpiexec ./pi"
    assert hosts_in(lab.run("ana@node2", script, "universe = parallel\nmachine_count = 6")) == EVERY_CORE


def test_when_a_host_crashes_the_ranks_stop_and_the_job_runs_again(lab):
    script = "test $_CONDOR_PROCNO != 0 || mpiexec ./pi $(DOLLAR)(cat strips)"
    lab.sh("ana@node2", "echo 1000000000000000 > strips")
    cluster = lab.submit("ana@node2", script, "universe = parallel\nmachine_count = 3\nrequest_cpus = 2")

    def ranks(node):
        return lab.root(node, "pgrep -u ana -x pi || :").split()

    wait_until(lambda: all(len(ranks(node)) == 2 for node in set(EVERY_CORE)))
    lab.sh("ana@node2", "echo 1000000 > strips")
    [startd] = lab.rows("daemons", 'Name == "startd@node3"')
    lab.root("node3", f"kill -KILL {startd['Pid']}")
    lab.sh("ana@node2", f"roost wait {cluster} --timeout 100")
    assert hosts_in(lab.sh("ana@node2", f"roost logs {cluster}")) == EVERY_CORE
    [job] = lab.rows("history", f"ClusterId == {cluster}", "ana@node2")
    assert job["NumJobStarts"] == 2
    assert " on node3 was lost" in job["VacateReason"]
    assert not any(map(ranks, set(EVERY_CORE)))
