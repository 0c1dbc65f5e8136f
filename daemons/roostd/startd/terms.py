"""What a machine offers, and its owner's policy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from roostd.lang.classad import Ad, Value, put, references
from roostd.settings import Settings

# The policy, under the names that HTCondor's startd gives it.
_ADVERTISED = {
    name: name.upper()
    for name in (
        *("Start", "Rank", "WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT", "MaxJobRetirementTime"),
        *("WANT_VACATE", "MachineMaxVacateTime", "KILL", "PERIODIC_CHECKPOINT", "RunBenchmarks"),
    )
} | {"IsOwner": "IS_OWNER"}
_FLAGS = {"Paused": "PAUSE", "Reclaimed": "RECLAIMED"}
_OF_KEYS = frozenset(("keyboardidle", "consoleidle"))


class Policy(NamedTuple):
    """Expressions over the slot's ad, with the job's as TARGET."""

    is_owner: Value
    want_suspend: Value
    suspend: Value
    resume: Value
    preempt: Value
    retirement_time: Value
    want_vacate: Value
    kill: Value
    vacate_time: Value
    run_benchmarks: Value
    checkpoint: Value


class Terms(NamedTuple):
    name: str
    cpus: int
    memory: int  # MB
    reserved_disk: int  # KB
    low_memory: int  # MB
    gpus: Sequence[str]
    attributes: Ad  # the unchanging part of the machine's ad
    policy: Policy
    drain: bool
    pause: bool
    reclaimed: bool
    heeds_keys: bool  # its policy asks how long the owner has been away
    match_timeout: float
    killing_timeout: float
    stop_grace: float
    set_aside_time: float

    def job_attributes(self) -> list[str]:
        """The names that matching may read from a job. Those that the machine has itself do no harm here."""
        ad = self.attributes
        return sorted(references(ad["Start"], ad) | references(ad["Rank"], ad))


def read_terms(name: str, settings: Settings, facts: Ad, detected_gpus: Sequence[str]) -> Terms:
    attributes: Ad = {**facts, "FileSystemDomain": settings.text("FILESYSTEM_DOMAIN")}
    attributes["UidDomain"] = settings.text("POOL_NAME") or settings.host
    attributes["MachineHost"] = settings.host
    for attribute, value in settings.machine_attributes().items():
        put(attributes, attribute, value)
    for attribute, setting in _ADVERTISED.items():
        put(attributes, attribute, settings.value(setting))
    attributes.update((flag, True) for flag, setting in _FLAGS.items() if settings.value(setting))
    listed = settings.words("MACHINE_RESOURCE_GPUS")
    if len(listed) == 1 and listed[0].isdecimal():
        listed = [str(index) for index in range(min(int(listed[0]), 1024))]
    elif not listed:
        listed = list(detected_gpus)
    return Terms(
        name=name,
        cpus=settings.integer("NUM_CPUS"),
        memory=max(settings.integer("MEMORY") - settings.integer("RESERVED_MEMORY"), 0),
        reserved_disk=settings.integer("RESERVED_DISK") * 1024,
        low_memory=settings.integer("LOW_MEMORY"),
        gpus=list(dict.fromkeys(listed)),
        attributes=attributes,
        policy=Policy(
            is_owner=settings.value("IS_OWNER"),
            want_suspend=settings.value("WANT_SUSPEND"),
            suspend=settings.value("SUSPEND"),
            resume=settings.value("CONTINUE"),
            preempt=settings.value("PREEMPT"),
            retirement_time=settings.value("MAXJOBRETIREMENTTIME"),
            want_vacate=settings.value("WANT_VACATE"),
            kill=settings.value("KILL"),
            vacate_time=settings.value("MACHINEMAXVACATETIME"),
            run_benchmarks=settings.value("RUNBENCHMARKS"),
            checkpoint=settings.value("PERIODIC_CHECKPOINT"),
        ),
        drain=bool(settings.value("DRAIN")),
        pause=bool(settings.value("PAUSE")),
        reclaimed=bool(settings.value("RECLAIMED")),
        heeds_keys=any(references(attributes[name], attributes) & _OF_KEYS for name in _ADVERTISED),
        match_timeout=settings.number("MATCH_TIMEOUT"),
        killing_timeout=settings.number("KILLING_TIMEOUT"),
        stop_grace=settings.number("JOB_STOP_GRACE"),
        set_aside_time=settings.number("SET_ASIDE_TIME"),
    )
