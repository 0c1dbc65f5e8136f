"""One node of a wide job. It stays until the job is over, and runs what the other nodes ask it to."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from roostd.ads import text_of
from roostd.jobs import MPI
from roostd.lang.arguments import join_arguments, split_environment
from roostd.lang.classad import Ad
from roostd.shell.files import remove_tree
from roostd.shell.processes import spawn_leader
from roostd.startd.starter.channel import Channel
from roostd.startd.starter.run import LONGEST_SAMPLE, Run
from roostd.startd.starter.scratch import Scratches
from roostd.startd.starter.switchboard import Commissions, Switchboard
from roostd.startd.starter.tree import Tree
from roostd.wire.framing import Message
from roostd.wire.runs import Result, exited

# Each node's sandbox has another path, and this is every process's own.
_OWN_FOLDER = "/proc/self/cwd"


class NodeRun(Run):
    def __init__(
        self,
        channel: Channel,
        scratches: Scratches,
        job: Ad,
        node: int,
        roster: Sequence[dict[str, Any]],
        **terms: Any,
    ) -> None:
        super().__init__(channel, scratches, job, **terms)
        self._number, self._roster = node, roster
        self._office = os.path.join(self._folder, "node")  # not in the sandbox, whose new files go back
        self._commissions = Commissions(channel, self._office)
        self._switchboard: Switchboard | None = None
        self._is_over = False

    def _receive(self) -> None:
        super()._receive()
        os.mkdir(self._office, 0o700)
        self._switchboard = Switchboard(self._channel, self._office, [each["host"] for each in self._roster])
        nodefile, rsh = os.path.join(self._office, "hosts"), self._switchboard.command
        with open(nodefile, "w") as file:
            file.writelines(f"{each['host']}\n" * each["cpus"] for each in self._roster)
        for_mpi = {
            "HYDRA_HOST_FILE": nodefile,
            "HYDRA_LAUNCHER": "rsh",
            "HYDRA_LAUNCHER_EXEC": rsh,
            "OMPI_MCA_orte_default_hostfile": nodefile,
            "OMPI_MCA_plm_rsh_agent": os.path.basename(rsh),  # every node must find it, on its own PATH
            "OMPI_MCA_orte_leave_session_attached": "1",  # else a node's failure to start is a silent hang
            "OMPI_MCA_hwloc_base_binding_policy": "none",  # else every job on a machine takes its first cores
        }
        self._variables = for_mpi | self._variables
        self._variables.update(_CONDOR_PROCNO=str(self._number), _CONDOR_NPROCS=str(len(self._roster)))
        self._variables.update(ROOST_NODEFILE=nodefile, ROOST_RSH=rsh)
        self._variables["PATH"] += f":{self._office}"
        if self._number == 0:  # mpiexec hands its environment on, to hosts that lack this folder
            chosen = split_environment(text_of(self._job, "Environment"))
            for name in {"TMPDIR", "TMP", "TEMP"} - chosen.keys():
                del self._variables[name]

    def _launch(self, append: bool) -> int:
        if self._job.get("JobUniverse") != MPI:
            return super()._launch(append)
        if self._number:
            return spawn_leader(["/bin/sh", "-c", ":"], {}, [])
        self._put_under_mpiexec()
        return super()._launch(append)

    def _put_under_mpiexec(self) -> None:
        """With a rank on each core, so each has one thread."""
        folder, program = self._paths.folder, self._paths.program
        if self._sandbox and program.startswith(folder):
            folder, program = _OWN_FOLDER, _OWN_FOLDER + program.removeprefix(folder)
        elif self._sandbox:
            folder = _OWN_FOLDER
        ranks = sum(each["cpus"] for each in self._roster)
        words = join_arguments(["-n", str(ranks), "-wdir", folder, program])
        arguments = f"{words} {text_of(self._job, 'Arguments')}"
        self._job = self._job | {"Cmd": "mpiexec", "Arguments": arguments}
        self._paths = self._paths._replace(program=os.path.join(self._office, "mpiexec"))  # so PATH is tried
        if "OMP_NUM_THREADS" not in split_environment(text_of(self._job, "Environment")):
            self._variables["OMP_NUM_THREADS"] = "1"

    def _watch(self, tree: Tree) -> None:
        if self._number == 0:
            super()._watch(tree)
            return
        while (tree.reap() or not self._vacating) and not (self._is_over and not self._vacating):
            if tree.wait_status is not None and "NodeHasExited" not in self._attributes:
                self._attributes["NodeHasExited"] = True
                self._report(transferring=False)
            self._attend()
        tree.end()
        self._sample_at = float("inf")

    def _attend(self) -> None:
        if not self._suspended and not self._vacating:
            self._commissions.begin(self._paths.folder, self._variables)
        self._commissions.answer()
        super()._attend()

    def _turn(self, *awaited: int, patience: float = LONGEST_SAMPLE) -> None:
        switchboard = self._switchboard
        super()._turn(*awaited, *(switchboard.descriptors() if switchboard else ()), patience=patience)
        if switchboard:
            switchboard.serve(self._answers)

    def _take(self, message: Message) -> None:
        match message:
            case {"_op": "finish"}:
                self._is_over = True
            case {"_op": "commission", "_id": request, "token": token, "command": command}:
                self._commissions.take(request, token, command)
            case _:
                super()._take(message)

    def _has_ended(self, tree: Tree) -> bool:
        return self._number == 0 and super()._has_ended(tree)

    def _finish(self, tree: Tree) -> Result:
        """Only node 0 decides how the job went, and is held to the files that it promised."""
        if self._number == 0:
            return super()._finish(tree)
        if self._sandbox:
            self._sandbox.send_results(with_files=True)
        return exited(self._usage())

    def _clear_away(self) -> None:
        super()._clear_away()
        self._commissions.give_up()
        if self._switchboard:
            self._switchboard.close()
        remove_tree(self._office)
