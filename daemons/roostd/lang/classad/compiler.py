"""A syntax tree to a closure."""

from __future__ import annotations

from roostd.lang.classad import access, combinators, tree
from roostd.lang.classad.inputs import ANY_NAME, CLOCK
from roostd.lang.classad.limits import CHARACTERS_PER_STEP
from roostd.lang.classad.operators import BINARY, ORDERINGS, UNARY
from roostd.lang.classad.parser import constant, parse_tree
from roostd.lang.classad.runtime import Code, Datum, Program, Run, Scope, as_scope, paid_for, read_clock
from roostd.lang.classad.tree import Node
from roostd.lang.classad.unparser import unparse_tree
from roostd.lang.classad.values import ERROR, Ad, Expr, ExprError, Value

_FRAMES_TO_FOLLOW = 5  # between a name's code and the code of the attribute that it finds
_READ_ANY_NAME = frozenset({"eval", "unresolved"})
_READ_THE_CLOCK = frozenset({"time", "currenttime", "daytime", "timezoneoffset", "random"})
_DEFAULT_TO_NOW = frozenset({"abstime", "formattime"})


def compile_text(text: str) -> Program:
    """Text that does not parse is a program whose value is ERROR."""
    root: Node
    try:
        root = parse_tree(text)
    except ExprError as error:
        if isinstance(error.__context__, RecursionError):  # no fault of the text, so not one to remember
            raise error.__context__ from None
        root = tree.Literal(ERROR)
    levels = list(tree.levels(root))
    nodes = [node for level in levels for node in level]
    size = len(nodes) + len(text) // CHARACTERS_PER_STEP
    return Program(root, compile_node(root), size, len(levels) + _FRAMES_TO_FOLLOW, names_read(nodes))


def names_read(nodes: list[Node]) -> frozenset[str]:
    names = set()
    qualifiers = {id(node.base) for node in nodes if isinstance(node, tree.Select)}
    for node in nodes:
        if isinstance(node, (tree.Name, tree.Select)):
            if node.name.lower() not in tree.SCOPES:
                names.add(node.name.lower())
            elif id(node) not in qualifiers:  # a whole ad is used as a value
                names.add(ANY_NAME)
        elif isinstance(node, tree.Call):
            function = node.function.lower()
            if function in _READ_ANY_NAME:
                names.add(ANY_NAME)
            elif function in _READ_THE_CLOCK or (function in _DEFAULT_TO_NOW and not node.arguments):
                names.add(CLOCK)
    return frozenset(names)


def compile_node(node: Node) -> Code:
    match node := _folded(node):
        case tree.Literal(value):
            return lambda my, target, run: value
        case tree.Name():
            return _name(node)
        case tree.Select(base, name):
            return _select(base, name)
        case tree.Subscript(base, key):
            whole, part = compile_node(base), compile_node(key)
            return lambda my, target, run: access.subscript(
                whole(my, target, run), part(my, target, run), run
            )
        case tree.Unary(symbol, operand):
            apply, inner = UNARY[symbol], compile_node(operand)
            return lambda my, target, run: apply(inner(my, target, run))
        case tree.Chain():
            return _chain(node)
        case tree.Fallback(first, default):
            return combinators.fallback(compile_node(first), compile_node(default))
        case tree.Choice(branches, otherwise):
            compiled = [(compile_node(test), compile_node(then)) for test, then in branches]
            return combinators.choice(compiled, compile_node(otherwise))
        case tree.Call(function, ()) if function.lower() == "time":
            return read_clock  # the usual policies call nothing else, so a desktop need not load the rest
        case tree.Call():
            from roostd.lang.classad.functions import compile_call

            return compile_call(node, list(map(compile_node, node.arguments)))
        case tree.Items(items):
            return _list(items)
        case tree.Record(fields):
            ad = {name: _field(value) for name, value in fields}
            return lambda my, target, run: Scope(ad, my, target)
        case tree.Parentheses(content):
            return compile_node(content)


def _folded(node: Node) -> Node:
    """Work out `15 * 60` once."""
    if isinstance(node, tree.Chain) and node.operators[0] in BINARY:
        values = [part.value for part in map(tree.bare, node.operands) if isinstance(part, tree.Literal)]
        if len(values) == len(node.operands):
            result = values[0]
            for symbol, value in zip(node.operators, values[1:], strict=True):
                result = BINARY[symbol](result, value)
            return tree.Literal(result)
    return node


def _name(node: tree.Name) -> Code:
    if node.absolute:
        return _select(tree.Name("root"), node.name)
    if tree.scope_of(node):
        return lambda my, target, run: access.select(as_scope(my, target), node.name, run)
    return access.unscoped(node.name)


def _select(base: Node, name: str) -> Code:
    if name.lower() not in tree.SCOPES:
        if tree.scope_of(base) in tree.OWN_SCOPES:
            return access.in_my(name)
        if tree.scope_of(base) in tree.OTHER_SCOPES:
            return access.in_target(name)
    whole = compile_node(base)
    return lambda my, target, run: access.select(whole(my, target, run), name, run)


def _chain(node: tree.Chain) -> Code:
    symbol = node.operators[0]
    if symbol == "||" and (shortcut := _one_of(node.operands)):
        return shortcut
    operands = list(map(compile_node, node.operands))
    if symbol in ("&&", "||"):
        return combinators.logical(operands, decisive=symbol == "||")
    if len(operands) == 2:
        right = _folded(tree.bare(node.operands[1]))
        if isinstance(right, tree.Literal) and (
            code := combinators.with_constant(symbol, operands[0], right.value)
        ):
            return code
        if symbol in ORDERINGS:
            return combinators.comparison(symbol, *operands)
    return combinators.chain(node.operators, operands)


def _one_of(alternatives: tuple[Node, ...]) -> Code | None:
    """Lists of machines are written `Machine == "a" || Machine == "b" || …`, and can be long."""
    subjects, texts = set(), []
    for alternative in alternatives:
        match tree.bare(alternative):
            case tree.Chain(
                ("==",), (tree.Name() | tree.Select(tree.Name()) as subject, tree.Literal(str(text)))
            ):
                subjects.add(subject)
                texts.append(text)
            case _:
                return None
    return combinators.one_of(compile_node(subjects.pop()), texts) if len(subjects) == 1 else None


def _list(nodes: tuple[Node, ...]) -> Code:
    literals = [node.value for node in nodes if isinstance(node, tree.Literal)]
    if len(literals) == len(nodes):
        return lambda my, target, run: literals
    items = list(map(compile_node, nodes))

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        return paid_for([item(my, target, run) for item in items], run)

    return code


def _field(node: Node) -> Value:
    if isinstance(node, tree.Record):
        return {name: _field(value) for name, value in node.fields}
    try:
        return constant(node)
    except LookupError:
        return Expr(unparse_tree(node))
