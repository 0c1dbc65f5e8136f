"""Samples as rows, for programs and spreadsheets."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import TextIO
from urllib.parse import quote

from roost.pools.base import Sample


def as_rows(samples: Sequence[Sample]) -> list[dict[str, float]]:
    """Every row has every series."""
    names = _series_names(samples)
    return [
        {"time": round(sample.time, 3), "seconds": round(sample.seconds, 3), "up": round(sample.up, 3)}
        | {name: round(sample.series.get(name, 0), 4) for name in names}
        for sample in samples
    ]


def write_csv(samples: Sequence[Sample], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["time", "seconds", "up", *map(_heading, _series_names(samples))])
    for row in as_rows(samples):
        moment = datetime.fromtimestamp(row.pop("time"), timezone.utc)
        writer.writerow([f"{moment:%Y-%m-%dT%H:%M:%SZ}", *row.values()])


def _series_names(samples: Sequence[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample.series})


def _heading(name: str) -> str:
    """Begins with its graph's key. No character of a user's name may begin another cell, or a formula."""
    return re.sub(r"[^\w.@-]+", lambda found: quote(found[0], safe="", errors="replace"), name)
