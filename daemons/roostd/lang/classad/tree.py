"""The syntax tree. Runs of operators are flat, so a long expression is not a deep one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from roostd.lang.classad.values import Value


class Literal(NamedTuple):
    value: Value


class Name(NamedTuple):
    name: str
    absolute: bool = False  # written `.name`


class Select(NamedTuple):
    base: Node
    name: str


class Subscript(NamedTuple):
    base: Node
    key: Node


class Unary(NamedTuple):
    operator: str
    operand: Node


class Chain(NamedTuple):
    """Operands with operators of one precedence between them, applied from the left."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


class Fallback(NamedTuple):
    """`value ?: default`"""

    value: Node
    default: Node


class Choice(NamedTuple):
    """`a ? b : c ? d : otherwise`"""

    branches: tuple[tuple[Node, Node], ...]
    otherwise: Node


class Call(NamedTuple):
    function: str
    arguments: tuple[Node, ...]


class Items(NamedTuple):
    items: tuple[Node, ...]


class Record(NamedTuple):
    fields: tuple[tuple[str, Node], ...]


class Parentheses(NamedTuple):
    inner: Node


Node: TypeAlias = (
    Literal
    | Name
    | Select
    | Subscript
    | Unary
    | Chain
    | Fallback
    | Choice
    | Call
    | Items
    | Record
    | Parentheses
)

OWN_SCOPES = frozenset({"my", "self"})
OTHER_SCOPES = frozenset({"target", "other"})
SCOPES = OWN_SCOPES | OTHER_SCOPES | {"parent", "root", "toplevel"}


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Literal() | Name():
            return ()
        case Select(only, _) | Unary(_, only) | Parentheses(only):
            return (only,)
        case Chain(_, several) | Call(_, several) | Items(several):
            return several
        case Subscript(first, second) | Fallback(first, second):
            return (first, second)
        case Choice(branches, otherwise):
            return (*(part for branch in branches for part in branch), otherwise)
        case Record(fields):
            return tuple(value for _, value in fields)


def levels(root: Node) -> Iterator[list[Node]]:
    """The root, then its children, then theirs."""
    level = [root]
    while level:
        yield level
        level = [child for node in level for child in children(node)]


def bare(node: Node) -> Node:
    while isinstance(node, Parentheses):
        node = node.inner
    return node


def scope_of(node: Node) -> str:
    """The lower-case name of the scope that the node names, such as "target"; else ""."""
    if isinstance(node, Name) and not node.absolute and node.name.lower() in SCOPES:
        return node.name.lower()
    return ""


def own_name(node: Node) -> str:
    """The attribute, if the node is `name` or `MY.name`; else ""."""
    if isinstance(node, Name) or (isinstance(node, Select) and scope_of(node.base) in OWN_SCOPES):
        return node.name
    return ""


def target_name(node: Node) -> str:
    """The attribute, if the node is `TARGET.name`; else ""."""
    return node.name if isinstance(node, Select) and scope_of(node.base) in OTHER_SCOPES else ""
