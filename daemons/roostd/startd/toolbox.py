"""What a machine knows of its JVM and container runtimes, and which of them a job is given."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roostd.containers import ImageKind, image_of
from roostd.jobs import JAVA
from roostd.lang.classad import Ad
from roostd.settings import Settings
from roostd.startd.tools import ENGINES, Survey, Wishes
from roostd.wire.runs import Refusal, Result, Tool

RETRY_SECONDS = 300  # for a program that is there and does not work

log = logging.getLogger(__name__)


class Toolbox:
    """They are tried in a thread, and again only when something has changed or did not work."""

    def __init__(self, settings: Settings, shared: bool, on_news: Callable[[], None]) -> None:
        self._shared, self._on_news = shared, on_news
        self._loop = asyncio.get_running_loop()
        self._wishes = self._wishes_in(settings)
        self._survey = Survey(self._wishes)
        self._stamps: list[object] = []
        self._due_at = 0.0
        self._is_looking = False

    @property
    def ad(self) -> Ad:
        """Empty until the first trial has ended."""
        return self._survey.ad

    def configure(self, settings: Settings) -> None:
        before, self._wishes = self._wishes, self._wishes_in(settings)
        if self._wishes != before or self._survey.found_broken:
            self._due_at = 0

    def review(self) -> None:
        """At each poll."""
        if self._is_looking:
            return
        if is_due := time.monotonic() >= self._due_at:
            self._due_at = math.inf
        self._is_looking = True
        threading.Thread(target=self._look, args=(self._wishes, is_due), daemon=True).start()

    def heed(self, result: Result) -> None:
        """A starter that has found one of them broken is a reason to look again."""
        if result["outcome"] == "refused" and result["code"] != Refusal.OWNER:
            self._due_at = 0
            self.review()

    def orders_for(self, job: Ad) -> dict[str, Any]:
        """What a starter must know to run this job."""
        if job.get("JobUniverse") == JAVA:
            return {"tool": Tool(family="java", command=self._survey.jvm, variables={})}
        if (image := image_of(job)) is None:
            return {}
        runtimes = self._survey.runtimes
        able = [each for each in runtimes if image.kind is ImageKind.DOCKER or each["family"] not in ENGINES]
        if "DockerImage" in job:  # only an engine has the images that were built here
            able.sort(key=lambda runtime: runtime["family"] not in ENGINES)
        return {"tool": able[0] if able else Tool(family="", command=[], variables={})}

    def _wishes_in(self, settings: Settings) -> Wishes:
        return Wishes(
            settings.text("JAVA"),
            settings.text("JAVA_EXTRA_ARGUMENTS"),
            tuple(settings.words("CONTAINER_RUNTIME")),
            f"{os.environ.get('PATH', os.defpath)}:{settings.text('JOB_DEFAULT_PATH')}",
            settings.text("SERVICE_ACCOUNT") if self._shared else "",
        )

    def _look(self, wishes: Wishes, is_due: bool) -> None:
        stamps = wishes.stamps()
        survey = Survey(wishes).make() if is_due or stamps != self._stamps else None
        with suppress(RuntimeError):  # the startd has stopped
            self._loop.call_soon_threadsafe(self._looked, stamps, survey)

    def _looked(self, stamps: list[object], survey: Survey | None) -> None:
        self._stamps, self._is_looking = stamps, False
        if survey:
            before, self._survey = self.ad, survey
            if survey.found_broken:
                self._due_at = min(self._due_at, time.monotonic() + RETRY_SECONDS)
            if (ad := survey.ad) != before:
                java = ad.get("JavaProblem") or ad["JavaVersion"]
                log.info(
                    "java: %s; containers: %s", java, ad.get("ContainerProblem") or ad["ContainerRuntimes"]
                )
                self._on_news()
        if not self._due_at:  # it was asked for meanwhile
            self.review()
