"""One workflow's graph, with the selected node's story under it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice

from rich.text import Text
from textual.app import ComposeResult

from roost.display import safe
from roost.tui.drawing import fitted, labelled
from roost.tui.list_view import RESTING_SECONDS
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.log import JobLogView
from roost.tui.screens.workflows.acting import WorkflowKeys, name_of
from roost.tui.screens.workflows.diagram import Diagram
from roost.tui.screens.workflows.picture import Picture, Subject, marked
from roost.tui.widgets.canvas import Canvas
from roost.workflows import runs
from roost.workflows.tracking import TROUBLES
from roostd.dagman.progress import State
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId
from roostd.lang.classad import Ad
from roostd.lang.dag import Kind, Node, Transfer
from roostd.mover import shown
from roostd.query import Table

_RELATIVES_NAMED = 40
_TAIL_BYTES = 2000
_LABEL = 8


class GraphView(WorkflowKeys):
    DEFAULT_CSS = "GraphView > .story { height: 7; }"
    tables = frozenset({Table.JOBS, Table.HISTORY})
    every = 2  # no change in the queue tells of a script

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        self._diagram, self._story = Diagram(self._moved), Canvas("Node", classes="story")
        self._diagram.title(f"Workflow {subject.job}")
        self._last_words: tuple[JobId | None, str] = (None, "")  # on a failed job's stderr
        self._sought = ""

    @property
    def run(self) -> Ad | None:
        return self._diagram.picture.tracker.run if self._diagram.picture else None

    def compose(self) -> ComposeResult:
        yield from (self._diagram, self._story)

    def retried(self, job: JobId) -> None:
        if job != self._subject.job:
            self._subject = Subject(self, job)

    async def load(self) -> None:
        diagram = self._diagram
        if (picture := await self._subject.picture()) is None:
            return
        if picture is not diagram.picture:
            before = self._node.name if diagram.picture else ""
            diagram.hold(picture)
            diagram.selected = picture.tracker.workflow.places.get(before, diagram.selected)
        run = picture.tracker.run
        diagram.title(f"Workflow {picture.tracker.job} · {name_of(run)} · {runs.state_of(run)}")
        diagram.redraw()
        self._story.show(self._tell)
        self.app.refresh_keys()
        await self._read_last_words(picture)

    def load_failed(self, error: RoostError) -> None:
        if isinstance(error, PoolUnavailable) or self._diagram.picture:
            super().load_failed(error)
        else:
            self._diagram.hold(None, str(error))

    def suits(self, action: str) -> bool:
        picture = self._diagram.picture
        if action == "next_failure":
            return bool(picture and any(picture.tracker.counts[each] for each in TROUBLES))
        if action == "open":
            return bool(picture and self._node.kind is Kind.SUBDAG)
        return super().suits(action)

    # The selected node

    @property
    def _node(self) -> Node:
        assert self._diagram.picture
        return self._diagram.picture.tracker.workflow.nodes[self._diagram.selected]

    @property
    def _nodes_job(self) -> JobId | None:
        picture = self._diagram.picture
        return picture.tracker.job_of(self._diagram.selected) if picture else None

    def _moved(self) -> None:
        self._story.redraw()
        self.app.refresh_keys()
        if (picture := self._diagram.picture) and picture.tracker.states[
            self._diagram.selected
        ] == State.FAILED:
            self.set_timer(RESTING_SECONDS, lambda: self.reload(urgent=False))

    async def _read_last_words(self, picture: Picture) -> None:
        job = self._nodes_job
        if (
            job
            and job != self._last_words[0]
            and picture.tracker.states[self._diagram.selected] == State.FAILED
        ):
            text = ""
            with suppress(RoostError):  # another's job, say. The key for its output says so
                text = (await self.pool.output(job, "stderr", -_TAIL_BYTES)).data.decode(errors="replace")
            self._last_words = job, text.strip().rpartition("\n")[2]
            self._story.redraw()

    def _tell(self, width: int, height: int) -> Sequence[Text]:
        if self._diagram.picture is None:
            return []
        tracker, node, spec, job = (
            self._diagram.picture.tracker,
            self._diagram.selected,
            self._node,
            self._nodes_job,
        )
        state, attempt = tracker.states[node], tracker.progress(node).attempt
        self._story.title(safe(spec.name))
        notes = (f"job {job}" * bool(job), f"retry {attempt} of {spec.retries}" * bool(attempt), _work(spec))
        lines = [marked(state, state).append("".join(f" · {note}" for note in notes if note), "muted")]
        relatives = [
            labelled(label, names, width=_LABEL)
            for label, nodes in (
                ("After", tracker.workflow.parents(node)),
                ("Before", tracker.workflow.children(node)),
            )
            if (names := self._named(nodes))
        ]
        said = self._last_words[1] if state == State.FAILED and self._last_words[0] == job else ""
        is_news = bool(said) and not (spec.kind is Kind.DATA and tracker.detail(node).endswith(said))
        stderr = [labelled("Stderr", safe(said), width=_LABEL)] * is_news
        if detail := safe(tracker.detail(node)):
            # Why it failed matters more than its relatives, which the graph shows too.
            lines += self._story.wrapped(Text(detail[:1].upper() + detail[1:]), width)[
                : height - 1 - len(stderr)
            ]
        return [fitted(line, width) for line in (*lines, *stderr, *relatives)][:height]

    def _named(self, nodes: Iterable[int]) -> Text:
        assert self._diagram.picture
        tracker = self._diagram.picture.tracker
        some = dict.fromkeys(islice(nodes, _RELATIVES_NAMED))
        return Text("  ").join(
            marked(tracker.states[each], safe(tracker.workflow.nodes[each].name)) for each in some
        )

    # Keys

    def do_open(self) -> None:
        if (job := self._nodes_job) and self._node.kind is Kind.SUBDAG:
            self.app.open_page(GraphView(Subject(self, job._replace(proc=None))))
        else:
            self.do_logs()

    def do_logs(self) -> None:
        if (picture := self._diagram.picture) is None:
            return
        job, progress = self._nodes_job, picture.tracker.progress(self._diagram.selected)
        if job and (progress.result or progress.state is not State.FAILED):
            self.app.open_page(
                _NodesOutput(job, stderr=self._last_words[0] == job and bool(self._last_words[1]))
            )
        elif progress.state in (State.WAITING, State.READY):
            self.app.notify(f"{self._node.name} has not run.", severity="warning")
        else:  # its scripts print there
            self.do_workflow_log()

    async def do_describe(self) -> None:
        if job := self._nodes_job:
            tables = (Table.JOBS, Table.HISTORY)
            self.app.open_page(DescribeView(f"Job {job}", await self.pool.job(job), str(job), tables))
        elif self._diagram.picture:
            self.app.notify(f"{self._node.name} has no job.", severity="warning")

    def do_next_failure(self) -> None:
        if picture := self._diagram.picture:
            self._seek(
                lambda node: picture.tracker.states[node] in TROUBLES, "No node has failed or is held."
            )

    def do_filter(self) -> None:
        def finished(typed: str | None) -> None:
            self._sought = (typed or "").strip() or self._sought
            if typed is not None and self._sought and (picture := self._diagram.picture):
                tracker, word = picture.tracker, self._sought.lower()
                if (exact := tracker.workflow.places.get(self._sought)) not in (None, self._diagram.selected):
                    self._seek(lambda node: node == exact, "")
                    return
                self._seek(
                    lambda node: (
                        word in tracker.workflow.nodes[node].name.lower()
                        or word == tracker.states[node].lower()
                    ),
                    f"No node has {self._sought} in its name or as its state.",
                )

        hint = (
            f"enter for the next {safe(self._sought)}"
            if self._sought
            else "part of a node's name, or a state"
        )
        self.app.prompt.open("/", "", lambda _: Text(hint, "muted"), finished)

    def _seek(self, fits: Callable[[int], bool], otherwise: str) -> None:
        """From the node after the selected one, in the file's order, and round."""
        assert self._diagram.picture
        after = self._diagram.selected + 1
        found = next(
            filter(fits, chain(range(after, self._diagram.picture.layout.nodes), range(after))), None
        )
        if found is None:
            self.app.notify(otherwise, severity="warning")
        else:
            self._diagram.select(found)


def _work(node: Node) -> str:
    if isinstance(node.work, Transfer):
        return safe(f"{shown(node.work.source)} → {shown(node.work.destination)}")
    kind = "NOOP" if node.noop else "" if node.kind is Kind.JOB else node.kind.value
    return safe(f"{kind} {node.work if isinstance(node.work, str) else ''}".strip())


class _NodesOutput(JobLogView):
    def __init__(self, job: JobId, stderr: bool) -> None:
        super().__init__(job)
        self._begins_with_stderr = stderr

    def enter(self) -> None:
        super().enter()
        if self._begins_with_stderr:
            self._begins_with_stderr = False
            self.do_stream()
