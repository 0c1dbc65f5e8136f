"""A personal Roost pool and a tuned personal HTCondor pool, driven alike through their own commands."""

import asyncio
import os
import shutil
import stat
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil

import roost
from roost.pools.catalog import PERSONAL, open_pool
from roostd.query import Query, Table
from tests.benchmarks.measure import check

ROOT = Path(__file__).resolve().parents[2]
SUPPORT = ROOT / "tests" / "support"
ROOST = Path(sys.executable).with_name("roost")
SLOTS = 2
TERMINATED = b"\n005 ("


def output_of(argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    check(done.returncode == 0, f"{' '.join(map(str, argv))} failed: {done.stderr.strip()}")
    return done.stdout


class Pool:
    """As a context manager it is started and stopped. `home` holds its state, and `work` the jobs' files."""

    def __init__(self, home):
        self.home = home
        self.work = home / "work"
        self._submits = 0

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def submit(self, text, submit_file=None):
        self._submits += 1
        file = self.work / f"{self._submits}.sub"
        file.write_text(text)
        (submit_file or self.submit_file)(file)

    def run_jobs(self, count, submit_file=None):
        """Submits `/bin/true` and returns when the event log says that every job ended well."""
        log = self.work / f"{self._submits}.log"
        text = f"executable = /bin/true\nshould_transfer_files = NO\nlog = {log}\nqueue {count}\n"
        self.submit(text, submit_file)
        deadline = time.monotonic() + 120 + count
        ended, tail = 0, b""
        with log.open("rb") as events:
            while ended < count:
                check(time.monotonic() < deadline, f"{self.name} finished only {ended} of {count} jobs")
                time.sleep(0.001 if count - ended < 50 else 0.02)
                fresh = tail + events.read()
                ended += fresh.count(TERMINATED)
                tail = fresh[1 - len(TERMINATED) :]
        check("(return value 0)" in log.read_text(), f"the jobs of {self.name} failed")

    def crash(self):
        """Kills the daemons and their jobs at one stroke."""
        master = psutil.Process(self.schedd_pid()).parent()
        everyone = [master, *master.children(recursive=True)]
        for process in everyone:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(everyone, timeout=10)

    def schedd_megabytes(self):
        return psutil.Process(self.schedd_pid()).memory_info().rss / 2**20


class RoostPool(Pool):
    name = "Roost"

    def __init__(self, bench, cpus=SLOTS):
        super().__init__(bench.folder())
        self.work.mkdir()
        self.env = os.environ | {"ROOST_HOME": str(self.home), "ROOST_POOL": "personal"}
        self._cpus = cpus

    def run(self, *args):
        return output_of([ROOST, *args], env=self.env, cwd=self.work)

    def start(self):
        self.run("up", "--cpus", str(self._cpus))

    def stop(self):
        self.run("down")

    def submit_file(self, file):
        self.run("submit", file)

    def listing(self, attributes):
        return self.run("q", "--json", "--attrs", ",".join(attributes))

    @contextmanager
    def client(self):
        with patch.dict(os.environ, self.env), roost.connect() as client:
            yield client

    def schedd_pid(self):
        async def ask():
            async with open_pool(PERSONAL) as pool:
                return (await pool.query(Table.DAEMONS, Query(names=("schedd",)))).rows[0]["Pid"]

        with patch.dict(os.environ, self.env):
            return asyncio.run(ask())


class CondorPool(Pool):
    name = "HTCondor"

    def __init__(self, bench, tuned=True):
        super().__init__(bench.folder() / "pool")
        self._tuning = ["--tuned"] * tuned
        self.home.parent.chmod(0o755)
        self._prefix = condor_prefix()
        self._user = {}
        self.env = os.environ | {
            "CONDOR_CONFIG": str(self.home / "condor_config"),
            "HOME": str(self.home),
            "PATH": f"{self._prefix}/bin:{self._prefix}/sbin:{os.environ['PATH']}",
        }

    def run(self, tool, *args):
        """Straight, with no wrapper script, whose time would count against HTCondor."""
        return output_of([self._prefix / "bin" / tool, *args], env=self.env, cwd=self.work, **self._user)

    def start(self):
        self._script("start", *self._tuning, "--slots", str(SLOTS))
        self.work.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            owner = self.home.stat()
            os.chown(self.work, owner.st_uid, owner.st_gid)
            self._user = {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
            self.env["CONDOR_IDS"] = f"{owner.st_uid}.{owner.st_gid}"  # root's tools insist on an account

    def stop(self):
        self._script("stop")

    def submit_file(self, file):
        self.run("condor_submit", "-terse", file)

    def listing(self, attributes):
        return self.run("condor_q", "-json", "-attributes", ",".join(attributes))

    def schedd_pid(self):
        master = psutil.Process(int((self.home / "master.pid").read_text()))
        return next(child.pid for child in master.children() if child.name() == "condor_schedd")

    def _script(self, verb, *options):
        env = os.environ | {
            "HTCONDOR_PREFIX": str(self._prefix),
            "HTCONDOR_USER": os.environ.get("HTCONDOR_USER", "nobody"),
            "_CONDOR_MAX_JOBS_PER_OWNER": "1000000",
            "_CONDOR_MAX_JOBS_PER_SUBMISSION": "1000000",
        }
        output_of([SUPPORT / "personal-htcondor", verb, self.home, *options], env=env)


@cache
def condor_prefix():
    """HTCONDOR_PREFIX, or else a copy that is fetched once."""
    if given := os.environ.get("HTCONDOR_PREFIX"):
        return Path(given).resolve()
    # Under root the pool runs as another user, who may not get into the checkout.
    usable = os.geteuid() != 0 or all(path.stat().st_mode & stat.S_IXOTH for path in (ROOT, *ROOT.parents))
    prefix = ROOT / ".cache" / "htcondor" if usable and " " not in str(ROOT) else _cache_outside_checkout()
    complete = prefix / "complete"
    if not complete.exists() or complete.read_text() != str(prefix):  # its programs hold their own path
        print(f"Fetching HTCondor into {prefix}", file=sys.stderr)
        check(
            shutil.which("apt-get"), "fetching HTCondor needs Debian's apt. Set HTCONDOR_PREFIX to your own."
        )
        shutil.rmtree(prefix, ignore_errors=True)
        output_of([SUPPORT / "get-htcondor", prefix])
        complete.write_text(str(prefix))
    return prefix


def _cache_outside_checkout():
    base = Path("/var/cache") if os.geteuid() == 0 else Path.home() / ".cache"
    return base / "roost-bench" / "htcondor"
