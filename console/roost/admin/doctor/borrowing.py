"""Whether desktops can be borrowed safely: owners are sensed, and jobs that must leave keep their work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from roost.admin.daemons import host_of
from roost.admin.doctor.findings import Finding, Level, failed, warning
from roost.pools.base import Capability
from roost.why.words import sentence
from roostd.ads import number_of, text_of
from roostd.lang.classad import unparse
from roostd.lang.units import MB, format_size

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

OF_MACHINES = ("Start", "KeyboardSource", "KeyboardProblem", "HasCheckpointing", "CheckpointProblem")
_SERVER = "ckpt_server"
_LITTLE_ROOM = 64 * MB
_WAITS_FOR_OWNER = re.compile(r"\b(Keyboard|Console)Idle\b", re.I)


async def examine(pool: Pool, daemons: Sequence[Ad], machines: Sequence[Ad]) -> list[Finding]:
    awake = [machine for machine in machines if machine["State"] != "Silent"]
    found = list(check_owners(awake))
    if Capability.CHECKPOINT not in pool.missing:
        servers = [ad for ad in daemons if text_of(ad, "Name").partition("@")[0] == _SERVER]
        found += check_criu(awake, is_wanted=bool(servers))
        found += check_servers(servers, await pool.image_stores()) if servers else ()
    return found


def check_owners(machines: Sequence[Ad]) -> Iterator[Finding]:
    for machine in machines:
        name, source = text_of(machine, "Name"), machine.get("KeyboardSource")
        if source is None or not _WAITS_FOR_OWNER.search(unparse(machine.get("Start"))):
            continue
        if source:
            yield Finding("owners", Level.OK, f"The owner is sensed by {source}.", (name,))
        else:
            text = f"Nothing senses its owner, so it starts no job. {text_of(machine, 'KeyboardProblem')}"
            yield warning("owners", name, text.strip(), "Mend that, or give it another policy.")


def check_criu(machines: Sequence[Ad], is_wanted: bool) -> Iterator[Finding]:
    """In a pool that has made no arrangements for checkpoints, their lack is not worth a warning."""
    is_wanted = is_wanted or any(machine.get("HasCheckpointing") for machine in machines)
    for machine in machines:
        name, can = text_of(machine, "Name"), machine.get("HasCheckpointing")
        if can:
            yield Finding("checkpoints", Level.OK, "It can checkpoint: a dump and a restore worked.", (name,))
        elif can is not None:
            why = text_of(machine, "CheckpointProblem")
            text = f"It cannot checkpoint, so it takes no standard-universe job. {why and sentence(why)}"
            yield Finding("checkpoints", Level.WARNING if is_wanted else Level.SKIPPED, text.strip(), (name,))


def check_servers(servers: Sequence[Ad], stores: Sequence[Ad]) -> Iterator[Finding]:
    answering = {text_of(store, "Name"): store for store in stores if store["Kind"] == "server"}
    for server in servers:
        name, host = text_of(server, "Name"), host_of(server)
        if (store := answering.get(host)) is None:
            text = "Its checkpoint server is down. New images go elsewhere, and jobs wait for those it holds."
            is_off = server["State"] == "Off"
            fix = f"Run `roost daemon start {name}`." if is_off else f"See `roost daemon log {name}`."
            yield failed("checkpoints", host, text, fix)
        elif (free := number_of(store, "Free")) < _LITTLE_ROOM:
            text = f"Its checkpoint server is full: {format_size(free)} is left, so images go elsewhere."
            fix = "Run `roost checkpoint prune`, make room on its disk, or raise CKPT_MAX_SPACE."
            yield warning("checkpoints", host, text, fix)
        else:
            text = f"Its checkpoint server has room for {format_size(free)}."
            yield Finding("checkpoints", Level.OK, text, (host,))
