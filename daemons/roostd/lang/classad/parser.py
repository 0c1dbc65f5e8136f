"""Tokens to a syntax tree."""

from __future__ import annotations

from roostd.lang.classad import tree
from roostd.lang.classad.limits import MAX_NESTING
from roostd.lang.classad.tokenizer import Token, syntax_error, tokenize
from roostd.lang.classad.tree import Node
from roostd.lang.classad.values import ExprError, Value

_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_PRECEDENCE = {operator: rank for rank, row in enumerate(_LOOSEST_FIRST) for operator in row.split()}
_PREFIXES = frozenset("-+!~")
_WORD_HINTS = {"and": "Write && for `and`.", "or": "Write || for `or`.", "in": "Write member(x, {1, 2})."}
_SIZE_UNITS = frozenset(prefix + suffix for prefix in "kmgt" for suffix in ("", "b", "ib"))
_TOO_DEEP = f"The expression is nested over {MAX_NESTING} deep. Move parts of it to attributes of their own."
_MAX_HEIGHT = 2 * MAX_NESTING + 10  # a pair of brackets and the operators in it are a level each


def parse_tree(text: str) -> Node:
    if not text.strip():
        raise ExprError("The expression is empty.")
    try:
        root = _Parser(text).whole()
    except RecursionError:  # the caller had used most of the stack
        raise ExprError(_TOO_DEEP) from None
    if sum(1 for _ in tree.levels(root)) > _MAX_HEIGHT:
        raise ExprError(_TOO_DEEP)
    return root


def constant(node: Node) -> Value:
    """The value of a literal, or of a list or ad of them. Raises `LookupError` for anything else."""
    match node:
        case tree.Literal(value):
            return value
        case tree.Items(items):
            return [constant(item) for item in items]
        case tree.Record(fields):
            return {name: constant(value) for name, value in fields}
    raise LookupError


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = tokenize(text)
        self._index = 0
        self._next = self._tokens[0]
        self._nesting = 0

    def whole(self) -> Node:
        root = self._expression()
        self._expect("end", "an operator")
        return root

    def _expression(self) -> Node:
        self._descend()
        branches = []
        node = self._operators()
        while self._accept("?"):
            if self._accept(":"):
                node = tree.Fallback(tree.Parentheses(node), tree.Parentheses(self._expression()))
                break
            chosen = self._expression()
            self._expect(":")
            branches.append((node, chosen))
            node = self._operators()
        self._nesting -= 1
        return tree.Choice(tuple(branches), node) if branches else node

    def _operators(self) -> Node:
        """Binary operators, with a stack of the runs that are still open, loosest first."""
        runs: list[tuple[int, list[str], list[Node]]] = []
        while True:
            node = self._operand()
            rank = _PRECEDENCE.get(self._next.kind, -1)
            while runs and runs[-1][0] > rank:
                _, operators, operands = runs.pop()
                node = tree.Chain(tuple(operators), (*operands, node))
            if rank < 0:
                return node
            if not runs or runs[-1][0] < rank:
                runs.append((rank, [], []))
            runs[-1][1].append(self._take().kind)
            runs[-1][2].append(node)

    def _operand(self) -> Node:
        prefixes = []
        while self._next.kind in _PREFIXES:
            prefixes.append(self._take().kind)
        node = self._primary()
        while self._next.kind in (".", "["):
            if self._take().kind == ".":
                node = tree.Select(node, self._name())
            else:
                node = tree.Subscript(node, self._expression())
                self._expect("]")
        if self._accept("?:"):
            self._descend()
            node = tree.Fallback(node, self._operand())
            self._nesting -= 1
        if prefixes[-1:] == ["-"] and isinstance(node, tree.Literal):
            number = node.value
            if isinstance(number, (int, float)) and not isinstance(number, bool):
                node = tree.Literal(-number)
                prefixes.pop()
        if isinstance(node, tree.Literal) and type(node.value) is int and node.value == 1 << 63:
            node = tree.Literal(node.value - 1)  # only its negative fits in 64 bits
        for prefix in reversed(prefixes):
            node = tree.Unary(prefix, node)
        return node

    def _primary(self) -> Node:
        if self._next.kind == "literal":
            return tree.Literal(self._take().value)
        if self._next.kind == "name":
            name = self._name()
            return _call(name, self._sequence(")")) if self._accept("(") else tree.Name(name)
        if self._accept("("):
            inner = self._expression()
            self._expect(")")
            return tree.Parentheses(inner)
        if self._accept("{"):
            return tree.Items(self._sequence("}"))
        if self._accept("["):
            return self._record()
        if self._accept("."):
            return tree.Name(self._name(), absolute=True)
        raise self._unexpected("a value")

    def _sequence(self, closing: str) -> tuple[Node, ...]:
        if self._accept(closing):
            return ()
        items = [self._expression()]
        while self._accept(",") or (closing == ")" and self._accept(";")):
            items.append(self._expression())
        self._expect(closing, f"a comma or {closing}")
        return tuple(items)

    def _record(self) -> Node:
        fields: dict[str, tuple[str, Node]] = {}
        while not self._accept("]"):
            if self._accept(";"):
                continue
            name = self._name()
            self._expect("=")
            first_spelling = fields[name.lower()][0] if name.lower() in fields else name
            fields[name.lower()] = (first_spelling, self._expression())
            if self._next.kind != "]":
                self._expect(";", "a semicolon or ]")
        return tree.Record(tuple(fields.values()))

    def _name(self) -> str:
        return str(self._expect("name", "a name").value)

    def _descend(self) -> None:
        if self._nesting > MAX_NESTING:
            raise ExprError(_TOO_DEEP)
        self._nesting += 1

    def _take(self) -> Token:
        token = self._next
        if token.kind != "end":
            self._index += 1
            self._next = self._tokens[self._index]
        return token

    def _accept(self, kind: str) -> bool:
        found = self._next.kind == kind
        if found:
            self._take()
        return found

    def _expect(self, kind: str, wanted: str = "") -> Token:
        if self._next.kind != kind:
            raise self._unexpected(wanted or kind)
        return self._take()

    def _unexpected(self, wanted: str) -> ExprError:
        token = self._next
        if token.kind == "end":
            return syntax_error(self._text, token.start, f"{wanted} is missing.")
        found = self._spelt(token)[:30]
        before = self._spelt(self._tokens[self._index - 1]) if self._index else ""
        after = self._tokens[self._index + 1].kind
        problem = f"expected {wanted}, not `{found}`. {_hint(before.lower(), found.lower(), after)}"
        return syntax_error(self._text, token.start, problem.rstrip())

    def _spelt(self, token: Token) -> str:
        return self._text[token.start : token.end]


def _call(function: str, arguments: tuple[Node, ...]) -> Node:
    match function, arguments:
        # How `quote` spells a string that ends in a backslash.
        case "substr", (tree.Literal(str(text)), tree.Literal(int(0)), tree.Literal(int(-1))) if (
            text.endswith("\\ ")
        ):
            return tree.Literal(text[:-1])
    return tree.Call(function, arguments)


def _hint(before: str, found: str, after: str) -> str:
    if {before + found, found + after} & {"=>", "=<", "<>", "===", "!==", ">=", "<="}:
        return "The comparisons are == != < <= > >=."
    if found == "=":
        return "Write == to compare."
    if before == "not":
        return "Write ! for `not`, and `isnt` for `is not`."
    if before[:1].isdigit() and found in _SIZE_UNITS:
        return "An expression has no units: Memory is in MB and Disk in KB, so 4 GB of memory is 4096."
    return _WORD_HINTS.get(found, "")
