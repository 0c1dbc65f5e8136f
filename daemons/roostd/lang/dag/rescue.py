"""Rescue files, in DAGMan's form: the nodes that a later run of the same file need not run again."""

from __future__ import annotations

import re
from collections.abc import Sequence

from roostd.errors import SourceError
from roostd.lang.dag.graph import Workflow
from roostd.lang.dag.statements import Words, statements
from roostd.lang.macros.table import Notice, shorten

VERSION = "2.0.1"


def rescue_text(file: str, total: int, done: Sequence[str], failed: Sequence[str]) -> str:
    comments = (
        f"Written by Roost after a run of {shorten(file, 200)}. The next run leaves out the nodes below.",
        f"Rescue DAG version: {VERSION} (partial)",
        "",
        f"Total number of Nodes: {total}",
        f"Nodes premarked DONE: {len(done)}",
        f"Nodes that failed: {len(failed)}",
        f"  {''.join(f'{name},' for name in failed)}<ENDLIST>",
    )
    lines = (*(f"# {comment}".rstrip() for comment in comments), "", *(f"DONE {name}" for name in done))
    return "".join(f"{line}\n" for line in lines)


def read_rescue(text: str, source: str, workflow: Workflow) -> tuple[list[int], list[Notice]]:
    """The nodes that are done. DAGMan also writes RETRY lines, but gives each run all of its retries."""
    found = re.search(r"(?m)^# Rescue DAG version: (([0-9]{1,9})[0-9.]{0,20})", text)
    if found and int(found[2]) > int(VERSION.partition(".")[0]):
        raise SourceError(
            f"this is in format {found[1]}, and this Roost reads {VERSION}. Upgrade Roost.", source
        )
    done, notices = [], list[Notice]()
    for statement in statements(text, source):
        if statement.keyword == "RETRY":
            continue
        if statement.keyword != "DONE":
            raise statement.error("a rescue file has only DONE and RETRY lines. Delete it, or use --force.")
        words = Words(statement)
        name = words.take("the node's name")
        words.finish()
        if name not in workflow.places:
            notices[:] = notices or [statement.line.notice(f"there is no node {shorten(name)} any more.")]
        elif workflow.places[name] != workflow.final:
            done.append(workflow.places[name])
    return done, notices
