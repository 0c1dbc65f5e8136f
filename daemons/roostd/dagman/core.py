"""The rules of a workflow: events in, effects out. No step's cost grows with the size of the graph."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from roostd.dagman.launch import Limits
from roostd.dagman.progress import NOT_SUBMITTED, REMOVED, Progress, State, Status, ending
from roostd.lang.dag import Script, Workflow

SUBMITS_AT_ONCE = 32
_REMOVED_EXIT = 2
_STOPPED = "its workflow was stopped"


class Submit(NamedTuple):
    node: int


class RunScript(NamedTuple):
    node: int
    script: Script


class Defer(NamedTuple):
    """Call `resume` after this long."""

    node: int
    seconds: int


class RemoveJobs(NamedTuple):
    cluster: int
    reason: str


class KillScript(NamedTuple):
    node: int


class Finish(NamedTuple):
    code: int
    is_whole: bool  # nothing is left for a later run


Effect = Submit | RunScript | Defer | RemoveJobs | KillScript | Finish
Line = list[tuple[int, int, int]]  # a heap of nodes, the highest priority first and then in order of arrival


class Core:
    """After any events, `effects` says what to do. `changed` must be on disk before that is done."""

    def __init__(self, workflow: Workflow, limits: Limits, progress: Mapping[int, Progress]) -> None:
        self.workflow, self.limits = workflow, limits
        self.progress = [progress.get(node) or Progress() for node in range(len(workflow.nodes))]
        self.counts = Counter(each.state for each in self.progress)
        self.changed: dict[int, None] = {}
        self.running = 0  # jobs on machines
        self.stopped: tuple[int, int] | None = None  # the `Status`, and the exit code that goes with it
        self._nodes, self._links = workflow.nodes, workflow.links
        self._inputs_left = [len(node.inputs) for node in self._nodes]
        self._parents_left = [len(link.parents) for link in self._links]
        self._futile_links: set[int] = set()
        self._released: deque[int] = deque()  # their parents are done
        self._lines: dict[State, Line] = {State.PRE: [], State.READY: [], State.POST: []}
        self._arrivals = count()
        self._scripts: dict[State, set[int]] = {State.PRE: set(), State.POST: set()}
        self._deferred: set[int] = set()
        self._submitting = 0
        self._in_queue: set[int] = set()  # nodes, from their `Submit` until their last job has ended
        self._in_category: Counter[str] = Counter()
        self._parked: defaultdict[str, Line] = defaultdict(list)  # ready, but their category is full
        self._clusters: dict[int, int] = {}  # the node of each
        self._jobs_left: dict[int, int] = {}  # by cluster
        self._jobs = 0
        self._is_queue_full = self._is_finished = self._is_removed = False
        self._spares_final = True
        self._effects: list[Effect] = []

    @property
    def status(self) -> Status:
        if self.stopped:
            return Status(self.stopped[0])
        return Status.NODE_FAILED if self.counts[State.FAILED] else Status.OK

    # Events

    def start(self) -> None:
        """Goes on from the progress that it was given. Each node that is `QUEUED` then needs `rejoined`."""
        for node, progress in enumerate(self.progress):
            if progress.state is State.DONE:
                self._release_children(node)
            elif progress.state is State.QUEUED:
                self._occupy(node)
            elif progress.state is State.FAILED:
                self._mark_futile(node)
            elif progress.state is State.PRE:
                self._begin(node, progress.attempt)
            elif progress.state is State.READY:
                self._line_up(node, State.READY)
            elif progress.state is State.POST:
                self._job_over(node, progress.detail)
            elif not self._nodes[node].inputs and node != self.workflow.final:
                self._released.append(node)

    def rejoined(self, node: int, queued: int | None, endings: Iterable[tuple[int, int | None]]) -> None:
        """What became of a node's jobs while no runner watched. With None, the schedd knows of none."""
        progress, endings = self.progress[node], list(endings)
        if queued is None and not progress.is_stored:
            self._vacate(node)
            self._line_up(node, State.READY)
            return
        lost = progress.jobs - len(endings) - (queued or 0)
        self._follow(node)
        progress.is_stored, progress.result, progress.codes = True, 0, None
        for proc, code in (*endings, *[(0, None)] * lost):  # the history no longer has the lost
            self.job_ended(progress.cluster, proc, code)
        if queued and self._is_stopped(node):
            self._effects.append(RemoveJobs(progress.cluster, _STOPPED))

    def committing(self, node: int, cluster: int, jobs: int) -> None:
        """Once this is on disk the jobs may be committed, since a later runner knows where to look."""
        progress = self._set(node, State.QUEUED)
        progress.cluster, progress.jobs = cluster, jobs
        self._follow(node)

    def submitted(self, cluster: int) -> None:
        self._submitting -= 1
        if (node := self._clusters.get(cluster)) is not None:  # else its jobs have ended already
            self._set(node, State.QUEUED).is_stored = True
            if self._is_stopped(node):
                self._effects.append(RemoveJobs(cluster, _STOPPED))

    def put_back(self, node: int) -> None:
        """Its submit was refused for now, and is to be tried again."""
        self._unsubmit(node)
        self._line_up(node, State.READY)

    def _unsubmit(self, node: int) -> None:
        self._submitting -= 1
        progress = self.progress[node]
        if progress.state is State.QUEUED:
            del self._clusters[progress.cluster]
            self._jobs -= self._jobs_left.pop(progress.cluster)
        progress.cluster = progress.jobs = 0
        self._vacate(node)

    def refused(self, node: int, why: str, *, is_queue_full: bool = False) -> None:
        self._unsubmit(node)
        if is_queue_full and self._clusters:  # room comes as those end
            self._is_queue_full = True
            self._line_up(node, State.READY)
        else:
            self.progress[node].result = NOT_SUBMITTED
            self._job_over(node, f"its job was refused: {why}")

    def job_ended(self, cluster: int, proc: int, code: int | None) -> None:
        """Any job of the queue. A negative code is a signal, and None means that it was removed."""
        if (node := self._clusters.get(cluster)) is None:
            return
        progress, code = self.progress[node], REMOVED if code is None else code
        self._jobs -= 1
        self._jobs_left[cluster] -= 1
        if code:
            progress.codes = progress.codes or {}
            progress.codes[str(code)] = progress.codes.get(str(code), 0) + 1
            if not progress.result:
                progress.result, progress.proc = code, proc
                if self._jobs_left[cluster]:
                    self._effects.append(RemoveJobs(cluster, f"job {cluster}.{proc} of its node failed"))
        if not self._jobs_left[cluster]:
            del self._clusters[cluster], self._jobs_left[cluster]
            self._vacate(node)
            self._job_over(node, f"job {cluster}.{progress.proc} {ending(progress.result)}")

    def script_ended(self, node: int, code: int, obstacle: str = "") -> None:
        """`obstacle` is why it could not start, if so."""
        state, spec = self.progress[node].state, self._nodes[node]
        self._scripts[state].remove(node)
        outcome = f"could not start: {obstacle}" if obstacle else ending(code)
        script, why = self._script(node), f"its {state.name} script {outcome}"
        if self._is_stopped(node) and (code or state is State.PRE):
            self._set(node, State.STOPPED)
        elif code == script.defer_on:
            self._deferred.add(node)
            self._effects.append(Defer(node, script.defer_seconds))
        elif state is State.PRE and code == spec.pre_skip:
            self._succeed(node, "its PRE script skipped it")
        elif state is State.PRE and not code:
            self._abort_if_due(node, code)
            self._line_up(node, State.READY)
        else:
            self._conclude(node, code, why)

    def resume(self, node: int) -> None:
        if node in self._deferred:
            self._deferred.remove(node)
            self._line_up(node, self.progress[node].state)

    def retry_failed(self) -> bool:
        """Gives the failed nodes all of their attempts again, unless the workflow is ending."""
        if self.stopped or self._has_final_begun or self._is_finished:
            return False
        self._futile_links.clear()
        for node, progress in enumerate(self.progress):
            if progress.state is State.FUTILE:
                self._set(node, State.WAITING)
            elif progress.state is State.FAILED:
                self._begin(node, attempt=0)
        return True

    def remove(self) -> None:
        """The FINAL node runs after a removal, unless it is what the workflow was waiting for."""
        if not self._is_removed:
            self._is_removed, self._spares_final = True, not self._has_final_begun
            self.stop(Status.REMOVED, _REMOVED_EXIT)

    def stop(self, status: Status, code: int) -> None:
        """Ends all that is under way, but for the FINAL node."""
        self.stopped = self.stopped or (status, code)
        waiting = [*self._deferred, *(node for line in self._all_lines() for *_, node in line)]
        for line in self._all_lines():
            line.clear()
        self._deferred.clear()
        for node in waiting:
            self._line_up(node, self.progress[node].state)
        scripted = (node for nodes in self._scripts.values() for node in nodes)
        self._effects += map(KillScript, filter(self._is_stopped, scripted))
        self._effects += (
            RemoveJobs(cluster, _STOPPED)
            for cluster, node in self._clusters.items()
            if self.progress[node].is_stored and self._is_stopped(node)
        )

    # Effects

    def effects(self) -> list[Effect]:
        while not self._is_finished:
            self._advance()
            if self._in_queue or self._submitting or self._deferred or any(self._scripts.values()):
                break
            if (final := self.workflow.final) is not None and not self._has_final_begun:
                self._begin(final, attempt=0)
            else:
                self._is_finished = True
                self._effects.append(self._outcome())
        effects, self._effects = self._effects, []
        return effects

    def _advance(self) -> None:
        while self._released:
            if self.progress[node := self._released.popleft()].state is State.WAITING and not self.stopped:
                self._begin(node, attempt=0)
        for state, limit in ((State.PRE, self.limits.pre), (State.POST, self.limits.post)):
            line, running = self._lines[state], self._scripts[state]
            while line and not 0 < limit <= len(running):
                running.add(node := heappop(line)[-1])
                self._effects.append(RunScript(node, self._script(node)))
        line = self._lines[State.READY]
        while line and self._has_room:
            node = (place := heappop(line))[-1]
            category = self._nodes[node].category
            if 0 < self.workflow.limits.get(category, 0) <= self._in_category[category]:
                heappush(self._parked[category], place)
            else:
                self._occupy(node)
                self._submitting += 1
                self._effects.append(Submit(node))

    @property
    def _has_room(self) -> bool:
        unnumbered = len(self._in_queue) - len(self._clusters)  # each will be one job or more
        idle = self._jobs - min(self.running, self._jobs) + unnumbered
        return not (
            self._is_queue_full
            or self._submitting >= SUBMITS_AT_ONCE
            or 0 < self.limits.jobs <= len(self._in_queue)
            or 0 < self.limits.idle <= idle
        )

    def _outcome(self) -> Finish:
        is_whole = self.counts[State.DONE] == len(self._nodes)
        if (final := self.workflow.final) is not None:
            return Finish(int(self.progress[final].state is not State.DONE), is_whole)
        if self.stopped:
            return Finish(self.stopped[1], is_whole or not self.stopped[1])
        return Finish(int(not is_whole), is_whole)

    # The steps of a node

    def _begin(self, node: int, attempt: int) -> None:
        self.progress[node] = Progress(self.progress[node].state, attempt)
        self._line_up(node, State.PRE if self._nodes[node].pre else State.READY)

    def _line_up(self, node: int, state: State) -> None:
        if self._is_stopped(node):
            self._set(node, State.STOPPED)
        elif state is State.READY and self._nodes[node].noop:
            self._job_over(node, "")
        else:
            self._set(node, state)
            heappush(self._lines[state], (-self._nodes[node].priority, next(self._arrivals), node))

    def _job_over(self, node: int, why: str) -> None:
        progress = self.progress[node]
        progress.detail = why if progress.result else ""
        if self._nodes[node].post:
            self._line_up(node, State.POST)
        elif progress.result == REMOVED and self._is_stopped(node):
            self._set(node, State.STOPPED)
        else:
            self._conclude(node, progress.result, why)

    def _conclude(self, node: int, code: int, why: str) -> None:
        spec, progress = self._nodes[node], self.progress[node]
        # What was refused once would be refused again.
        may_retry = not (code == spec.abort_on or self.stopped or progress.result == NOT_SUBMITTED)
        if not code:
            self._succeed(node, "")
        elif may_retry and progress.attempt < spec.retries and code != spec.unless_exit:
            self._begin(node, progress.attempt + 1)
        else:
            self._set(node, State.FAILED).detail = ", and ".join(
                dict.fromkeys(filter(None, (progress.detail, why)))
            )
            self._mark_futile(node)
        self._abort_if_due(node, code)

    def _abort_if_due(self, node: int, code: int) -> None:
        if code == (spec := self._nodes[node]).abort_on and not self.stopped:
            usual = code if 0 <= code <= 255 else 1
            self.stop(Status.ABORTED, usual if spec.abort_with is None else spec.abort_with)

    def _succeed(self, node: int, detail: str) -> None:
        self._set(node, State.DONE).detail = detail
        self._release_children(node)

    def _release_children(self, node: int) -> None:
        for link in self._nodes[node].outputs:
            self._parents_left[link] -= 1
            for child in () if self._parents_left[link] else self._links[link].children:
                self._inputs_left[child] -= 1
                if not self._inputs_left[child]:
                    self._released.append(child)

    def _mark_futile(self, failed: int) -> None:
        pending = [failed]
        while pending:
            for link in self._nodes[pending.pop()].outputs:
                if link not in self._futile_links:
                    self._futile_links.add(link)
                    for child in self._links[link].children:
                        if self.progress[child].state is State.WAITING:
                            self._set(child, State.FUTILE)
                            pending.append(child)

    # Bookkeeping

    def _set(self, node: int, state: State) -> Progress:
        progress = self.progress[node]
        self.counts[progress.state] -= 1
        self.counts[state] += 1
        progress.state = state
        if state not in (State.WAITING, State.FUTILE):  # those follow from the other nodes' states
            self.changed[node] = None
        return progress

    def _occupy(self, node: int) -> None:
        self._in_queue.add(node)
        self._in_category[self._nodes[node].category] += 1

    def _follow(self, node: int) -> None:
        progress = self.progress[node]
        self._clusters[progress.cluster], self._jobs_left[progress.cluster] = node, progress.jobs
        self._jobs += progress.jobs

    def _vacate(self, node: int) -> None:
        self._in_queue.remove(node)
        self._is_queue_full = False
        self._in_category[category := self._nodes[node].category] -= 1
        if parked := self._parked.get(category):
            heappush(self._lines[State.READY], heappop(parked))

    def _script(self, node: int) -> Script:
        spec = self._nodes[node]
        script = spec.pre if self.progress[node].state is State.PRE else spec.post
        assert script
        return script

    def _all_lines(self) -> list[Line]:
        return [*self._lines.values(), *self._parked.values()]

    def _is_stopped(self, node: int) -> bool:
        return self.stopped is not None and not (node == self.workflow.final and self._spares_final)

    @property
    def _has_final_begun(self) -> bool:
        final = self.workflow.final
        return final is not None and self.progress[final].state is not State.WAITING
