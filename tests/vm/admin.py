"""Installing a pool on guests with the real `roost install`, and giving it jobs."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.support.hosts import ROOST


class Admin:
    def __init__(self, network):
        self.network = network
        self.plan = network.folder / "lab.toml"
        # A copy, or an edit to the checkout while this runs would be an upgrade.
        software = network.folder / "software"
        for part in ("console", "daemons", "themes", "sample_pool"):
            shutil.copytree(Path(__file__).parents[2] / part, software / part, dirs_exist_ok=True)
        self._env = os.environ | {
            "PYTHONPATH": f"{software}/console:{software}/daemons",
            "ROOST_HOME": str(network.folder / "roost"),
        }

    def roost(self, verb, *options, status=0):
        """On the admin's computer."""
        argv = [ROOST, "--ssh-config", self.network.ssh_config, verb, self.plan, *options]
        done = subprocess.run(argv, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def install(self):
        result = json.loads(self.roost("install", "--yes", "--json").stdout)
        assert not result["Failed"] and all(check["Passed"] for check in result["Checks"])
        return result

    def submit(self, guest, name, script, *lines, folder="/home/ana"):
        """As ana. Returns the job's id."""
        files = f"executable = {name}.sh\noutput = {name}.out\nerror = {name}.err\nlog = {name}.log"
        description = shlex.quote("\n".join([files, *lines, "queue"]))
        submit = f"""
            cd {shlex.quote(folder)}; cat >{name}.sh; chmod +x {name}.sh; echo {description} >{name}.sub
            roost submit {name}.sub --json
        """
        return json.loads(guest.run(submit, "ana", f"#!/bin/sh -e\n{script}\n"))["cluster"]

    def finish(self, guest, job):
        guest.run(f"roost wait {job} --timeout 500 || {{ roost why {job}; exit 1; }}", "ana")
