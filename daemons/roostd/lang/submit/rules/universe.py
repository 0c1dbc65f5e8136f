"""`universe`, and what only a parallel job has."""

from __future__ import annotations

import re

from roostd.jobs import JAVA, LOCAL, MPI, PARALLEL, SCHEDULER, STANDARD, VANILLA, WIDE
from roostd.lang.macros.evaluation import integer_of
from roostd.lang.submit.job import Job, Rule

GRID, VM = 9, 13
MAX_MACHINES = 10_000
_UNIVERSES = {
    "vanilla": VANILLA,
    "standard": STANDARD,
    "scheduler": SCHEDULER,
    "local": LOCAL,
    "parallel": PARALLEL,
    "mpi": MPI,
    "java": JAVA,
    "grid": GRID,
    "vm": VM,
    "docker": VANILLA,
    "container": VANILLA,
}
_NUMBERS = {"": VANILLA, **_UNIVERSES, **{str(number): number for number in _UNIVERSES.values()}}
_CONTAINERS = {"docker": "WantDocker", "container": "WantContainer"}
_RANGE = r"(\d{1,18})(?:\s*\.\.\s*|-)(\d{1,18})"  # with spaces, `8 - 2` is a sum
_SHUTDOWN_POLICIES = {word: word for word in ("WAIT_FOR_NODE0", "WAIT_FOR_ALL")}


def number_of(word: str) -> int | None:
    return _NUMBERS.get(word.strip().lower())


def universe_of(job: Job) -> int:
    return number_of(job.get("universe")) or job.choice("universe", _UNIVERSES)


def is_standard(job: Job) -> bool:
    return universe_of(job) == STANDARD


def has_image(job: Job) -> bool:
    return bool(job.word("container_image") or job.word("docker_image"))


def universe(job: Job) -> None:
    job.ad["JobUniverse"] = number = universe_of(job)
    if (word := job.word("universe").lower()) in _CONTAINERS:
        job.ad[_CONTAINERS[word]] = True
        if not has_image(job):
            raise job.error("universe", f"needs a {word}_image.")
    if number in WIDE:
        job.ad["MinHosts"], job.ad["MaxHosts"] = _machine_count(job)
    elif job.word("machine_count") and _machine_count(job) != (1, 1):
        fix = "For several machines, add universe = parallel; for cores, use request_cpus."
        job.warn("machine_count", "unused", f"has no effect in this universe. {fix}")


def _machine_count(job: Job) -> tuple[int, int]:
    command = "machine_count"
    if not (text := job.word(command)):
        raise job.error("universe", "needs a machine_count.")
    if found := re.fullmatch(_RANGE, text):
        fewest, most = map(int, found.groups())
    elif (count := integer_of(text)) is not None:
        fewest = most = count
    else:
        raise job.error(command, "is not a whole number or a range. Write 4, or 2..8.")
    if fewest > most:
        raise job.error(command, f"has its larger number first. Write {most}..{fewest}.")
    if fewest < 1:
        raise job.error(command, "asks for no machine. Write 1 or more.")
    if most > MAX_MACHINES:
        raise job.error(command, f"is over the limit of {MAX_MACHINES:,} machines.")
    return fewest, most


def _shutdown_policy(job: Job) -> None:
    command = "parallel_shutdown_policy"
    if job.word(command):
        job.ad["ParallelShutdownPolicy"] = job.choice(command, _SHUTDOWN_POLICIES)
        if universe_of(job) not in WIDE:
            job.warn(command, "unused", "has no effect without universe = parallel.")


RULES: dict[str, Rule] = {"parallel_shutdown_policy": _shutdown_policy}
