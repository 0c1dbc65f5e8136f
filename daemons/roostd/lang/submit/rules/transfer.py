"""File transfer."""

from __future__ import annotations

import os
import re
from collections import Counter

from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, Rule
from roostd.lang.submit.rules import paths
from roostd.lang.submit.rules.executable import is_transferred
from roostd.lang.submit.rules.universe import is_standard

_SHOULD = {word: word for word in ("YES", "NO", "IF_NEEDED")}
_SHOULD_ALIASES = {"true": "YES", "always": "YES", "false": "NO", "never": "NO"}
_WHEN = {word: word for word in ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS")}
_CONDOR_6 = {"ONEXIT": "ON_EXIT", "ON_EXIT": "ON_EXIT", "ALWAYS": "ON_EXIT_OR_EVICT", "NEVER": None}
_TURNED_OFF = "cannot be, since should_transfer_files is NO. Remove one of the two."
_REMAP = r"(?s)((?:\\.|[^\\=;])*)(?:=((?:\\.?|[^\\;])*))?;?"


def mode(job: Job) -> None:
    should = _should_transfer(job)
    when = None
    if word := job.word("when_to_transfer_output"):
        if word.upper() == "NEVER":
            job.warn(
                "when_to_transfer_output", "never", 'is taken as ON_EXIT. Write transfer_output_files = "".'
            )
        if word.upper() in _CONDOR_6:
            when = _CONDOR_6[word.upper()] or "ON_EXIT"
        else:
            when = job.choice("when_to_transfer_output", _WHEN)
    elif should is None and job.word("transfer_files"):
        when = job.choice("transfer_files", _CONDOR_6)
        should = "YES" if when else "NO"

    if is_standard(job):
        if should == "NO":
            command = "should_transfer_files" if job.word("should_transfer_files") else "transfer_files"
            raise job.error(command, "cannot be, since a standard job runs in a sandbox. Remove this line.")
        should = "YES"
    if should == "NO":
        if when:
            raise job.error("when_to_transfer_output", _TURNED_OFF)
        if is_transferred(job):
            raise job.error("transfer_executable", _TURNED_OFF)
        job.ad["ShouldTransferFiles"] = should
        return
    if when == "ON_EXIT_OR_EVICT":
        if should == "IF_NEEDED":
            raise job.error("when_to_transfer_output", "needs a sandbox. Write should_transfer_files = YES.")
        should = "YES"
    job.ad.update(ShouldTransferFiles=should or "IF_NEEDED", WhenToTransferOutput=when or "ON_EXIT")


def saves_on_eviction(job: Job) -> bool:
    word = job.word("when_to_transfer_output") or job.word("transfer_files")
    return word.upper() in ("ON_EXIT_OR_EVICT", "ALWAYS")


def _should_transfer(job: Job) -> str | None:
    word = job.word("should_transfer_files").lower()
    return _SHOULD_ALIASES.get(word) or job.choice("should_transfer_files", _SHOULD) if word else None


def listed(job: Job, command: str) -> list[str]:
    names = [name for name in map(str.strip, job.unquoted(command).replace("\n", ",").split(",")) if name]
    if names and _should_transfer(job) == "NO":
        raise job.error(command, _TURNED_OFF)
    return names


def _inputs(job: Job) -> None:
    command = "transfer_input_files"
    names = listed(job, command)
    if names:
        job.ad["TransferInput"] = ",".join(names)
    arrivals = Counter(name.partition("?")[0].rpartition("/")[2] for name in set(names) if paths.is_url(name))
    if clash := next((name for name, count in arrivals.items() if count > 1), None):
        raise job.error(command, f"has several URLs that would all arrive as {shorten(clash)}.")
    for name in names:
        if paths.is_url(name):
            paths.require_fetchable(job, command, name)
            continue
        if " " in name and _is_list(job, name):
            raise job.error(command, f"needs commas between its files: {shorten(', '.join(name.split()))}")
        paths.require_input(job, command, name)


def _is_list(job: Job, name: str) -> bool:
    whole, first = (paths.within(job.folder, each) for each in (name, name.split()[0]))
    return paths.can_check(job, whole) and not os.path.exists(whole) and os.path.exists(first)


def _outputs(job: Job) -> None:
    command = "transfer_output_files"
    if not job.word(command):
        return
    names = listed(job, command)
    job.ad["TransferOutput"] = ",".join(names)
    remapped = _remaps(job)
    keeps_folders = job.boolean("preserve_relative_paths")
    for name in names:
        if "*" in name:
            job.warn(command, "pattern", "has a pattern, which is not expanded. List the files, or a folder.")
        arrives = name if keeps_folders else name.rpartition("/")[2]
        # A name with no extension may be a folder, which jobs can fill side by side.
        is_file = "." in arrives[1:] and name not in remapped and arrives not in remapped
        if is_file and paths.is_overwritten(job, f"{job.folder}/{arrives}"):
            fix = f'Add transfer_output_remaps = "{shorten(arrives)} = {paths.numbered(arrives)}".'
            job.warn(command, "overwritten", f"brings back one {shorten(arrives)} from several jobs. {fix}")


def _remaps(job: Job) -> dict[str, str]:
    remaps = {}
    for found in re.finditer(_REMAP, job.unquoted("transfer_output_remaps")):
        name, target = (part.strip() for part in found.groups(""))
        if name and target:
            remaps[name] = target
        elif name or target:
            job.warn(
                "transfer_output_remaps",
                "form",
                'has an entry that is not `name = new name`. Write "a = b; c = d".',
            )
    return remaps


def _output_remaps(job: Job) -> None:
    command = "transfer_output_remaps"
    if not job.word(command):
        return
    job.ad["TransferOutputRemaps"] = job.unquoted(command)
    for target in _remaps(job).values():
        path = paths.within(job.folder, target)
        if paths.is_url(target):
            job.warn(command, "url", "has a URL, and Roost uploads to none: it is taken as a path.")
        elif "." in target.rpartition("/")[2][1:] and paths.is_overwritten(job, path):
            fix = f"Write {paths.numbered(target)}."
            job.warn(command, "overwritten", f"gives several jobs the one file {shorten(target)}. {fix}")


RULES: dict[str, Rule] = {
    "transfer_input_files": _inputs,
    "transfer_output_files": _outputs,
    "transfer_output_remaps": _output_remaps,
}
