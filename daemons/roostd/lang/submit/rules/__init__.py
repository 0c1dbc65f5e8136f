"""The rules that turn submit commands into a job's attributes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial

from roostd.lang.submit.commands import CUSTOM_PREFIX, REQUEST_PREFIX, SPELLINGS
from roostd.lang.submit.job import Rule
from roostd.lang.submit.rules import (
    arguments,
    checkpoints,
    containers,
    environment,
    executable,
    extras,
    java,
    policy,
    references,
    resources,
    streams,
    transfer,
    universe,
)

# These give defaults too, so every job has them. Their order is the order in which faults are reported.
_ALWAYS: tuple[Rule, ...] = (
    universe.universe,
    streams.initialdir,
    executable.executable,
    arguments.arguments,
    java.main_class,
    environment.environment,
    streams.standard_input,
    streams.standard_output,
    streams.standard_error,
    resources.cpus,
    transfer.mode,
    checkpoints.transparent,
    policy.hold,
    policy.priority,
    policy.retries,
    references.references,
)
_WHEN_SET: dict[str, Rule] = {
    "log": streams.log,
    **resources.RULES,
    **transfer.RULES,
    **policy.RULES,
    **checkpoints.RULES,
    **universe.RULES,
    **java.RULES,
    **containers.RULES,
}


def rules_for(commands: Collection[str]) -> Iterator[tuple[str, Rule]]:
    """The rules for a job that sets these commands, each with the command that it is for, if just one."""
    for rule in _ALWAYS:
        yield "", rule
    for command in sorted(commands, key=lambda command: command.startswith(CUSTOM_PREFIX)):
        if command in _WHEN_SET:
            yield command, _WHEN_SET[command]
        elif command.startswith(CUSTOM_PREFIX):
            yield command, partial(extras.custom_attribute, command)
        elif command not in SPELLINGS:
            other = extras.custom_request if command.startswith(REQUEST_PREFIX) else extras.not_honoured
            yield command, partial(other, command)
