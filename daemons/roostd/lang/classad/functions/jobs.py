"""Arguments, environments and users."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from roostd.errors import RoostError
from roostd.lang import arguments
from roostd.lang.classad.functions.conversions import all_strings, undefined_first
from roostd.lang.classad.functions.table import builtin
from roostd.lang.classad.runtime import Datum, Run
from roostd.lang.classad.values import ERROR

_STEPS_TO_LOOK_UP_A_USER = 20_000  # it may go over the network


def _split(run: Run, split: Callable[[str], Any], text: Datum) -> Datum:
    if type(text) is not str:
        return ERROR
    run.spend(2 * len(text))
    try:
        return split(text)
    except RoostError:
        return ERROR


@builtin("argsToList")
def _args_to_list(run: Run, text: Datum, syntax: Datum = 2) -> Datum:
    if syntax not in (1, 2):
        return ERROR
    return _split(run, arguments.split_arguments if syntax == 2 else str.split, text)


@builtin("listToArgs")
def _list_to_args(items: Datum, syntax: Datum = 2) -> Datum:
    if not isinstance(items, list) or not all_strings(*items):
        return ERROR
    if syntax == 1 and " ".join(items).split() == items:
        return " ".join(items)
    return arguments.join_arguments(items) if syntax == 2 else ERROR


@builtin("envV1ToV2")
def _env_v1_to_v2(run: Run, text: Datum) -> Datum:
    if type(text) is not str:
        return undefined_first(text)
    run.spend(len(text))
    entries = [entry.lstrip().partition("=") for entry in text.split(";") if entry.strip()]
    if not all(name and equals for name, equals, _ in entries):
        return ERROR
    return arguments.join_environment({name: value for name, _, value in entries})


@builtin("mergeEnvironment")
def _merge_environment(run: Run, *environments: Datum) -> Datum:
    parts = [_split(run, arguments.split_environment, text) for text in environments if text is not None]
    if ERROR in parts:
        return ERROR
    return arguments.join_environment({name: value for part in parts for name, value in part.items()})


@builtin("userHome")
def _user_home(run: Run, user: Datum, default: Datum = None) -> Datum:
    if type(user) is not str or not user.isprintable() or "/" in user or not user:
        return default
    run.spend(_STEPS_TO_LOOK_UP_A_USER)
    home = os.path.expanduser(f"~{user}")
    return default if home.startswith("~") else home


@builtin("userMap")
def _user_map(map_name: Datum, user: Datum, preferred: Datum = None, default: Datum = None) -> Datum:
    """A Roost pool has no map files, so no user is in one."""
    return default if all_strings(map_name, user) else ERROR
