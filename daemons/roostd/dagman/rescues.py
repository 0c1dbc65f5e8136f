"""The rescue files beside a DAG file: FILE.rescue001, FILE.rescue002 and so on. The highest counts."""

from __future__ import annotations

import os
import re
from pathlib import Path

from roostd.lang.dag import Workflow
from roostd.lang.dag.rescue import read_rescue, rescue_text
from roostd.lang.macros.table import Notice
from roostd.lang.text import read_text
from roostd.shell.files import replace_file

MOST = 100  # as in DAGMan, the last is then written over


def rescue_files(file: str) -> list[str]:
    """Oldest first."""
    folder, name = os.path.split(file)
    numbered = re.compile(rf"{re.escape(name)}\.rescue[0-9]{{3}}")
    return sorted(
        os.path.join(folder, each) for each in os.listdir(folder or ".") if numbered.fullmatch(each)
    )


def mark_done(workflow: Workflow, file: str) -> list[Notice]:
    """Marks the nodes that the latest rescue file lists."""
    for path in rescue_files(file)[-1:]:
        done, notices = read_rescue(read_text(path), path, workflow)
        for node in done:
            workflow.nodes[node].done = True
        return notices
    return []


def next_rescue(file: str, earlier: list[str]) -> str:
    latest = max((int(path[-3:]) for path in earlier), default=0)
    return f"{file}.rescue{latest + (latest < MOST):03}"


def write_rescue(file: str, total: int, done: list[str], failed: list[str]) -> str:
    path = next_rescue(file, rescue_files(file))
    replace_file(Path(path), rescue_text(file, total, done, failed))
    return path


def retire_rescues(file: str) -> None:
    """Oldest first, so that a crash halfway leaves the one that counted."""
    for path in rescue_files(file):
        os.replace(path, f"{path}.old")
