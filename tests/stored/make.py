"""Stores a pool as this release leaves it in a power cut, for `test_stored_pools.py` to open ever after.

    python -m tests.stored.make        as root; writes tests/stored/RELEASE/

It runs on a test host, so the files name only node1, ana and that host's folders.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from roost.install.plan_file import read_plan, write_plan
from roost.pools.catalog import save_pool
from roostd import __version__
from tests.support.hosts import TOOL, running_hosts
from tests.support.shared import STATE, SharedPool

ANA = "ana@node1"
WAIT = "until [ -e /home/ana/go ]; do sleep 0.05; done"
SAVER = f"""#!/bin/sh
[ -e state ] || {{ echo saved-in-$(cat /home/ana/era) >state; exit 85; }}
{WAIT}; cat state
"""
WORKFLOW = "JOB first node.sub\nJOB second node.sub\nJOB third node.sub\n" + (
    "PARENT first CHILD second\nPARENT second CHILD third\n"
)
NODE = f"shell = [ $(JOB) != second ] || {WAIT}; echo $(JOB) >>nodes\nqueue\n"
PLAN = """
pool = { name = "lab", policy = "desktop", admin_mail = "root@example.org" }
home = { kind = "nfs" }
accounts = { kind = "nis" }
hosts = [{ name = "node1", roles = ["manager", "submit", "checkpoint"] }, { name = "lab[01-02]" }]
"""
# Of the host's files, all that is not made anew for it: certificates expire.
STORED = f"{STATE}/spool {STATE}/backups /etc/roost/pool.conf /etc/roost/set.conf /home/ana"


@contextmanager
def one_host(folder):
    """Ready for its pool to start."""
    with running_hosts(folder, 1) as hosts:
        lab = SharedPool(hosts)
        lab.prepare("node1")
        lab.certify("node1", "manager", "submit", "execute")
        yield lab


def use(lab):
    lab.start("node1")
    lab.set("POOL_HISTORY_SAMPLING_INTERVAL", "1")
    lab.set("MAX_JOBS_RUNNING", "50", host="node1")
    lab.sh("root@node1", "roost userprio setfactor ana 7")
    lab.run(ANA, "echo done")
    lab.sh(ANA, f"roost wait {lab.submit(ANA, 'exit 3')}", status=1)
    lab.submit(ANA, "echo $(Process)", 'hold = true\n+Colour = "blü"\nrank = Memory / 2\nqueue')

    lab.sh(ANA, "echo the-past >era; cat >saver; chmod +x saver", SAVER)
    lab.submit(
        ANA, "./saver", "should_transfer_files = YES\ntransfer_input_files = saver\ncheckpoint_exit_code = 85"
    )
    lab.rows_when("jobs", "NumCkpts == 1")
    lab.sh(ANA, "cat >node.sub", NODE)
    lab.sh(ANA, "cat >flow.dag; roost dag submit flow.dag", WORKFLOW)
    lab.rows_when("jobs", 'DAGNodeName == "second" && NumJobStarts == 1')

    # Both cores are taken, so this one stays idle. Its log's disk is full, so its event stays in the outbox.
    lab.root("node1", "mkdir /home/ana/logs; mount -t tmpfs -o size=4k,uid=2001 full /home/ana/logs")
    lab.root("node1", "cat /dev/zero >/home/ana/logs/filler 2>&- || :")
    lab.submit(ANA, "echo at last", "log = logs/events")
    lab.rows_when("daemons", "size(Troubles) > 0")
    lab.root("node1", "touch /home/ana/logs/.keep")
    lab.call(ANA, "pool.presence('node1', 0)")  # the collector stores its samples before it answers
    lab.sh("root@node1", f"mkdir {STATE}/backups; roost backup {STATE}/backups/auto-0001.roost-backup")


def store(lab, target):
    """The daemons are frozen first, so the files are of one moment."""
    daemons = " ".join(str(daemon["Pid"]) for daemon in lab.rows("daemons"))
    script = f"kill -STOP {daemons}; tar -c --exclude=filler --exclude=events --exclude='*-shm' {STORED} 2>&-"
    files = subprocess.run(
        [TOOL, "exec", lab.hosts.folder, "node1", "sh", "-ec", script], capture_output=True
    )
    (target / "host").mkdir(parents=True)
    subprocess.run(["tar", "-x", "--no-same-owner", "-C", target / "host"], input=files.stdout, check=True)
    for path in target.rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:  # its write-ahead log is ten times its size
            database.execute("PRAGMA wal_checkpoint")


def store_clients_files(folder, scratch):
    os.environ["ROOST_HOME"] = str(folder)
    save_pool("lab", "ssh://ana@node1")
    (scratch / "plan.toml").write_text(PLAN)
    write_plan(read_plan(scratch / "plan.toml"), folder / "lab.toml")


def main():
    target = Path(__file__).with_name(__version__)
    if target.exists():
        sys.exit(f"{target} is there already, and a stored pool is never changed.")
    with tempfile.TemporaryDirectory() as scratch, one_host(Path(scratch)) as lab:
        use(lab)
        store(lab, target)
        store_clients_files(target / "client", Path(scratch))


if __name__ == "__main__":
    main()
