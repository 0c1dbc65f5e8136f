"""A node's submit description, with its VARS and DAGMan's macros."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from roostd.errors import SourceError
from roostd.lang import pbs
from roostd.lang.dag.graph import Inline, Node, Transfer, Variable
from roostd.lang.macros.lines import Statements
from roostd.lang.macros.syntax import escape
from roostd.lang.macros.table import Line, shorten
from roostd.lang.submit import Description
from roostd.lang.submit.reader import SubmitReader
from roostd.lang.submit.writing import quoted_arguments
from roostd.lang.text import read_text

# The macros that a node's description has, as they are for its first run in a workflow that is going well.
USUAL_MACROS = {
    "RETRY": "0",
    "DAG_STATUS": "0",
    "FAILED_COUNT": "0",
    "DAGManJobId": "1",
    "DAG_PARENT_NAMES": "",
}


def describe(
    node: Node,
    work: str | Inline,
    folder: str,
    macros: Mapping[str, str],
    environ: Mapping[str, str],
    *,
    run_programs: bool = True,
) -> Description:
    """`work` is the node's own, or what stands in for it. `folder` is the workflow's."""
    cwd = os.path.normpath(os.path.join(folder, node.folder))
    if isinstance(work, Inline):
        has_queue = any(line.split()[:1] == ["queue"] for line in work.text.lower().split("\n"))
        inline = work if has_queue else work._replace(text=f"{work.text}queue\n")
    else:
        inline = Inline(_text(node, work, cwd), os.path.join(node.folder, work), 0)
    variables = node.variables.values()
    reader = _NodeReader(inline, [each for each in variables if each.appended], cwd, environ, run_programs)
    names = dict.fromkeys(("JOB", "NODE_NAME", "DAG_NODE_NAME"), node.name)
    for name, value in {**names, **macros}.items():
        reader.define(name, node.line._replace(text=escape(value)))
    reader.used.update(map(str.lower, (*names, *macros, *node.variables)))
    for variable in variables:
        if not variable.appended:
            reader.define(variable.name, variable.value)
    reader.read_all(inline.text, ())
    return Description(inline.text, Path(cwd), reader)


def _text(node: Node, file: str, cwd: str) -> str:
    shown = shorten(os.path.join(node.folder, file))
    try:
        text = read_text(os.path.join(cwd, file))
    except SourceError as error:
        raise node.line.error(f"{shown}: {error.message}") from None
    if pbs.is_script(text, file):
        raise node.line.error(
            f"{shown} is a PBS script, and a node needs a submit file. "
            f"Write one with `executable = {shorten(file)}`, and with what its #PBS lines ask for."
        )
    return text


def transfer_arguments(transfer: Transfer, mover: Sequence[str]) -> str:
    """A value of `arguments` that begins with the words `mover`. Macros in the two places stay macros."""
    checksum = ["--checksum", transfer.checksum] if transfer.checksum else []
    retries = [] if transfer.retries is None else ["--retries", str(transfer.retries)]
    return quoted_arguments(
        [*map(escape, mover), *checksum, *retries, "--", transfer.source, transfer.destination]
    )


def transfer_description(program: str, arguments: str) -> str:
    """Of the job of a DATA node. It has its owner's environment, for their SSH agent and their proxy."""
    return (
        f"universe = local\nexecutable = {program}\ntransfer_executable = false\narguments = {arguments}\n"
        "getenv = PATH, HOME, USER, LANG, SSH_AUTH_SOCK, ROOST_SSH_CONFIG, SSL_CERT_*, *_proxy, *_PROXY\n"
        "error = $(JOB).transfer.err\nqueue\n"
    )


class _NodeReader(SubmitReader):
    def __init__(
        self,
        inline: Inline,
        appended: Sequence[Variable],
        folder: str,
        environ: Mapping[str, str],
        run_programs: bool,
    ) -> None:
        super().__init__(inline.source, folder, environ, run_programs=run_programs)
        self._inline, self._appended = inline, appended

    def statements(self, text: str, source: str) -> Statements:
        return Statements(text, source, self._inline.lines_before if source == self.source else 0)

    def statement(self, line: Line, following: Statements) -> bool:
        if self._appended and line.text.lower().split()[:1] == ["queue"]:
            appended, self._appended = self._appended, ()
            for variable in appended:
                self.define(variable.name, variable.value)
        return super().statement(line, following)
