"""A machine's JVM and container runtimes: trying them, advertising them, and choosing one for a job."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from roostd.containers import ImageKind, image_of
from roostd.errors import RoostError
from roostd.jobs import JAVA
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad
from roostd.settings import Settings
from roostd.shell import processes
from roostd.shell.accounts import service_entry
from roostd.wire.runs import Refusal, Result, Tool

TRIAL_SECONDS = 60
RETRY_SECONDS = 300  # for a program that is there and does not work
_MOST_SAID = 1 << 16
_ENGINES = ("podman", "docker")  # they run Docker images only
_RUNTIMES = ("apptainer", "singularity", *_ENGINES)
_RUNTIME_VARIABLES = r"(?i)(DOCKER|CONTAINERS?|APPTAINER|SINGULARITY)_\w+|\w+_proxy|SSL_CERT_\w+"

log = logging.getLogger(__name__)


class Wishes(NamedTuple):
    """The settings."""

    java: str
    java_options: str
    runtimes: tuple[str, ...]
    path: str
    account: str  # who tries the JVM in a shared pool, where root may run what no user can


class Runtime(NamedTuple):
    family: str
    program: str
    version: str


class Toolbox:
    """Trials run in the background, and are repeated only when something has changed or did not work."""

    def __init__(self, settings: Settings, shared: bool, on_news: Callable[[], None]) -> None:
        self.ad: Ad = {}
        self._shared, self._on_news = shared, on_news
        self._clock = asyncio.get_running_loop().time
        self._jvm: list[str] = []
        self._runtimes: list[Runtime] = []
        self._trial: asyncio.Task[None] | None = None
        self._tried: object = None
        self._retry_at = float("inf")
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._wishes = Wishes(
            settings.text("JAVA"),
            settings.text("JAVA_EXTRA_ARGUMENTS"),
            tuple(settings.words("CONTAINER_RUNTIME")),
            f"{os.environ.get('PATH', os.defpath)}:{settings.text('JOB_DEFAULT_PATH')}",
            settings.text("SERVICE_ACCOUNT") if self._shared else "",
        )
        self._retry_at = 0 if self._retry_at < float("inf") else self._retry_at

    def review(self) -> None:
        """At each poll."""
        wishes = self._wishes
        state = (wishes, [_stamp(_find(name, wishes.path)) for name in (wishes.java, *wishes.runtimes)])
        is_due = state != self._tried or self._clock() >= self._retry_at
        if is_due and (self._trial is None or self._trial.done()):
            self._tried, self._retry_at = state, float("inf")
            self._trial = asyncio.ensure_future(self._try_all(wishes))

    def heed(self, result: Result) -> None:
        """A starter that has found one of them broken is a reason to look again."""
        if result["outcome"] == "refused" and result["code"] != Refusal.OWNER:
            self._retry_at = 0
            self.review()

    def orders_for(self, job: Ad) -> dict[str, Any]:
        """What a starter must know to run this job."""
        if job.get("JobUniverse") == JAVA:
            return {"tool": Tool(family="java", command=self._jvm, variables={})}
        if ("ContainerImage" not in job and "DockerImage" not in job) or not (image := image_of(job)):
            return {}
        able = [r for r in self._runtimes if image.kind is ImageKind.DOCKER or r.family not in _ENGINES]
        if "DockerImage" in job:  # only an engine has the images that were built here
            able.sort(key=lambda runtime: runtime.family not in _ENGINES)
        family, command = (able[0].family, [able[0].program]) if able else ("container", [])
        return {"tool": Tool(family=family, command=command, variables=self._runtime_variables())}

    async def _try_all(self, wishes: Wishes) -> None:
        ad = await self._try_java(wishes) | await self._try_runtimes(wishes)
        if ad != self.ad:
            self.ad = ad
            java = ad.get("JavaProblem") or ad["JavaVersion"]
            log.info("java: %s; containers: %s", java, ad.get("ContainerRuntimes") or ad["ContainerProblem"])
            self._on_news()
        self.review()  # the settings may have changed meanwhile

    async def _try_java(self, wishes: Wishes) -> Ad:
        try:
            if not wishes.java:
                raise RoostError("the setting JAVA is empty")
            if not (program := _find(wishes.java, wishes.path)):
                raise RoostError(f"{wishes.java} is not installed")
            command = [program, *split_arguments(wishes.java_options)]
            trial = [*command, "-XshowSettings:properties", "-version"]
            said = await self._ask(trial, r"(?m)^ +java\.version = ", {"PATH": wishes.path}, wishes.account)
        except RoostError as error:
            self._jvm = []
            return {"HasJava": False, "JavaProblem": str(error)}
        self._jvm = command
        properties = dict(re.findall(r"(?m)^ +(java\.[\w.]+) = (.*)", said))
        specification = properties.get("java.specification.version", "")
        major = specification.removeprefix("1.")  # Java 8 is 1.8
        return {
            "HasJava": True,
            "JavaVersion": properties["java.version"],
            "JavaVendor": properties.get("java.vendor", ""),
            "JavaSpecificationVersion": specification,
            "JavaMajorVersion": int(major) if major.isdecimal() else 0,
        }

    async def _try_runtimes(self, wishes: Wishes) -> Ad:
        """The first engine that works, and the first of the Apptainer kind."""
        found: dict[bool, Runtime] = {}  # by whether it is an engine
        problems, absent = [], []
        for name in wishes.runtimes:
            family = next((each for each in _RUNTIMES if each in os.path.basename(name)), None)
            if family is None:
                problems.append(f"CONTAINER_RUNTIME names {name}, which is none of {', '.join(_RUNTIMES)}")
            elif not (program := _find(name, wishes.path)):
                absent.append(name)
            elif (family in _ENGINES) not in found:
                try:
                    found[family in _ENGINES] = await self._try_runtime(family, program)
                except RoostError as error:
                    problems.append(str(error))
        self._runtimes = list(found.values())
        ad: Ad = {"HasContainer": bool(found), "HasDocker": True in found, "HasSingularity": False in found}
        ad |= {kind.value: bool(found) if kind is ImageKind.DOCKER else False in found for kind in ImageKind}
        if found:
            return ad | {"ContainerRuntimes": ", ".join(f"{r.family} {r.version}" for r in self._runtimes)}
        none = (
            f"none of {', '.join(absent)} is installed"
            if absent
            else "the setting CONTAINER_RUNTIME is empty"
        )
        return ad | {"ContainerProblem": "; ".join(problems) or none}

    async def _try_runtime(self, family: str, program: str) -> Runtime:
        """Docker's daemon must answer. The others have none, and how they fare depends on the user."""
        question = (
            ["version", "--format", "version {{.Server.Version}}"] if family == "docker" else ["--version"]
        )
        version = r"version (\d[\w.+-]*)"
        said = await self._ask([program, *question], version, self._runtime_variables())
        return Runtime(family, program, re.findall(version, said)[0])

    async def _ask(self, argv: list[str], answer: str, variables: dict[str, str], account: str = "") -> str:
        """What a program prints, which must match `answer`. Its exit status goes to the startd's reaper."""
        try:
            said = await _output_of(argv, variables, account)
        except OSError as error:
            said = error.strerror or ""
        if re.search(answer, said):
            return said
        self._retry_at = min(self._retry_at, self._clock() + RETRY_SECONDS)
        lines = [line for line in map(str.strip, said.splitlines()) if line not in ("", "version")]
        raise RoostError(
            f"{argv[0]} does not work: {' '.join(lines[:2])[:300].rstrip('.') or 'it says nothing'}"
        )

    def _runtime_variables(self) -> dict[str, str]:
        """In a personal pool, the user's own folders too, so that a job sees the images that they do."""
        wanted = _RUNTIME_VARIABLES + ("" if self._shared else r"|XDG_\w+|TMPDIR")
        variables = {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}
        return variables | {"PATH": self._wishes.path}


async def _output_of(argv: Sequence[str], variables: dict[str, str], account: str) -> str:
    import subprocess

    options: dict[str, Any] = {"env": variables, "cwd": "/"}
    if account:
        entry = service_entry(account)
        options |= {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    with closing(writer):
        with theirs:
            options |= {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
            child = subprocess.Popen(argv, **options)
        child.returncode = 0  # it is not ours to wait for
        try:
            said = await asyncio.wait_for(reader.readexactly(_MOST_SAID), TRIAL_SECONDS)
        except asyncio.IncompleteReadError as ended:
            said = ended.partial
        except asyncio.TimeoutError:
            said = f"no answer in {TRIAL_SECONDS} s".encode()
        finally:
            if not reader.at_eof():
                processes.kill_trees([child.pid])
    return said.decode(errors="replace")


def _find(name: str, path: str) -> str:
    candidates = [name] if "/" in name else [f"{folder}/{name}" for folder in path.split(":")]
    return next((each for each in candidates if each.startswith("/") and os.path.isfile(each)), "")


def _stamp(program: str) -> object:
    """Differs once the program has been upgraded or replaced."""
    with suppress(OSError):
        found = os.stat(program)
        return found.st_ino, found.st_ctime_ns
    return None
