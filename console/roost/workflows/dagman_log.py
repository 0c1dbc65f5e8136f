"""What DAGMan's own log, FILE.dagman.out, says of each node. No other file of its tells of PRE scripts."""

from __future__ import annotations

import re
from collections.abc import Callable

from roostd.dagman.progress import NOT_SUBMITTED, REMOVED, Progress, State, ending
from roostd.lang.dag import Workflow

_BANNER = re.compile(r"condor_scheduniv_exec\.(\d{1,18})\.0 \(\w+\) STARTING UP")
_FAILURE = r"(?:failed with|died on) (status|signal) (-?\d{1,18})"


class DagmanLog:
    """The log has every run of the file, so only the lines under this run's banner are taken."""

    def __init__(self, workflow: Workflow, cluster: int) -> None:
        self.nodes: dict[str, Progress] = {}
        self.rescue = ""  # the file that the run went on from
        self.error = ""  # the last that it told of
        self._workflow, self._cluster = workflow, cluster
        self._is_ours = self._is_stopping = False
        self._submitting = self._warning = ""
        self._torn = b""
        readers: dict[str, Callable[..., None]] = {
            r"Running (PRE|POST) script of Node (\S+)\.\.\.$": self._script_began,
            r"(PRE|POST) Script of node (\S+) completed successfully": self._script_succeeded,
            rf"(PRE|POST) Script of (?:[Nn]ode|Job) (\S+) {_FAILURE}": self._script_failed,
            r"PRE_SKIP return value .* with node (\S+)": self._skipped,
            r"Submitting HTCondor Node (\S+) job": self._submit_began,
            r"(?:Job|Node) submit failed after": self._submit_failed,
            r"Event: ULOG_SUBMIT for HTCondor Node (\S+) \((\d{1,18})\.": self._submitted,
            r"Event: ULOG_JOB_ABORTED for HTCondor Node (\S+) \(\d+\.(\d{1,18})": self._job_removed,
            rf"Node (\S+) job proc \(\d+\.(\d{{1,18}})\.\d+\) {_FAILURE}": self._job_failed,
            r"Node (\S+) job(?: completed|\(s\) have exited the queue)": self._jobs_ended,
            r"Retrying node (\S+) \(retry #(\d{1,18})": self._retried,
            r"USING RESCUE DAG (.+)": self._rescued,
            r"Aborting DAG|Received SIGUSR1": self._stopping,
            r"Warning: (.+)": self._warned,
            r"ERROR: (.+)": self._erred,
        }
        # After the time, in whatever form the site has it.
        self._readers = [
            (re.compile(rf"(?:^|(?<=[\d)] ))(?:{each})"), read) for each, read in readers.items()
        ]
        self._of_interest = re.compile(
            r"[Ss]cript of|[Nn]ode |submit failed|RESCUE|Aborting|SIGUSR1|ERROR|Warning"
        )

    def take(self, data: bytes) -> None:
        text, _, self._torn = (self._torn + data).rpartition(b"\n")
        for line in text.decode(errors="replace").split("\n"):
            if "STARTING UP" in line and (banner := _BANNER.search(line)):
                self._is_ours = int(banner[1]) == self._cluster
                if self._is_ours:  # after a restart, DAGMan goes through all its events again
                    self.nodes, self._is_stopping = {}, False
            elif self._is_ours and self._of_interest.search(line):
                for pattern, read in self._readers:
                    if found := pattern.search(line):
                        read(*found.groups())
                        break

    def _node(self, name: str, state: State | None = None) -> Progress:
        progress = self.nodes.setdefault(name, Progress())
        progress.state = state or progress.state
        return progress

    def _has_post(self, name: str) -> bool:
        place = self._workflow.places.get(name)
        return place is not None and self._workflow.nodes[place].post is not None

    def _script_began(self, kind: str, name: str) -> None:
        self._node(name, State[kind])

    def _script_succeeded(self, kind: str, name: str) -> None:
        self._node(name, State.READY if kind == "PRE" else State.DONE).detail = ""

    def _script_failed(self, kind: str, name: str, how: str, number: str) -> None:
        progress = self._node(name, State.FAILED)
        before = f"{progress.detail}, and " * bool(progress.detail)
        progress.detail = f"{before}its {kind} script {ending(_code(how, number))}"

    def _skipped(self, name: str) -> None:
        self._node(name, State.DONE).detail = "its PRE script skipped it"

    def _submit_began(self, name: str) -> None:
        self._submitting = name
        self._node(name, State.READY)

    def _submit_failed(self) -> None:
        progress = self._node(self._submitting, State.FAILED)
        progress.result, progress.detail = NOT_SUBMITTED, "its job was refused: the workflow's log says why"

    def _submitted(self, name: str, cluster: str) -> None:
        self._node(name, State.QUEUED).cluster = int(cluster)

    def _job_removed(self, name: str, proc: str) -> None:
        if not self._is_stopping:
            self._fail(name, int(proc), REMOVED)

    def _job_failed(self, name: str, proc: str, how: str, number: str) -> None:
        self._fail(name, int(proc), _code(how, number))

    def _fail(self, name: str, proc: int, code: int) -> None:
        if not (progress := self._node(name)).result:
            progress.result, progress.proc = code, proc
            progress.detail = f"job {progress.cluster}.{proc} {ending(code)}"
            self._node(name, None if self._has_post(name) else State.FAILED)

    def _jobs_ended(self, name: str) -> None:
        if (progress := self._node(name)).state is State.QUEUED and not self._has_post(name):
            progress.state = State.STOPPED if progress.result else State.DONE

    def _retried(self, name: str, attempt: str) -> None:
        self.nodes[name] = Progress(State.READY, int(attempt))

    def _rescued(self, file: str) -> None:
        self.rescue = file.strip()

    def _warned(self, words: str) -> None:
        self._warning = words.strip()

    def _erred(self, words: str) -> None:
        self.error = self._warning if words.startswith("Warning is fatal") else words.strip()

    def _stopping(self) -> None:
        self._is_stopping = True


def _code(how: str, number: str) -> int:
    return int(number) if how == "status" else -abs(int(number))
