"""The one interface through which the command line and the console see a pool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Literal, NamedTuple

from roostd.errors import RoostError
from roostd.jobs import Action, JobId
from roostd.query import Query, Table

if TYPE_CHECKING:
    from pathlib import Path

    from typing_extensions import Self

    from roostd.dagman.launch import Launch
    from roostd.lang.classad import Ad
    from roostd.lang.submit import Description
    from roostd.presence import Spell

Stream = Literal["stdout", "stderr"]
CHUNK_BYTES = 1 << 20


class Capability(Enum):
    """What an engine may be unable to do."""

    SUBMIT = "submit"
    ACT = "act"  # every `Action`, and `edit`
    CONFIGURE = "configure"
    RESTART_DAEMONS = "restart daemons"
    DRAIN = "drain"  # and resume
    PAUSE = "pause"
    APPROVE = "approve hosts"
    PRIORITIES = "set priorities"
    RECLAIM = "reclaim"  # and lend
    CHECKPOINT = "checkpoint"  # list and steer images
    FLOCK = "flock"  # with friendly pools


class Page(NamedTuple):
    rows: list[Ad]
    total: int  # of the rows that pass the query, inside its window or not


class Change(NamedTuple):
    tables: frozenset[Table]  # those to read again
    cursor: str  # resumes a watch after this change


class Submitted(NamedTuple):
    cluster: int
    jobs: int
    notes: tuple[str, ...] = ()  # what the pool's submit filter said


class Outcome(NamedTuple):
    """What an action really did."""

    done: int
    skipped: int  # selected, but in a state that the action does not apply to
    problems: list[str]  # a sentence for each name that selected nothing or could not be acted on
    clusters: list[int]  # made in the connected queue by `Action.RESUBMIT`


class Tally(NamedTuple):
    """How far some jobs have come."""

    waiting: int
    running: int
    held: int
    succeeded: int  # exit code 0
    failed: int
    removed: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def settled(self) -> bool:
        """Nothing more will happen unless someone acts."""
        return self.waiting + self.running == 0


class Summary(NamedTuple):
    jobs: dict[str, int]  # in the queue, by `JobStatus.label`
    users: dict[str, dict[str, int]]  # the same for each owner, plus "Cpus" in use
    finished: list[int]  # jobs that ended in each of the last 60 minutes, oldest first
    slots: dict[str, int]  # by state
    cores: dict[str, int]  # by the state of their slot
    machines: dict[str, int]  # by state, "Silent" among them


class Sample(NamedTuple):
    """Averages over a stretch of time. A stretch in which the pool was down has no sample.

    Series: `machines.STATE`, `cores.STATE`, `activity.ACTIVITY` (machines), `jobs.STATUS`,
    `user.NAME` (cores in use) and `finished` (jobs a minute). A missing series is zero.
    """

    time: float  # when the stretch began
    seconds: float
    series: dict[str, float]
    down: float = 0  # seconds of the stretch in which the pool was down; the averages leave them out
    unknown: tuple[str, ...] = ()  # kinds of series, such as "machines", that nobody recorded in it

    @property
    def up(self) -> float:
        return self.seconds - self.down


class StateChange(NamedTuple):
    time: float
    state: str
    activity: str


class JobEvent(NamedTuple):
    time: float
    code: int  # as in the event log
    text: str  # one line


class Chunk(NamedTuple):
    """Part of a file. One that does not exist yet is empty."""

    data: bytes
    offset: int
    size: int  # of the whole file


class Setting(NamedTuple):
    name: str
    value: str  # expanded
    raw: str  # as written
    source: str  # "FILE:LINE" or "default"
    help: str  # empty for a macro of the admin's own


class Pool(ABC):
    """Every call raises `RoostError` with a message for a person.

    `PoolUnavailable` means that the pool could not be reached; the next call connects again.
    """

    name: str
    missing: Mapping[Capability, str] = {}  # what this pool cannot do, and why
    caveats: Mapping[Capability, str] = {}  # what it does otherwise than the manual says
    # If set, what names no job by its ID concerns every queue, and not only the connected one.
    every_queue = False
    runs_dagman = False  # its workflows are run by HTCondor's DAGMan, and not by Roost's own runner

    @property
    def queues_down(self) -> Mapping[str, str]:
        """With `every_queue`, the hosts whose jobs are being left out, and why."""
        return {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @abstractmethod
    async def close(self) -> None:
        """Disconnect. The pool and its jobs go on."""

    @abstractmethod
    async def query(self, table: Table, query: Query) -> Page:
        """One window of rows, for a screen. The order of a costly filter or sort may lag behind the rows."""

    @abstractmethod
    def scan(self, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        """All the rows of a query, a batch at a time."""

    @abstractmethod
    def watch(self, cursor: str = "") -> AsyncGenerator[Change]:
        """At once, what changed since `cursor` (everything, without one); then each change, bursts merged."""

    @abstractmethod
    async def summary(self) -> Summary: ...

    @abstractmethod
    async def submit(self, description: Description) -> Submitted:
        """Queue all of the jobs, durably, or none."""

    @abstractmethod
    async def act(self, action: Action, jobs: Query, reason: str = "") -> Outcome:
        """Act on the jobs that pass the query's filters."""

    @abstractmethod
    async def edit(self, jobs: Query, changes: Mapping[str, str]) -> Outcome:
        """Set attributes, such as `JobPrio`, to ClassAd expressions."""

    @abstractmethod
    def progress(self, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        """Tallies of these jobs and clusters, until one is settled. Outlasts a restart of the daemons."""

    @abstractmethod
    async def output(self, job: JobId, stream: Stream, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        """Output of a running or finished job. A negative offset counts from the end."""

    @abstractmethod
    async def events(self, job: JobId) -> list[JobEvent]: ...

    @abstractmethod
    async def shell(self, job: JobId, command: tuple[str, ...] = ()) -> int:
        """Give this terminal to a shell or command in a running job's folder. Returns its exit status."""

    @abstractmethod
    async def fetch(self, job: JobId) -> list[Path]:
        """Bring back the results of jobs whose files were uploaded. Returns the files written."""

    @abstractmethod
    async def samples(self, start: float, end: float, points: int) -> list[Sample]:
        """The pool's use between two times, in at most `points` stretches."""

    @abstractmethod
    async def timeline(self, machine: str, start: float) -> list[StateChange]:
        """A machine's state at `start`, and each change since."""

    @abstractmethod
    async def queues(self) -> list[str]:
        """The submit hosts whose queues are answering, the connected one first."""

    @abstractmethod
    async def settings(self, host: str = "") -> list[Setting]:
        """Those of the connected host, unless another is named."""

    @abstractmethod
    async def configure(self, name: str, value: str | None, host: str = "") -> list[str]:
        """Check a setting, store it for one host or for all, and reconfigure. `None` takes it back.

        Returns a sentence for each host that did not take it. One that is down takes it when it is back.
        """

    @abstractmethod
    async def reconfigure(self, host: str = "") -> None:
        """Have a host read its settings files again."""

    @abstractmethod
    async def daemon_log(self, daemon: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk: ...

    @abstractmethod
    async def restart_daemon(self, daemon: str) -> None:
        """A daemon is named as in `Table.DAEMONS`: in a pool of several hosts, `startd@node2`."""

    @abstractmethod
    async def switch_daemon(self, daemon: str, on: bool) -> None:
        """One that is switched off stays so until it is switched on, or its master starts anew."""

    def record(self, interval: float) -> AsyncGenerator[Sample]:
        """Take samples for `samples`, where the pool keeps none itself. Gives each as it is stored."""
        raise RoostError(f"The pool {self.name} records its own use, so it needs no sampler.")

    async def presence(self, machine: str, start: float) -> list[Spell]:
        """What a machine's owner has done since `start`, oldest first."""
        raise RoostError(f"The pool {self.name} keeps no record of its owners' keys and load.")

    async def configure_all(self, changes: Mapping[str, str | None], host: str = "") -> list[str]:
        """As `configure`, but a host takes all of these at one moment, or none of them."""
        raise RoostError(f"The pool {self.name} cannot change several settings at one moment.")

    async def priorities(self) -> list[Ad]:
        """Each user's standing in fair share, best first. `docs/attributes.md` lists the attributes."""
        raise self.unable(Capability.PRIORITIES)

    async def set_priority_factor(self, user: str, factor: float) -> None:
        raise self.unable(Capability.PRIORITIES)

    async def reset_usage(self, user: str) -> None:
        """Forget what a user has used, which gives them the best real priority."""
        raise self.unable(Capability.PRIORITIES)

    async def submit_workflow(self, launch: Launch) -> int:
        """Queue a workflow's runner, and give its cluster."""
        from roostd.dagman.launch import runner_description

        submitted = await self.submit(runner_description(launch))
        for note in submitted.notes:
            launch.on_note(note)
        return submitted.cluster

    async def retry_workflow(self, job: JobId, on_note: Callable[[str], object]) -> int:
        """Run what a workflow has left. Gives the cluster that does so: its own, if it is still running."""
        from roost.pools.retrying import retry

        return await retry(self, job, on_note)

    async def workflow_file(self, job: JobId, path: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        """Part of a file on a workflow's submit host. A relative path starts from the workflow's folder."""
        raise RoostError(f"The pool {self.name} cannot read a workflow's files.")

    async def checkpoint(self, jobs: Query) -> Outcome:
        """Returns when each job's image is stored, or has failed. The jobs run on."""
        raise self.unable(Capability.CHECKPOINT)

    async def migrate(self, jobs: Query, machine: str) -> Outcome:
        """Vacate the jobs, and for a while let only this machine have them."""
        raise self.unable(Capability.CHECKPOINT)

    async def rollback(self, jobs: Query, number: int | None = None) -> Outcome:
        """Give up all work since the image of that number; 0 is the start, and None the newest."""
        raise self.unable(Capability.CHECKPOINT)

    async def prune(self, jobs: Query, keep: int = 1) -> Outcome:
        """Drop all but each job's newest images."""
        raise self.unable(Capability.CHECKPOINT)

    async def image_stores(self) -> list[Ad]:
        """The checkpoint servers that are answering, then the connected queue's spool."""
        raise self.unable(Capability.CHECKPOINT)

    async def flocks(self) -> list[Ad]:
        """How the connected queue stands with each pool of FLOCK_TO."""
        raise self.unable(Capability.FLOCK)

    def unable(self, capability: Capability) -> RoostError:
        return RoostError(self.missing.get(capability, f"The pool {self.name} cannot {capability.value}."))

    async def job(self, job: JobId) -> Ad:
        """One job's whole ad, queued or finished. Of a cluster: its first queued or last finished job."""
        one = Query(names=(str(job),), limit=1)
        for table in (Table.JOBS, Table.HISTORY):
            if rows := (await self.query(table, one)).rows:
                return rows[0]
        raise RoostError(f"There is no job {job}. `roost q` and `roost history` list the jobs.")
