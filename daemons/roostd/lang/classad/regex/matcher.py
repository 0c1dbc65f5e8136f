"""A backtracking matcher that never tries the same fork twice at one place, and counts its steps."""

from __future__ import annotations

import functools
import re
from typing import Any, TypeAlias

from roostd.lang.classad.limits import OverBudget
from roostd.lang.classad.regex import nodes
from roostd.lang.classad.regex.nodes import Part
from roostd.lang.classad.regex.syntax import ANY, START, BadPattern, Reader
from roostd.lang.classad.runtime import Run

Spans: TypeAlias = tuple[
    int, ...
]  # where the match, then each group, starts and ends; -1 if it did not match
Instruction: TypeAlias = tuple[int, Any]
# FORK goes on, and comes back to try its target; DEFER tries its target first. Targets are relative.
BYTE, FORK, DEFER, JUMP, SAVE, ANCHOR, ATOMIC, LOOK, BACKREFERENCE, DONE = range(10)

_STEPS_TO_READ_A_BYTE = 4
_STEPS_TO_START = 5


def compile_pattern(pattern: bytes, options: str, run: Run) -> Pattern | None:
    """None if it is not a pattern. The charge is the same whether or not it was compiled before."""
    run.spend(len(pattern) * _STEPS_TO_READ_A_BYTE)
    compiled = _read(pattern, "".join([letter for letter in "imsx" if letter in options]))
    if compiled is not None:
        run.spend(compiled.size)
    return compiled


@functools.lru_cache(maxsize=64)
def _read(pattern: bytes, options: str) -> Pattern | None:
    try:
        return Pattern(Reader(pattern, options))
    except BadPattern:
        return None


class Pattern:
    def __init__(self, reader: Reader) -> None:
        self._root = reader.whole()
        self._unset = (-1, -1) * (reader.groups + 1)
        self._has_backreferences = bool(reader.referenced)
        self._anchored = isinstance(self._root, nodes.Series) and self._root.parts[:1] == (START,)
        self.size = nodes.size(self._root)

    @functools.cached_property
    def _program(self) -> list[Instruction]:
        return [*_emit(nodes.Group(self._root, 0)), (DONE, None)]

    @functools.cached_property
    def _can_start(self) -> bytes:
        """A table for `bytes.translate`, with 1 for each byte that a match can start with."""
        first = ANY if nodes.widths(self._root)[0] == 0 else _first_bytes(self._root)
        return bytes(code in first for code in range(256))

    def search(self, subject: bytes, start: int, run: Run) -> Spans | None:
        run.spend(_STEPS_TO_START + len(subject) // 256)
        failed: set[object] = set()
        candidates = b"\1" if self._anchored else subject.translate(self._can_start) + b"\1"
        while (start := candidates.find(1, start)) >= 0:
            if found := self._match(self._program, subject, start, self._unset, failed, run):
                return found[1]
            start += 1
        return None

    def _match(
        self, program: list[Instruction], subject: bytes, at: int, spans: Spans, tried: set[object], run: Run
    ) -> tuple[int, Spans] | None:
        """Where the program's first match from `at` ends, and its groups."""
        choices = [(0, at, spans)]
        length = len(subject)
        run.spend(_STEPS_TO_START)
        while choices:
            counter, at, spans = choices.pop()
            while True:
                run.steps -= 1
                kind, operand = program[counter]
                counter += 1
                if kind == BYTE:
                    if at == length or subject[at] not in operand:
                        break
                    at += 1
                elif kind <= DEFER:
                    state = (counter, at, spans) if self._has_backreferences else (counter, at)
                    if run.steps < 0:
                        raise OverBudget
                    if state in tried:
                        break
                    tried.add(state)
                    choices.append((counter + operand if kind == FORK else counter, at, spans))
                    if kind == DEFER:
                        counter += operand
                elif kind == JUMP:
                    counter += operand
                elif kind == SAVE:
                    spans = (*spans[:operand], at, *spans[operand + 1 :])
                elif kind == ANCHOR:
                    if not operand(subject, at):
                        break
                elif kind == DONE:
                    if operand is None or operand == at:
                        return at, spans
                    break
                elif after := self._match_nested(kind, operand, subject, at, spans, run):
                    at, spans = after
                else:
                    break
            if run.steps < 0:
                raise OverBudget
        return None

    def _match_nested(
        self, kind: int, operand: Any, subject: bytes, at: int, spans: Spans, run: Run
    ) -> tuple[int, Spans] | None:
        if kind == BACKREFERENCE:
            start, end = spans[2 * operand.number : 2 * operand.number + 2]
            run.spend_on_text(abs(end - start))
            earlier, here = subject[start:end], subject[at : at + end - start]
            same = earlier.lower() == here.lower() if operand.any_case else earlier == here
            return (at + len(here), spans) if same and 0 <= start <= end else None
        if kind == ATOMIC:
            return self._match(operand, subject, at, spans, set(), run)
        look, body, distances = operand
        run.spend_on_text(len(body))
        program = [*body, (DONE, at if look.behind else None)]
        for distance in distances:
            if distance <= at and (found := self._match(program, subject, at - distance, spans, set(), run)):
                return (at, found[1]) if look.wanted else None
        return None if look.wanted else (at, spans)


def _emit(part: Part) -> list[Instruction]:
    match part:
        case nodes.OneOf(members):
            return [(BYTE, members)]
        case nodes.Series(parts):
            return [instruction for each in parts for instruction in _emit(each)]
        case nodes.Either(parts):
            *bodies, last = map(_emit, parts)
            end = sum(len(body) + 2 for body in bodies) + len(last)
            program: list[Instruction] = []
            for body in bodies:
                program += [(FORK, len(body) + 1), *body, (JUMP, end - len(program) - len(body) - 2)]
            return program + last
        case nodes.Repeat():
            return _emit_repeat(part)
        case nodes.Group(inner, number):
            return [(SAVE, 2 * number), *_emit(inner), (SAVE, 2 * number + 1)]
        case nodes.Atomic(inner):
            return [(ATOMIC, [*_emit(inner), (DONE, None)])]
        case nodes.Look(inner, behind):
            shortest, longest = nodes.widths(inner) if behind else (0, 0)
            return [(LOOK, (part, _emit(inner), range(int(shortest), int(longest) + 1)))]
        case nodes.Anchor(test):
            return [(ANCHOR, re.compile(test).match)]
        case nodes.Backreference():
            return [(BACKREFERENCE, part)]


def _emit_repeat(repeat: nodes.Repeat) -> list[Instruction]:
    body = _emit(repeat.body)
    program = body * repeat.least
    enter, again = (FORK, DEFER) if repeat.greedy else (DEFER, FORK)
    if repeat.most is None:
        return [*program, (enter, len(body) + 1), *body, (again, -len(body) - 1)]
    for remaining in range(repeat.most - repeat.least, 0, -1):
        program += [(enter, remaining * (len(body) + 1) - 1), *body]
    return program


def _first_bytes(part: Part) -> frozenset[int]:
    match part:
        case nodes.OneOf(members):
            return members
        case nodes.Series(parts):
            first: frozenset[int] = frozenset()
            for each in parts:
                first |= _first_bytes(each)
                if nodes.widths(each)[0] > 0:
                    break
            return first
        case nodes.Either(parts):
            return frozenset().union(*map(_first_bytes, parts))
        case nodes.Repeat(body) | nodes.Group(body) | nodes.Atomic(body):
            return _first_bytes(body)
        case nodes.Backreference():
            return ANY
        case nodes.Look() | nodes.Anchor():
            return frozenset()
