"""The annex as a process. The schedd starts it when a job needs it, and it ends with the schedd."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import roostd
from roostd.ads import text_of
from roostd.annex.core import Annex
from roostd.jobs import annex_of
from roostd.lang.arguments import join_environment, split_environment
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.shell import clock
from roostd.shell.daemon import run_supervised
from roostd.startd.host import Host
from roostd.startd.terms import read_terms

CLOCK_SECONDS = 2.0


class AnnexHost(Host):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout, {})

    def _survey(self) -> Annex:
        return Annex(read_terms(annex_of(self.settings.host), self.settings, {}, ()), clock.now())

    async def start(self) -> None:
        self._queues.update({self.settings.host: ""}, needed=())
        self.every(CLOCK_SECONDS, self._follow_clock)

    def activate(self, schedd: str, claim: str, run: str, job: Ad, lease: float, **orders: Any) -> None:
        """Such jobs mostly steer others, so they are told the way to the pool."""
        variables = split_environment(text_of(job, "Environment")) | {
            "ROOST_STATE": str(self.layout.state),
            "ROOST_PYTHON": sys.executable,
            "ROOST_PYTHONPATH": str(Path(roostd.__file__).parents[1]),
        }
        super().activate(
            schedd, claim, run, job | {"Environment": join_environment(variables)}, lease, **orders
        )


def main(name: str, settings: str, state: str) -> None:
    run_supervised(AnnexHost, name, settings, state)
