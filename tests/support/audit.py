"""Jobs that leave evidence of each run, and a check of the pool's promises against it."""

import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.support.events import codes_by_job
from tests.support.pools import wait_until

SUBMIT, EXECUTE, EVICT, TERMINATE = 0, 1, 4, 5
_DESCRIPTION = """
executable = witness
arguments = "$(Process) '$$([ifThenElse(isUndefined(MY.NumShadowStarts), 1, MY.NumShadowStarts + 1)])'"
output = out.$(Process)
log = events.log
"""
_WITNESS = """#!/bin/sh
PROC=$1 RUN=$2 HERE={folder}
echo "$PROC $RUN $(hostname)" >>$HERE/runs
{work}
echo "run $RUN" >result.$PROC
echo "run $RUN"
"""
UNTIL_TOLD = "until [ -e $HERE/go ] || [ -e $HERE/go.$RUN ]; do sleep 0.1; done"
BULKY = "yes run $RUN | head -c 8000000 >bulk"  # an output of several chunks, which `Batch.bulk_run` checks


@dataclass
class Batch:
    who: str
    folder: Path  # as this machine sees it
    iwd: str  # as the hosts do
    count: int
    transferred: bool
    cluster: int | None = None  # None unless the submit was answered

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def tell(self, run=None):
        """Ends the wait of `UNTIL_TOLD`, in one run or in all."""
        (self.folder / ("go" if run is None else f"go.{run}")).touch()

    def runs(self):
        """Each that began, as the job itself wrote it down: (proc, run number, host)."""
        return [(int(p), int(n), host) for p, n, host in map(str.split, self.read("runs").splitlines())]

    def events(self):
        """The codes in the event log, by proc."""
        by_job = codes_by_job(self.read("events.log"))
        return defaultdict(list, {proc: codes for (_, proc), codes in by_job.items()})

    def run_began(self, number=1):
        """Waits until the first job has begun this run or a later one. Returns its latest, and the host."""
        begun = wait_until(
            lambda: [each[1:] for each in self.runs() if each[0] == 0 and each[1] >= number], 120
        )
        return max(begun)

    def run_was_logged(self):
        """As `run_began`, once the schedd has heard of it too."""
        wait_until(lambda: "Job executing" in self.read("events.log"), 120)
        return self.run_began()

    def staged(self):
        """The files of a transfer that is under way."""
        return list(self.folder.glob(".roost-*/*"))

    def bulk_run(self):
        """The run that `BULKY`'s file came from. It must be whole."""
        text = self.read("bulk")
        line = text.partition("\n")[0] + "\n"
        is_whole = text == (line * (8_000_000 // len(line) + 1))[:8_000_000]
        assert is_whole, f"{self} has a damaged output"
        return int(line.split()[1])

    def ended(self):
        return self.read("events.log").count("Job terminated.")


class Audit:
    def __init__(self, pool):
        self.pool, self.batches = pool, []

    _numbers = count(1)

    def submit(self, who, jobs=1, work="true", commands="", transferred=True):
        """A submit that fails is kept too, since it must leave all its jobs or none.

        `work` is a line of sh, which may use $PROC, $RUN, and $HERE for the batch's folder.
        """
        user, name = who.partition("@")[0], f"batch{next(self._numbers)}"
        batch = Batch(who, self.pool.hosts.homes / user / name, f"/home/{user}/{name}", jobs, transferred)
        self.batches.append(batch)
        transfer = f"should_transfer_files = {'YES' if transferred else 'NO'}"
        description = f"{_DESCRIPTION}{transfer}\n{commands}\nqueue {jobs}\n"
        script = f"""
            mkdir {name}; cd {name}; cat >job.sub <<'END'\n{description}\nEND
            cat >witness; chmod +x witness; roost submit job.sub --json
        """
        said = self.pool.sh(who, script, _WITNESS.format(folder=batch.iwd, work=work), status=None)
        if answer := re.search(r'"cluster": (\d+)', said):
            batch.cluster = int(answer[1])
        return batch

    def check(self, patience=180):
        """Waits for the queues to empty with no help, and then holds the pool to its promises."""
        deadline = time.monotonic() + patience
        queues = {batch.who.partition("@")[2] for batch in self.batches}
        for node in queues:
            while (waiting := self._listing(node, "q", "JobStatus,HoldReason")) != []:
                assert time.monotonic() < deadline, f"The queue of {node} did not empty: {waiting}"[:2000]
                time.sleep(0.2)
        finished = defaultdict(list)
        for node in queues:
            attributes = "Iwd,ClusterId,ProcId,JobStatus,ExitCode,NumShadowStarts"
            for job in wait_until(lambda n=node, a=attributes: _boxed(self._listing(n, "history", a)))[0]:
                finished[job["Iwd"]].append(job)
        for batch in self.batches:
            if batch.cluster is not None or finished[batch.iwd]:
                _check_batch(batch, finished[batch.iwd])
            else:
                assert not (batch.events() or batch.runs()), f"{batch} was refused, and left traces"
        while strays := [p for node in self.pool.roles for p in self.pool.job_processes(node)]:
            assert time.monotonic() < deadline, f"These outlived their claims: {strays}"
            time.sleep(0.2)
        self.pool.wait_until_whole()

    def _listing(self, node, verb, attributes):
        """None while the queue does not answer."""
        said = self.pool.sh(f"root@{node}", f"roost {verb} --json --attrs {attributes} 2>&-", status=None)
        return json.loads(said) if said else None


def _boxed(value):
    return value is not None and [value]


def _check_batch(batch, jobs):
    assert sorted(job["ProcId"] for job in jobs) == list(range(batch.count)), f"{batch} lost or doubled jobs"
    assert batch.cluster in (None, *{job["ClusterId"] for job in jobs[:1]}), batch
    wait_until(lambda: batch.ended() >= batch.count)  # the log follows the commit
    events, runs = batch.events(), [(proc, run) for proc, run, _ in batch.runs()]
    assert len(runs) == len(set(runs)), f"{batch} started a run twice"
    for job in jobs:
        proc, codes = job["ProcId"], events[job["ProcId"]]
        assert (job["JobStatus"], job.get("ExitCode")) == (4, 0), job
        assert (codes.count(SUBMIT), codes.count(TERMINATE)) == (1, 1), (job, codes)
        assert (codes[0], codes[-1]) == (SUBMIT, TERMINATE), (job, codes)
        if batch.transferred:
            last = f"run {job['NumShadowStarts']}\n"
            assert (batch.read(f"result.{proc}"), batch.read(f"out.{proc}")) == (last, last), job
        else:
            assert batch.read(f"result.{proc}"), job
    wait_until(lambda: not list(batch.folder.glob(".roost-*")))  # nothing is left half transferred
