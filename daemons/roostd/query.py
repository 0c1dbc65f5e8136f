"""What a client asks of a table of ads."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Table(str, Enum):
    """`docs/attributes.md` lists the attributes of each table's rows."""

    JOBS = "jobs"  # the queue, in ID order
    HISTORY = "history"  # finished jobs, newest first
    BATCHES = "batches"  # totals for each cluster in the queue or lately finished, in ID order
    SLOTS = "slots"  # by name
    MACHINES = "machines"  # totals for each machine, by name
    DAEMONS = "daemons"  # in starting order


@dataclass(frozen=True)
class Query:
    """A row must pass `names`, `constraint` and `text`. For batches, those three test the batch's jobs."""

    # Any one must fit. Jobs: `12`, `12.3`, `12.3@host` or an owner. Others: a slot, machine or daemon name.
    names: tuple[str, ...] = ()
    constraint: str = ""  # a ClassAd expression
    text: str = ""  # every word, in any letter case, occurs among the row's names, command and state
    sort: str = ""  # an attribute, descending with a leading "-"; else the table's own order
    attrs: tuple[str, ...] = ()  # else all
    offset: int = 0
    limit: int | None = None
