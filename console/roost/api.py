"""The Python API: the command line's verbs as blocking calls. Use it as `roost.connect()`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roost.operations import background
from roost.operations.expressions import edited_attribute, evaluate_text, plain_value
from roost.operations.logs import Reader, one_job
from roost.operations.selection import id_or_owner, parse_id, select
from roost.operations.settings import read_settings, write_setting
from roost.operations.submitting import describe_command, describe_text, submit_jobs
from roost.operations.waiting import settle, try_fetch
from roost.pools.catalog import open_pool
from roost.pools.personal import personal_pool
from roostd.errors import RoostError
from roostd.jobs import Action, JobId
from roostd.lang.classad import ERROR, to_json
from roostd.lang.submit import Description
from roostd.lang.text import read_text
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Outcome, Pool

Id = int | str  # 12 or "12" (a cluster), "12.3" (a job); where jobs are selected, also an owner
Row = dict[str, Any]
StrPath = str | os.PathLike[str]


class SubmitWarning(UserWarning):
    """The jobs were read, but something about them looks like a slip, or the submit filter had a word."""


def connect(pool: str | None = None, *, ssh_config: StrPath | None = None) -> Client:
    """A client of the pool that `roost --pool POOL` would use. It connects when it is first used."""
    return Client(open_pool(pool, None if ssh_config is None else Path(ssh_config)))


def up(cpus: int | None = None) -> None:
    """Start the personal pool, if it is down. Returns when a slot is usable."""
    background.run(personal_pool().up(cpus))


def down(*, fast: bool = False) -> None:
    """Stop the personal pool, unless it is down. Its queue is kept."""
    background.run(personal_pool().down(fast=fast))


def evaluate(expression: str, my: Mapping[str, str] = {}, target: Mapping[str, str] = {}) -> Any:
    """The value of a ClassAd expression, or None if it is undefined. The two ads hold expressions too."""
    value = evaluate_text(expression, _as_text(my).items(), _as_text(target).items())
    if value is ERROR:
        raise RoostError(f"The value of {expression} is error.")
    return plain_value(value)


class Client:
    """One pool, as `connect` returns it. Calls block, may come from any thread, and raise `RoostError`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        background.close_with(self, pool.close)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect. The pool and its jobs go on."""
        background.run(self._pool.close())

    def submit(self, file: StrPath, /, *, qsub: str = "", **definitions: object) -> int:
        """Queue the jobs of a submit file or a PBS script, as `roost submit` does. Returns their cluster.

        `definitions` are as if at the top of a submit file. `qsub` has qsub's options, for a script.
        """
        lines = [f"{name}={value}" for name, value in definitions.items()]
        return self._submit(describe_text(read_text(file), os.fspath(file), lines, [qsub] if qsub else ()))

    def run(
        self,
        argv: Sequence[object],
        /,
        *,
        count: int = 1,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        **commands: object,
    ) -> int:
        """Queue a command as `roost run` does; other keywords are submit commands. Returns the cluster."""
        if isinstance(argv, str) or not argv:
            raise RoostError('The command must be a list of words, such as ["python3", "train.py"].')
        words, folder = [str(word) for word in argv], None if cwd is None else Path(cwd)
        return self._submit(describe_command(words, commands, count=count, cwd=folder, environ=env))

    def q(
        self, *jobs: Id, constraint: str = "", attrs: Sequence[str] = (), limit: int | None = None
    ) -> list[Row]:
        """Jobs in the queue, in ID order, as `roost q --json` has them."""
        return self._rows(Table.JOBS, jobs, constraint, attrs, limit)

    def history(
        self, *jobs: Id, constraint: str = "", attrs: Sequence[str] = (), limit: int | None = None
    ) -> list[Row]:
        """Finished jobs, newest first."""
        return self._rows(Table.HISTORY, jobs, constraint, attrs, limit)

    def status(
        self, *names: str, constraint: str = "", attrs: Sequence[str] = (), limit: int | None = None
    ) -> list[Row]:
        """Slots: all, or those of the machines named."""
        return self._rows(Table.SLOTS, names, constraint, attrs, limit)

    def wait(self, job: Id, /, *more: Id, timeout: float | None = None) -> bool:
        """True when all ended with exit code 0; False when one failed, was removed or is held.

        Raises `TimeoutError` if `timeout` seconds pass first.
        """
        jobs = [_job(each) for each in (job, *more)]
        tally = background.run(settle(self._pool, jobs, timeout))
        if not tally.settled:
            raise TimeoutError(f"{tally.waiting + tally.running} of {tally.total} jobs have not ended.")
        background.run(try_fetch(self._pool, jobs, warnings.warn))
        return tally.succeeded == tally.total

    def logs(self, job: Id, /, *, stderr: bool = False) -> bytes:
        """All that a job has written to its stdout, or to its stderr. A cluster means its first job."""
        data = bytearray()
        reader = Reader(self._pool, one_job(_job(job)), "stderr" if stderr else "stdout", data.extend)
        background.run(reader.catch_up())
        return bytes(data)

    def why(self, job: Id, /) -> str:
        """Why a job waits, is held or failed, in words for a person."""
        from roost.why import explain

        explanation = background.run(explain(self._pool, _job(job)))
        return "\n".join([explanation.headline, *explanation.details])

    def fetch(self, job: Id, /) -> list[Path]:
        """Bring results back from a remote pool, as `wait` does too. Returns the files written."""
        return background.run(self._pool.fetch(_job(job)))

    def hold(self, *jobs: Id, constraint: str | None = None) -> int:
        """Keep jobs from running. Like each action, returns how many jobs it changed."""
        return self._act(Action.HOLD, jobs, constraint)

    def release(self, *jobs: Id, constraint: str | None = None) -> int:
        """Let held jobs run again."""
        return self._act(Action.RELEASE, jobs, constraint)

    def rm(self, *jobs: Id, constraint: str | None = None) -> int:
        """Remove jobs from the queue."""
        return self._act(Action.REMOVE, jobs, constraint)

    def suspend(self, *jobs: Id, constraint: str | None = None) -> int:
        """Pause running jobs where they are."""
        return self._act(Action.SUSPEND, jobs, constraint)

    def continue_(self, *jobs: Id, constraint: str | None = None) -> int:
        """Let suspended jobs go on."""
        return self._act(Action.CONTINUE, jobs, constraint)

    def vacate(self, *jobs: Id, constraint: str | None = None) -> int:
        """Send running jobs back to the queue."""
        return self._act(Action.VACATE, jobs, constraint)

    def prio(self, job: Id, priority: int, /) -> int:
        """Set which of an owner's jobs run first: the higher, the sooner."""
        return self.edit(job, "JobPrio", str(priority))

    def edit(self, job: Id, name: str, expression: str | float, /) -> int:
        """Set an attribute of queued jobs to a ClassAd expression."""
        change = dict([edited_attribute(name, str(expression))])
        return _done(background.run(self._pool.edit(_selection([job], None), change)))

    def config_get(self, name: str, /) -> str | None:
        """A setting's expanded value, or None if it is undefined."""
        setting = background.run(read_settings(self._pool)).get(name)
        return setting.value if setting else None

    def config_set(self, name: str, value: str | float | None, /) -> None:
        """Change a setting and reconfigure the pool. None takes back an earlier change."""
        background.run(write_setting(self._pool, name, None if value is None else str(value)))

    def _submit(self, description: Description) -> int:
        notices: list[str] = []
        try:
            return background.run(submit_jobs(self._pool, description, notices.append)).cluster
        finally:
            for notice in notices:
                warnings.warn(notice, SubmitWarning, stacklevel=3)

    def _rows(
        self, table: Table, names: Sequence[Id], constraint: str, attrs: Sequence[str], limit: int | None
    ) -> list[Row]:
        wanted = attrs.replace(",", " ").split() if isinstance(attrs, str) else attrs
        query = Query(_names(names), constraint, attrs=tuple(wanted), limit=limit)

        async def gather() -> list[Row]:
            async with aclosing(self._pool.scan(table, query)) as batches:
                return [to_json(ad) async for ads in batches for ad in ads]

        return background.run(gather())

    def _act(self, action: Action, jobs: Sequence[Id], constraint: str | None) -> int:
        return _done(background.run(self._pool.act(action, _selection(jobs, constraint))))


def _names(names: Sequence[Id]) -> tuple[str, ...]:
    for name in names:
        if isinstance(name, bool) or not isinstance(name, (int, str)):  # the float 12.10 would be job 12.1
            raise TypeError(f'{name!r} is not an ID. Write 12 for a cluster, or "12.3" for a job.')
    return tuple(id_or_owner(str(name)) for name in names)


def _job(job: Id) -> JobId:
    return parse_id(*_names([job]))


def _selection(jobs: Sequence[Id], constraint: str | None) -> Query:
    return select(_names(jobs), None, constraint, everything=False)


def _done(outcome: Outcome) -> int:
    if outcome.problems:
        raise RoostError("\n".join(outcome.problems))
    return outcome.done


def _as_text(ad: Mapping[str, object]) -> dict[str, str]:
    return {name: str(expression) for name, expression in ad.items()}
