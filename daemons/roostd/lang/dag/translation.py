"""Copies of the DAG files that DAGMan could not read as they are, and of those that lead to them.

It has no DATA nodes any more, so those become jobs. Its older versions have no NODE, and none has UTF-16.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator

from roostd.errors import SourceError
from roostd.lang.dag import declarations
from roostd.lang.dag.descriptions import transfer_arguments, transfer_description
from roostd.lang.dag.graph import Node, Transfer
from roostd.lang.dag.reader import MAX_NESTING, Loader
from roostd.lang.dag.statements import Statement, statements
from roostd.lang.text import tidy

SUFFIX = ".roost"
MOVER, MOVERS_DESCRIPTION = "roost-mover.py", "roost-mover.sub"


def translate(file: str, load: Loader, mover: str, oddly_saved: Container[str] = ()) -> dict[str, str]:
    """The files to write, by their paths from the workflow's folder. `mover` is the text of that program."""
    translator = _Translator(load, mover, oddly_saved)
    translator.translate("", file)
    return translator.files


class _Translator:
    def __init__(self, load: Loader, mover: str, oddly_saved: Container[str]) -> None:
        self.files: dict[str, str] = {}
        self._load, self._mover, self._oddly_saved = load, mover, oddly_saved
        self._seen: set[str] = set()
        self._depth = 0

    def translate(self, folder: str, file: str) -> bool:
        """Whether the file needed a copy."""
        path = os.path.normpath(os.path.join(folder, file))
        if path not in self._seen and self._depth <= 2 * MAX_NESTING:
            self._seen.add(path)
            self._depth += 1
            written = list(statements(tidy(self._load(path), path), path))
            changed = [self._changed(folder, statement) for statement in written]
            self._depth -= 1
            if any(changed) or path in self._oddly_saved:
                lines = (new or "\n".join(_as_it_was(old)) for old, new in zip(written, changed, strict=True))
                self.files[path + SUFFIX] = "".join(f"{line}\n" for line in lines)
        return path + SUFFIX in self.files

    def _changed(self, folder: str, statement: Statement) -> str:
        if statement.keyword == "INCLUDE":
            file = declarations.included(statement)
            return f"INCLUDE {file}{SUFFIX}" * self.translate(folder, file)
        if statement.keyword == "SPLICE":
            name, file, inner = declarations.splice_of(statement)
            is_copied = self.translate(os.path.join(folder, inner), file)
            return f"SPLICE {name} {file}{SUFFIX}{f' DIR {inner}' * bool(inner)}" * is_copied
        if statement.line.text[:4].upper() == "NODE" and statement.keyword == "JOB":
            line = statement.line._replace(text=f"JOB{statement.line.text[4:]}")
            return "\n".join(_as_it_was(statement._replace(line=line)))
        if statement.keyword not in ("DATA", "SUBDAG"):
            return ""
        node = declarations.node_of(statement, lambda path, _: self._load(os.path.join(folder, path)))
        inner = os.path.join(folder, node.folder)
        if isinstance(node.work, Transfer):
            return self._as_job(node, node.work, inner)
        try:
            is_copied = self.translate(inner, str(node.work))
        except SourceError:  # an earlier step makes it, or mends it
            return ""
        return f"SUBDAG EXTERNAL {node.name} {node.work}{SUFFIX}{_options(node)}" * is_copied

    def _as_job(self, node: Node, transfer: Transfer, folder: str) -> str:
        self.files[os.path.normpath(os.path.join(folder, MOVER))] = self._mover
        description = transfer_description("/usr/bin/env", "$(roost_transfer)")
        self.files[os.path.normpath(os.path.join(folder, MOVERS_DESCRIPTION))] = description
        arguments = re.sub(r'["\\]', r"\\\g<0>", transfer_arguments(transfer, ["python3", "-I", MOVER]))
        job = f"JOB {node.name} {MOVERS_DESCRIPTION}{_options(node)}"
        return f'{job}\nVARS {node.name} roost_transfer="{arguments}"'


def _options(node: Node) -> str:
    return f" DIR {node.folder}" * bool(node.folder) + " NOOP" * node.noop + " DONE" * node.done


def _as_it_was(statement: Statement) -> Iterator[str]:
    if statement.body is None:
        yield statement.line.text
    else:
        keyword, name, *options = statement.line.text.split()
        yield from (f"{keyword} {name} {{", " ".join([f"{statement.body.text}}}", *options]))
