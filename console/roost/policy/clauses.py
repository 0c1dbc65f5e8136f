"""A rule taken apart: each clause with its present value, and those that decide it in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from roost.display import duration, safe
from roost.policy.situation import Situation
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Expr, Value, is_true, lookup, unparse
from roostd.lang.classad.names import WELL_KNOWN, spelling
from roostd.lang.classad.runtime import PROGRAMS
from roostd.lang.classad.tree import Chain, Name, Node, Unary, bare, levels, scope_of, target_name
from roostd.lang.classad.unparser import unparse_tree

_DAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_GROUPS = {
    ("&&", False): "all of",
    ("||", False): "any of",
    ("&&", True): "not all of",
    ("||", True): "none of",
}
# How a quantity stands to its limit when the comparison is true, and when it is false.
_RELATIONS = {
    ">": ("over", "not over"),
    ">=": ("not under", "under"),
    "<": ("under", "not under"),
    "<=": ("not over", "over"),
}
_TIMES = {
    "keyboardidle": "the last key was {} ago",
    "consoleidle": "the last key at its console was {} ago",
    "time() - enteredcurrentactivity": "it has been at that for {}",
    "time() - enteredcurrentstate": "it has been in this state for {}",
    "time() - jobstart": "the job has run for {}",
    "time() - lastperiodiccheckpoint": "the last checkpoint was {} ago",
}
_LOADS = {
    "loadavg - condorloadavg": "the owner's load is {}",
    "totalloadavg - totalcondorloadavg": "the owner's load is {}",
    "loadavg": "the load is {}",
}


class Clause(NamedTuple):
    depth: int
    text: str  # or for several that follow one deeper, such words as "any of"
    value: Value
    reading: str = ""  # of what it depends on


def clauses(rule: Value, now: Situation) -> list[Clause]:
    """The first is the whole rule."""

    def walk(node: Node, depth: int) -> Iterator[Clause]:
        value = _value(node, now)
        if group := _group(node):
            chain, negated = group
            yield Clause(depth, _GROUPS[chain.operators[0], negated], value)
            for operand in chain.operands:
                yield from walk(operand, depth + 1)
        else:
            yield Clause(depth, safe(unparse_tree(bare(node))), value, _reading(bare(node), now))

    return list(walk(_tree(rule), 0))


def reasons(rule: Value, now: Situation) -> list[str]:
    """What makes the rule true, or keeps it from being so. A constant has none."""

    def deciding(node: Node) -> Iterator[Node]:
        if group := _group(node):
            verdict = is_true(_value(group[0], now))
            for operand in group[0].operands:
                if is_true(_value(operand, now)) == verdict:
                    yield from deciding(operand)
        else:
            yield bare(node)

    phrases = (_in_words(node, now) for node in deciding(_tree(rule))) if isinstance(rule, Expr) else ()
    return list(dict.fromkeys(filter(None, phrases)))


def slips(rule: Value, now: Situation) -> list[str]:
    """A sentence for each name that the machine lacks, and that looks like a misspelling."""
    found = []
    for name in _names(_tree(rule)):
        known = spelling(name) in WELL_KNOWN or now.value(Expr(name)) is not None
        if not known and (close := get_close_matches(name, sorted({*WELL_KNOWN, *now.slot}), 1, 0.8)):
            found.append(f"No machine has {name}. Did you mean {close[0]}?")
    return found


def value_text(value: Value) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else safe(unparse(value))


def brief(seconds: float) -> str:
    """`15m` for `15m 00s`."""
    first, _, rest = duration(seconds).partition(" ")
    return first if rest[:2] in ("", "00") else f"{first} {rest}"


def about(seconds: float) -> str:
    """From a minute on, to the minute."""
    return brief(seconds if seconds < 60 else round(seconds / 60) * 60)


def joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))


def _tree(rule: Value) -> Node:
    return PROGRAMS[unparse(rule)].tree


def _value(node: Node, now: Situation) -> Value:
    return now.value(Expr(unparse_tree(node)))


def _group(node: Node) -> tuple[Chain, bool] | None:
    """A run of `&&` or of `||`, and whether it is negated."""
    node, negated = bare(node), False
    while isinstance(node, Unary) and node.operator == "!":
        node, negated = bare(node.operand), not negated
    return (node, negated) if isinstance(node, Chain) and node.operators[0] in ("&&", "||") else None


def _names(root: Node) -> list[str]:
    nodes = [node for level in levels(root) for node in level]
    own = [node.name for node in nodes if isinstance(node, Name) and not scope_of(node)]
    return list(dict.fromkeys([*own, *(f"TARGET.{name}" for name in map(target_name, nodes) if name)]))


def _sides(node: Node) -> tuple[Node, str, Node] | None:
    if isinstance(node, Chain) and len(node.operators) == 1:
        (operator,), (left, right) = node.operators, node.operands
        if operator in (*_RELATIONS, "==", "!=", "=?=", "=!="):
            return bare(left), operator, bare(right)
    return None


def _reading(node: Node, now: Situation) -> str:
    if (sides := _sides(node)) and _names(sides[0]):
        left, _, right = sides
        limit = f", against {value_text(_value(right, now))}" if _names(right) else ""
        return f"is {value_text(_value(left, now))}{limit}"
    return ", ".join(f"{safe(name)} is {value_text(now.value(Expr(name)))}" for name in _names(node))


def _in_words(node: Node, now: Situation) -> str:
    value, names = _value(node, now), {name.lower() for name in _names(node)}
    if names and names <= {"clockday", "clockmin"} and "ClockMin" in now.slot:
        hour, minute = divmod(integer_of(now.slot, "ClockMin"), 60)
        return f"it is {_DAYS[integer_of(now.slot, 'ClockDay') % 7]} {hour}:{minute:02} there"
    if names & {"keyboardsource", "keyboardidle", "consoleidle"} and lookup(now.slot, "KeyboardSource") == "":
        return "it cannot sense its keyboard"
    if names == {"keyboardsource"}:
        return ""
    if names == {"activity"}:
        return f"it is {safe(text_of(now.slot, 'Activity')).lower()}"
    if (sides := _sides(node)) and sides[1] in _RELATIONS:
        left, operator, right = sides
        quantity = unparse_tree(left).lower().replace("currenttime", "time()")
        amount, limit = _value(left, now), _value(right, now)
        if (
            isinstance(amount, (int, float))
            and isinstance(limit, (int, float))
            and abs(amount + limit) < 1e15
        ):
            relation = _RELATIONS[operator][not value]
            if quantity in _TIMES:
                return f"{_TIMES[quantity].format(brief(amount))} ({relation} {brief(limit)})"
            if quantity in _LOADS:
                return f"{_LOADS[quantity].format(value_text(amount))} ({relation} {value_text(limit)})"
    readings = ", ".join(f"{safe(name)} is {value_text(now.value(Expr(name)))}" for name in _names(node))
    return f"{safe(unparse_tree(node))} is {value_text(value)}" + f" ({readings})" * bool(readings)
