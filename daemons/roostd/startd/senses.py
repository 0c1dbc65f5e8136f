"""When the machine is read: all of it now and then, and the owner's keys all the time that it has jobs."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from roostd.lang.classad import Ad
from roostd.settings import Settings
from roostd.shell import processes
from roostd.shell.pacing import Pacer
from roostd.startd import sensors
from roostd.startd.load import Meter
from roostd.startd.presence import Lookout, Watchlist
from roostd.startd.toolbox import Toolbox

GLANCE_SECONDS = 0.25
TYPING_SECONDS = 0.5  # an owner who goes on typing is news only this often

log = logging.getLogger(__name__)


class Senses:
    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        master: int,
        on_news: Callable[[Ad], None],
        shared: bool = False,
    ) -> None:
        self._scratch, self._master, self._on_news = scratch, master, on_news
        self.toolbox = Toolbox(settings, shared, lambda: on_news(self._readings()))
        self._clock = asyncio.get_running_loop().time
        self._lookout = self._new_lookout(_watchlist(settings))
        self._meter = Meter(master, self._clock())
        self._glancer = Pacer(self._glance)
        self._has_jobs = self._had_jobs = self._has_news = False
        self._looked_at = self._told_at = float("-inf")
        self._slow_readings: Ad = {}
        self._sight = ""

    def configure(self, settings: Settings) -> None:
        self.toolbox.configure(settings)
        if (watchlist := _watchlist(settings)) != self._lookout.watchlist:
            self._lookout.close()
            self._lookout = self._new_lookout(watchlist)

    def read_all(self) -> Ad:
        self.toolbox.review()
        self._lookout.survey()
        self._looked()
        load = self._meter.readings(self._had_jobs, self._clock())
        self._had_jobs = self._has_jobs
        self._slow_readings = sensors.readings(self._scratch) | load
        return self._readings()

    def stand_guard(self, has_jobs: bool) -> None:
        self._has_jobs = has_jobs
        if has_jobs:
            self._had_jobs = True
            self._glancer.spaced(GLANCE_SECONDS)

    def freshen(self) -> None:
        """Before a job is taken."""
        if self._clock() - self._looked_at > GLANCE_SECONDS:
            self._glancer.now()

    def _glance(self) -> None:
        self._has_news |= self._lookout.look()
        self._looked()
        if self._has_news and self._looked_at - self._told_at >= TYPING_SECONDS:
            self._has_news, self._told_at = False, self._looked_at
            self._on_news(self._readings())

    def _looked(self) -> None:
        self._looked_at = self._clock()
        if self._has_jobs or self._lookout.unsettled:
            self._glancer.within(GLANCE_SECONDS)

    def _readings(self) -> Ad:
        presence = self._lookout.readings()
        if (sight := str(presence.get("KeyboardProblem") or presence["KeyboardSource"])) != self._sight:
            self._sight = sight
            log.info("sensing the owner: %s", sight)
        return self._slow_readings | presence | self.toolbox.ad

    def _new_lookout(self, watchlist: Watchlist) -> Lookout:
        """Jobs of the host's other machines are no owner either."""
        return Lookout(watchlist, lambda: processes.descendants(self._master))


def _watchlist(settings: Settings) -> Watchlist:
    return Watchlist(only=settings.paths("KEYBOARD_DEVICES"), also=settings.words("CONSOLE_DEVICES"))
