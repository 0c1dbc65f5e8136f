"""DAG files for tests."""

import textwrap
from collections import Counter
from itertools import pairwise

from roost.pools.base import Chunk, Page
from roostd.dagman import journal
from roostd.errors import SourceError
from roostd.lang import dag
from roostd.query import Table
from tests.support.still_pool import NOW, StillPool

# Notes each run of a node or a script in `trace`, and exits with its first argument.
NOTE = '#!/bin/sh\necho "$*" >> "${0%/*}/trace"\nexit $1\n'
NODE = "executable = note.sh\narguments = $(code:0) $(JOB)\nerror = $(JOB).err\nqueue\n"


def workflow_of(text, **others):
    """`others` are the files that it names."""
    files = {"main.dag": text, **others}

    def load(path):
        if path not in files:
            raise SourceError("no such file.", path)
        return textwrap.dedent(files[path]).removeprefix("\n")

    return dag.read("main.dag", load)


def jobs(names, file="node.sub"):
    return "".join(f"JOB {name} {file}\n" for name in (names.split() if isinstance(names, str) else names))


def chain(names):
    names = list(names)
    return jobs(names) + "".join(f"PARENT {a} CHILD {b}\n" for a, b in pairwise(names))


def edges(workflow):
    nodes = workflow.nodes
    return {
        f"{node.name}>{nodes[child].name}" for at, node in enumerate(nodes) for child in workflow.children(at)
    }


class StillWorkflow(StillPool):
    """A pool with one running workflow, whose nodes are as `progress` says."""

    runs_dagman = False

    def __init__(self, text, progress, stderr=b""):
        counts = Counter(each.state for each in progress.values())
        self._run = {
            "ClusterId": 20,
            "ProcId": 0,
            "GlobalJobId": "ash#20.0#0",
            "Owner": "mia",
            "QDate": NOW - 4000,
            "JobUniverse": 7,
            "JobStatus": 2,
            "Iwd": "/home/mia/genes",
            "DAG_File": "genes.dag",
            "DAG_NodesTotal": text.count("JOB ") + text.count("FINAL "),
            **{f"DAG_Nodes{state.value}": count for state, count in counts.items()},
        }
        lines = (journal.opening("ash#20.0#0", 20, []), *(journal.entry(*each) for each in progress.items()))
        self._files = {"genes.dag": text.encode(), "genes.dag.roost.journal": "".join(lines).encode()}
        self._stderr = stderr

    async def query(self, table, query):
        if table is Table.JOBS and (query.names == ("20",) or "DAG_File" in query.constraint):
            return Page([self._run], 1)
        return await super().query(table, query)

    async def workflow_file(self, job, path, offset=0, limit=1 << 20):
        return Chunk(self._files[path][offset : offset + limit], offset, len(self._files[path]))

    async def output(self, job, stream, offset=0, limit=1 << 20):
        return Chunk(self._stderr, 0, len(self._stderr))
