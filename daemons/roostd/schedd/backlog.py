"""Records for event logs whose disks are full. They stay in the outbox, and later ones wait behind them."""

from __future__ import annotations

import os
from collections import deque
from typing import NamedTuple

from roostd.jobs import Account


class Posting(NamedTuple):
    """A row of the outbox."""

    row: int
    owner: Account
    doubtful: bool  # it may have been written just before a crash


class Backlog:
    def __init__(self) -> None:
        self.logs: dict[tuple[Account, bytes], deque[Posting]] = {}

    def has(self, posting: Posting, path: bytes) -> bool:
        return (posting.owner, path) in self.logs

    def add(self, posting: Posting, path: bytes) -> None:
        self.logs.setdefault((posting.owner, path), deque()).append(posting)

    def in_words(self) -> str:
        if not self.logs:
            return ""
        (owner, path), *more = self.logs
        others = f", nor in {len(more):,} more" if more else ""
        return (
            f"There is no room in {owner.name}'s event log {os.fsdecode(path)}{others}. "
            "The events are kept, and are written when there is."
        )
