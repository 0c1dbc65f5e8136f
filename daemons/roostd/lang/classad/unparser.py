"""A syntax tree back to text."""

from __future__ import annotations

from collections.abc import Callable

from roostd.lang.classad import tree
from roostd.lang.classad.tree import Node
from roostd.lang.classad.values import Value, quote_name, unparse


def unparse_tree(
    root: Node, literal: Callable[[Value], str] = unparse, symbol: Callable[[str], str] = str
) -> str:
    def text(node: Node) -> str:
        match node:
            case tree.Literal(value):
                return literal(value)
            case tree.Name(name, absolute):
                return "." * absolute + quote_name(name)
            case tree.Select(tree.Literal() as base, name):  # `1.a` would read as a real
                return f"{text(base)} .{quote_name(name)}"
            case tree.Select(base, name):
                return f"{text(base)}.{quote_name(name)}"
            case tree.Subscript(base, key):
                return f"{text(base)}[{text(key)}]"
            case tree.Unary(operator, operand):
                return operator + text(operand)
            case tree.Chain(operators, operands):
                first, *rest = map(text, operands)
                joints = map(symbol, operators)
                return first + "".join(f" {joint} {part}" for joint, part in zip(joints, rest, strict=True))
            case tree.Fallback(first_choice, default):
                return f"{text(first_choice)} ?: {text(default)}"
            case tree.Choice(branches, otherwise):
                return "".join([f"{text(test)} ? {text(then)} : " for test, then in branches]) + text(
                    otherwise
                )
            case tree.Call(function, arguments):
                return f"{quote_name(function)}({','.join(map(text, arguments))})"
            case tree.Items(items):
                return "{ " + ",".join(map(text, items)) + " }"
            case tree.Record(fields):
                return (
                    "[ " + "; ".join([f"{quote_name(name)} = {text(item)}" for name, item in fields]) + " ]"
                )
            case tree.Parentheses(inner):
                return f"({text(inner)})"

    return text(root)
