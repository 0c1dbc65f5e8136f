"""Settings that make HTCondor behave as a built-in pool does."""

from __future__ import annotations

import re
from collections.abc import Mapping

from roostd.lang.units import MB, size_or_none
from roostd.options import Kind, option_for

# Where HTCondor's own default is another.
DEFAULTS = {
    "IS_OWNER": "(START =?= false)",
    "WANT_SUSPEND": "true",
    "JOB_RENICE_INCREMENT": "10",
    "MATCH_TIMEOUT": "300",
    "DEFAULT_PRIO_FACTOR": "1",
    "NICE_USER_PRIO_FACTOR": "10000000",
    "REMOTE_PRIO_FACTOR": "10000",
    "PREEMPTION_REQUIREMENTS": "time() - EnteredCurrentState > 3600 && "
    "RemoteUserPrio > 1.2 * SubmitterUserPrio",
    "PREEMPTION_RANK": "RemoteUserPrio * 1000000 - ifThenElse(isUndefined(MY.ImageSize), 0, MY.ImageSize)",
    "JOB_DEFAULT_REQUESTMEMORY": "128",
    "JOB_DEFAULT_LEASE_DURATION": "300",
    # Every slot hears the keyboard. Terminals are read from /dev, since newer systems keep no utmp.
    "SLOTS_CONNECTED_TO_KEYBOARD": "1000000",
    "SLOTS_CONNECTED_TO_CONSOLE": "1000000",
    "STARTD_HAS_BAD_UTMP": "true",
    # HTCondor's pauses suit thousands of machines, and leave a lab waiting.
    "UPDATE_INTERVAL": "30",
    "NEGOTIATOR_INTERVAL": "10",
    "NEGOTIATOR_CYCLE_DELAY": "2",
    "NEGOTIATOR_MIN_INTERVAL": "2",
    "SCHEDD_MIN_INTERVAL": "1",
    "PERIODIC_EXPR_INTERVAL": "10",
    "MAX_HISTORY_LOG": "100000000",
    "MAX_HISTORY_ROTATIONS": "20",
    # Uninstalling could not take that back.
    "ENABLE_KERNEL_TUNING": "false",
}

# It comes last. HTCondor does not look at a busy slot's PREEMPT while WANT_SUSPEND holds.
LAST_WORD = {"WANT_SUSPEND": "(($(WANT_SUSPEND)) && ($(SUSPEND))) =?= true"}

# HTCondor shares a machine's load out among its slots.
_STRING_OR_LOAD = re.compile(r'"(?:\\"|[^"])*"|\$\([^)]*\)|\b((?:Condor)?LoadAvg)\b', re.I)


def translated(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: _value(name, value) for name, value in settings.items()}


def _value(name: str, value: str) -> str:
    option = option_for(name)
    if option and option.kind is Kind.MEGABYTES and (size := size_or_none(value, MB)) is not None:
        return str(size)
    return _STRING_OR_LOAD.sub(lambda found: f"Total{found[1]}" if found[1] else found[0], value)
