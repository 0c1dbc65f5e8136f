"""The statements that make a node, or that name another DAG file."""

from __future__ import annotations

import os
from collections.abc import Callable

from roostd.errors import RoostError, SourceError
from roostd.lang import classad
from roostd.lang.dag.graph import Kind, Node, Transfer
from roostd.lang.dag.statements import Statement, Words
from roostd.lang.macros.table import Line, shorten

KINDS = {kind.value: kind for kind in Kind} | {"PROVISIONER": Kind.SERVICE}
ALL_NODES = "ALL_NODES"
_RESERVED = ("PARENT", "CHILD", ALL_NODES)
_OPTIONS = ("DIR", "NOOP", "DONE")
_OF_TRANSFERS = ("CHECKSUM", "RETRIES")


def new_name(statement: Statement, words: Words) -> str:
    name = words.take("the name")
    if name.upper() in _RESERVED:
        raise statement.error(f"{name} is a keyword, and cannot be a name. Choose another.")
    if "+" in name or " " in name or not name.isprintable():
        raise statement.error(f"`{shorten(name, 40)}` cannot be a name. Use no `+` and no blank in it.")
    return name


def node_of(statement: Statement, load: Callable[[str, Line], str]) -> Node:
    """`load` gives the text of a file that a line names."""
    words, kind = Words(statement, quotes=True), KINDS[statement.keyword]
    if kind is Kind.SUBDAG and not words.among(("EXTERNAL",)):
        raise words.error("EXTERNAL is missing")
    name = new_name(statement, words)
    file = "" if statement.body else words.take("the source" if kind is Kind.DATA else "the file")
    node = Node(name, kind, statement.body or file, statement.line)
    known = _OPTIONS + _OF_TRANSFERS if kind is Kind.DATA else _OPTIONS
    option, destination, checksum, retries = words.among(known), "", "", None
    if kind is Kind.DATA and words and not option:
        destination, option = words.take("the destination"), words.among(known)
    while option:
        if option == "DIR":
            node.folder = words.take("the folder")
        elif option == "CHECKSUM":
            checksum = words.take("the checksum")
        elif option == "RETRIES":
            retries = words.number("the number of retries", 0)
        else:
            setattr(node, option.lower(), True)
        option = words.among(known)
    words.finish()
    if kind is Kind.DATA:
        if "/" in name:
            raise statement.error("a DATA node's log is named after it, so its name cannot have a `/`.")
        if not destination:
            if "://" in file:
                raise words.error("the destination is missing")
            path = os.path.join(node.folder, file)
            file, destination = _places_in_stork_file(load(path, statement.line), path)
        node.work = Transfer(file, destination, checksum, retries)
    return node


def splice_of(statement: Statement) -> tuple[str, str, str]:
    """Its name, its file and its folder."""
    words = Words(statement, quotes=True)
    name, file = new_name(statement, words), words.take("the file")
    folder = words.take("the folder") if words.among(("DIR",)) else ""
    words.finish()
    return name, file, folder


def included(statement: Statement) -> str:
    words = Words(statement, quotes=True)
    file = words.take("the file")
    words.finish()
    return file


def _places_in_stork_file(text: str, path: str) -> tuple[str, str]:
    try:
        ad = classad.evaluate(classad.parse(text), {})
    except RoostError:
        ad = None
    if isinstance(ad, dict):
        kind, source, destination = (classad.lookup(ad, name) for name in ("dap_type", "src_url", "dest_url"))
        if isinstance(source, str) and isinstance(destination, str) and str(kind).lower() == "transfer":
            return source, destination
    raise SourceError(
        'this is not a transfer in Stork\'s form, [ dap_type = "transfer"; src_url = "…"; dest_url = "…"; ]. '
        "To move this file itself, give the DATA line a destination.",
        path,
    )
