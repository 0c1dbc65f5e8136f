"""Finding and trying a machine's JVM and container runtimes. All of it may block, as on a hung mount."""

from __future__ import annotations

import atexit
import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from roostd.containers import ImageKind
from roostd.errors import RoostError
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad
from roostd.shell import processes
from roostd.shell.accounts import service_entry
from roostd.wire.runs import Tool

TRIAL_SECONDS = 60
ENGINES = ("podman", "docker")  # they run Docker images only
_RUNTIMES = ("apptainer", "singularity", *ENGINES)
_RUNTIME_VARIABLES = r"(?i)(DOCKER|CONTAINERS?|APPTAINER|SINGULARITY)_\w+|\w+_proxy|SSL_CERT_\w+"
_VERSION = r"version (\d[\w.+-]*)"


class Wishes(NamedTuple):
    """The settings."""

    java: str
    java_options: str
    runtimes: tuple[str, ...]
    path: str
    account: str  # of a shared pool, where root may be able to run a JVM that no user can

    def find(self, name: str) -> str:
        candidates = [name] if "/" in name else [f"{folder}/{name}" for folder in self.path.split(":")]
        return next((each for each in candidates if each.startswith("/") and os.path.isfile(each)), "")

    def stamps(self) -> list[object]:
        """They differ once a program has been installed, upgraded or removed."""
        return [_stamp(self.find(name)) for name in (self.java, *self.runtimes)]


class Survey:
    def __init__(self, wishes: Wishes) -> None:
        self.ad: Ad = {}
        self.jvm: list[str] = []
        self.runtimes: list[Tool] = []  # the first engine that works, and the first of Apptainer's kind
        self.found_broken = False  # one that is there and does not work
        self._wishes = wishes

    def make(self) -> Survey:
        try:
            self.ad |= self._try_java()
        except RoostError as error:
            self.ad |= {"HasJava": False, "JavaProblem": str(error)}
        self.ad |= self._try_runtimes()
        return self

    def _try_java(self) -> Ad:
        wishes = self._wishes
        if not wishes.java:
            raise RoostError("the setting JAVA is empty")
        if not (program := wishes.find(wishes.java)):
            raise RoostError(f"{wishes.java} is not installed")
        command = [program, *split_arguments(wishes.java_options)]
        trial = [*command, "-XshowSettings:properties", "-version"]
        said = self._ask(trial, r"(?m)^ +java\.version = ", {"PATH": os.defpath}, wishes.account)
        self.jvm = command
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

    def _try_runtimes(self) -> Ad:
        versions: dict[bool, str] = {}  # by whether it is an engine
        problems, absent = [], []
        for name in self._wishes.runtimes:
            family = next((each for each in _RUNTIMES if each in os.path.basename(name)), None)
            if family is None:
                problems.append(f"CONTAINER_RUNTIME names {name}, which is none of {', '.join(_RUNTIMES)}")
            elif not (program := self._wishes.find(name)):
                absent.append(name)
            elif (family in ENGINES) not in versions:
                try:
                    versions[family in ENGINES] = f"{family} {self._try_runtime(family, program)}"
                except RoostError as error:
                    problems.append(str(error))
        has_engine, has_apptainer = True in versions, False in versions
        ad: Ad = {
            **dict.fromkeys(("HasContainer", ImageKind.DOCKER.value), has_engine or has_apptainer),
            **dict.fromkeys(("HasSingularity", ImageKind.FILE.value, ImageKind.FOLDER.value), has_apptainer),
            "HasDocker": has_engine,
        }
        if versions:
            return ad | {"ContainerRuntimes": ", ".join(versions.values())}
        none = f"none of {', '.join(absent)} is installed" if absent else "CONTAINER_RUNTIME is empty"
        return ad | {"ContainerProblem": "; ".join(problems) or none}

    def _try_runtime(self, family: str, program: str) -> str:
        """Docker's daemon must answer. The others have none, and how they fare depends on the user."""
        # In a personal pool, the user's own folders too, so that a job sees the images that they do.
        wanted = _RUNTIME_VARIABLES + ("" if self._wishes.account else r"|XDG_\w+|TMPDIR")
        variables = {name: value for name, value in os.environ.items() if re.fullmatch(wanted, name)}
        variables["PATH"] = f"{os.path.dirname(program)}:{self._wishes.path}"
        words = ["version", "--format=version {{.Server.Version}}"] if family == "docker" else ["--version"]
        said = self._ask([program, *words], _VERSION, variables)
        self.runtimes.append(Tool(family=family, command=[program], variables=variables))
        return str(re.findall(_VERSION, said)[0])

    def _ask(self, argv: list[str], answer: str, variables: dict[str, str], account: str = "") -> str:
        """What a program prints, which must match `answer`. Its exit status goes to the startd's reaper."""
        try:
            # One that says nothing may have been killed with the orphans of a starter.
            said = _output_of(argv, variables, account) or _output_of(argv, variables, account)
        except OSError as error:
            said = error.strerror or ""
        if re.search(answer, said):
            return said
        self.found_broken = True
        lines = [line for line in map(str.strip, said.splitlines()) if line not in ("", "version")]
        problem = ": ".join(line.rstrip(".") for line in lines[:2])[:300] or "it says nothing"
        raise RoostError(f"{argv[0]} does not work: {problem}")


def _output_of(argv: list[str], variables: dict[str, str], account: str) -> str:
    from subprocess import DEVNULL, PIPE, STDOUT, Popen, TimeoutExpired

    options: dict[str, Any] = {"env": variables, "cwd": "/", "stdin": DEVNULL}
    if account:
        entry = service_entry(account)
        options |= {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    with Popen(argv, stdout=PIPE, stderr=STDOUT, errors="replace", **options) as child:
        atexit.register(child.kill)
        try:
            return str(child.communicate(timeout=TRIAL_SECONDS)[0])
        except TimeoutExpired:
            processes.kill_trees([child.pid])
            return f"no answer in {TRIAL_SECONDS} s"
        finally:
            atexit.unregister(child.kill)


def _stamp(program: str) -> object:
    with suppress(OSError):
        found = os.stat(program)
        return found.st_ino, found.st_ctime_ns
    return None
