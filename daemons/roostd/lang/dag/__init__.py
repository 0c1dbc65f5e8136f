"""DAGMan's files: text in, a workflow out."""

from roostd.lang.dag.graph import Inline, Kind, Link, Node, Script, Transfer, Workflow
from roostd.lang.dag.reader import Loader, files_in, read

__all__ = ["Inline", "Kind", "Link", "Loader", "Node", "Script", "Transfer", "Workflow", "files_in", "read"]
