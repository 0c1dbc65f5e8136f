"""Naming jobs: by ID, owner, batch or constraint."""

from __future__ import annotations

import re
from collections.abc import Iterable

from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang.classad import parse, quote
from roostd.query import Query

# As in $PBS_JOBID. No other server's name will do, or the slip `12.o` would stand for all of cluster 12.
_PBS_ID = re.compile(r"([0-9]{1,18})(?:\[([0-9]*)\])?(?:\.roost)?")
_MEANT_AS_ID = re.compile(r"[0-9.,:-]+(@.*)?|[0-9]+[.\[].*")


def parse_id(text: str) -> JobId:
    if job := JobId.parse(text):
        return job
    if not (found := _PBS_ID.fullmatch(text)):
        raise RoostError(f"{text!r} is not a job ID. Write 12 for a cluster, or 12.3 for one of its jobs.")
    cluster, index = found.groups()
    if index:
        raise RoostError(
            f"{text!r} names a job by its index in an array, and Roost numbers them from {cluster}.0. "
            f"`roost q {cluster} --constraint 'PbsArrayIndex == {int(index)}'` shows its ID, "
            "which its script has in $ROOST_JOB_ID."
        )
    return JobId(int(cluster))


def id_or_owner(text: str) -> str:
    """As a pool takes it. A mistyped ID must not pass for an owner who has no jobs."""
    return str(parse_id(text)) if _MEANT_AS_ID.fullmatch(text) else text


def select(names: Iterable[str], batch: str | None, constraint: str | None, everything: bool) -> Query:
    """The jobs that an action is meant for. A blank from an unset variable must never widen the choice."""
    names = tuple(names)
    given = [*names, *(text for text in (batch, constraint) if text is not None)]
    if not all(text.strip() for text in given):
        raise RoostError("an ID, owner, batch or constraint is empty.")
    if everything and given:
        raise RoostError("either name some jobs or ask for all, not both.")
    if not (everything or given):
        raise RoostError("say which jobs: give IDs, an owner, a batch or a constraint, or ask for all.")
    if batch and constraint:
        parse(constraint)  # so that an error quotes only what the user wrote
        return Query(names, f"({constraint}) && ({_in_batch(batch)})")
    return Query(names, _in_batch(batch) if batch else constraint or "")


def _in_batch(name: str) -> str:
    """A batch with no name is listed under its program's, so that selects it too."""
    tail = quote(f"/{name}")
    return (
        f"isUndefined(JobBatchName) ? substr(Cmd, -size({tail})) =?= {tail} : JobBatchName =?= {quote(name)}"
    )
