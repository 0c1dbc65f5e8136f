"""A shared pool on test hosts, put together by hand so that its tests do not rest on the installer."""

import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.hosts import HOST_ROOST, TOOL
from tests.support.pools import wait_until

PYTHON = Path(HOST_ROOST).with_name("python")
CERTIFICATES = f"{PYTHON} -m roostd certificates /etc/roost"
STATE = "/var/lib/roost"
USERS = {"ana": 2001, "bob": 2002, "admin2": 2003}
_DAEMONS = {
    "manager": "COLLECTOR NEGOTIATOR",
    "standby": "COLLECTOR NEGOTIATOR",
    "submit": "SCHEDD",
    "execute": "STARTD",
    "checkpoint": "CKPT_SERVER",
}
_GLOBAL = """
CONDOR_HOST = 10.77.0.1, node1
FILESYSTEM_DOMAIN = lab
SHARED_FOLDERS = /home
ALLOW_ADMINISTRATOR = root/node1, admin2/node1
NUM_CPUS = 2
JAVA =
CONTAINER_RUNTIME =
POLLING_INTERVAL = 0.5
LOCAL_CONFIG_FILE = /etc/roost/local.conf
"""


class SharedPool:
    """node1 is the manager. Every host has the same users, and one /home."""

    def __init__(self, hosts):
        self.hosts = hosts

    def prepare(self, *nodes):
        def one(node):
            self.hosts.install_roost(node)
            users = "".join(f"useradd -l -M -u {uid} -U {name}\n" for name, uid in USERS.items())
            script = f"""
                umask 022; useradd -r -U roost; {users}
                mkdir -p /etc/roost {STATE}; ln -s {STATE} /etc/roost/state; cat >/etc/roost/roost.conf
            """
            self.hosts.shell(node, script, _GLOBAL.encode())

        with ThreadPoolExecutor() as threads:
            list(threads.map(one, nodes))
        self.root("node1", "".join(f"install -d -m 700 -o {u} -g {u} /home/{u}\n" for u in USERS))

    def certify(self, node, *roles, authority="node1"):
        trusted = self.root(authority, f"{CERTIFICATES} authority lab")
        request = self.root(node, f"{CERTIFICATES} request roost")
        signed = self.root(authority, f"{CERTIFICATES} sign {node} {' '.join(roles)}", request)
        self.root(node, f"{CERTIFICATES} accept", signed + trusted)
        daemons = " ".join(_DAEMONS[role] for role in roles)
        self.root(node, "cat >/etc/roost/local.conf", f"FULL_HOSTNAME = {node}\nDAEMON_LIST = {daemons}\n")

    def start(self, node):
        assert self.root(node, f"{PYTHON} -m roostd master /etc/roost {STATE} </dev/null 2>&1") == ""

    def stop(self, node):
        self.root(node, f"kill $(cat {STATE}/run/master.pid); flock {STATE}/run/master.lock true")

    def root(self, node, script, input=""):
        return self.hosts.shell(node, script, input.encode())

    def log(self, node, daemon):
        return self.root(node, f"cat {STATE}/log/{daemon}.log 2>&- || :")

    def assert_no_tracebacks(self, *nodes):
        for node in nodes:
            assert "Traceback" not in (logs := self.root(node, f"cat {STATE}/log/*")), logs

    def sh(self, who, script, input="", status=0):
        """Runs a script as `user@node`, in their home. Returns stdout and stderr."""
        user, node = who.split("@")
        login = ["runuser", "-u", user, "--", "sh", "-ec", f"cd; PATH={PYTHON.parent}:$PATH; {script}"]
        argv = [TOOL, "exec", self.hosts.folder, node, *login]
        done = subprocess.run(argv, input=input, capture_output=True, text=True, timeout=150)
        assert status in (done.returncode, None), f"{script}: {done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def submit(self, who, script, commands="", folder="."):
        """Returns the cluster. The job's streams go to CLUSTER.out and CLUSTER.err in the folder."""
        text = f"shell = {script}\noutput = $(Cluster).out\nerror = $(Cluster).err\n{commands}\nqueue\n"
        answer = self.sh(
            who, f"mkdir -p {folder}; cd {folder}; cat >job.sub; roost submit job.sub --json 2>&-", text
        )
        return json.loads(answer)["cluster"]

    def run(self, who, script, commands="", folder="."):
        """Returns what the job printed."""
        cluster = self.submit(who, script, commands, folder)
        self.sh(who, f"roost wait {cluster} --timeout 100")
        return self.sh(who, f"roost logs {cluster}").strip()

    def call(self, who, expression, status=0):
        """Awaits an expression over `pool`, the host's `Pool`, and returns its result through JSON."""
        program = (
            "import asyncio, json, sys\n"
            "from roost.pools.catalog import open_pool\n"
            "from roostd.errors import RoostError\n"
            "from roostd.query import Query, Table\n"
            "async def main():\n"
            "    async with open_pool() as pool:\n"
            f"        print(json.dumps(await {expression}, default=str))\n"
            "try: asyncio.run(main())\n"
            "except RoostError as error: sys.exit(str(error))\n"
        )
        printed = self.sh(who, f"python -c {shlex.quote(program)}", status=status)
        return printed if status else json.loads(printed)

    def rows(self, table, constraint="", who="root@node1"):
        return self.call(who, f"pool.query(Table({table!r}), Query(constraint={constraint!r}))")[0]

    def rows_when(self, table, constraint, count=1, who="root@node1"):
        return wait_until(lambda: len(found := self.rows(table, constraint, who)) == count and [found])[0]

    def set(self, name, value, host=""):
        return self.call("root@node1", f"pool.configure({name!r}, {value!r}, {host!r})")
