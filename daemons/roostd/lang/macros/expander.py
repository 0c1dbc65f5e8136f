"""Expands macros. What depends on a per-job variable is left as a `Varying`, to be rendered for each job."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from roostd.errors import RoostError, SourceError
from roostd.lang.macros.functions import FUNCTIONS, path_parts
from roostd.lang.macros.syntax import NAME, Call, Reference, Template, parse
from roostd.lang.macros.table import Finder, Line, Macro, shorten
from roostd.lang.macros.varying import MAX_VALUE_LENGTH, Row, Text, Varying, join, render, too_long
from roostd.lang.units import MB, format_size

MAX_DEPTH = 100  # macros that refer to macros
MAX_TOTAL_LENGTH = 64 * MB  # of all the macros behind one job or one setting


class Scope(NamedTuple):
    """What a macro can refer to. Names are in lower case."""

    find: Finder
    environ: Mapping[str, str]
    variables: Mapping[str, Text] = {}  # expanded already; they hide macros of the same name
    prefixes: Sequence[str] = ()  # `prefix.name` hides `name`
    folders: Sequence[Text] = ()  # joined, they are where `$Ff` starts from
    on_undefined: Callable[[str, Line], None] | None = None


class Expander:
    """Expands each macro once, so it must not outlive a change to them.

    With `per_job`, random numbers are drawn anew for each job, and results may vary. Without it, and
    with no varying variable, every result is a string.
    """

    def __init__(self, scope: Scope, *, per_job: bool = False) -> None:
        self._scope = scope
        self._per_job = per_job
        self._expanded: dict[str, Text] = {"dollar": "$", "": "", **scope.variables}
        self._active: dict[str, Macro] = {}
        self._depth = 0
        self._length = 0

    def expand(self, line: Line) -> str:
        return render(self.compile(line), ())

    def compile(self, line: Line) -> Text:
        try:
            if "$" in line.text:
                return self._template(parse(line.text), line)
            if len(line.text) > MAX_VALUE_LENGTH:
                raise too_long()
            return line.text
        except RoostError as error:
            raise _placed(error, line) from None

    def resolve(self, name: str) -> Macro | None:
        """The macro that a name stands for. Inside `PREFIX.NAME`, `$(NAME)` is the one that it hides."""
        key = name.lower()
        for prefix in self._scope.prefixes:
            if f"{prefix}.{key}" not in self._active and (macro := self._scope.find(f"{prefix}.{key}")):
                return macro
        return self._scope.find(key)

    def value(self, name: str) -> Text | None:
        """A macro's or variable's expanded value."""
        macro = self.resolve(name)
        key = (macro.name if macro else name).lower()
        if macro is None or key in self._expanded:
            return self._expanded.get(key)
        if key in self._active:
            names = [each.name for each in self._active.values()][list(self._active).index(key) :]
            loop = shorten(" -> ".join([*names, macro.name]))
            raise macro.value.error(f"these macros refer to each other in a loop: {loop}.")
        self._active[key] = macro
        try:
            value = self._expanded[key] = self.compile(macro.value)
        finally:
            del self._active[key]
        return value

    def _template(self, template: Template, line: Line) -> Text:
        if len(template) == 1 and isinstance(template[0], str):
            return template[0]
        if self._depth >= MAX_DEPTH:
            raise RoostError(f"macros refer to other macros more than {MAX_DEPTH} deep.")
        self._depth += 1
        try:
            texts: list[str | Varying] = []
            for node in template:
                if isinstance(node, str):
                    texts.append(node)
                    continue
                text = self._call(node, line) if isinstance(node, Call) else self._reference(node, line)
                self._spend(text)
                texts.append(text)
            return join(texts)
        finally:
            self._depth -= 1

    def _spend(self, text: Text) -> None:
        parts = [text] if isinstance(text, str) else text.parts
        self._length += sum(len(part) if isinstance(part, str) else 256 for part in parts)
        if self._length > MAX_TOTAL_LENGTH:
            raise RoostError(f"the macros expand to more than {format_size(MAX_TOTAL_LENGTH)} in all.")

    def _reference(self, reference: Reference, line: Line) -> Text:
        name = self._template(reference.name, line)
        if isinstance(name, Varying):
            return self._for_each_job(reference, line)
        if not NAME.fullmatch(name):
            default = () if reference.default is None else (":", self._template(reference.default, line))
            return join(("$(", name, *default, ")"))
        value = self.value(name)
        if reference.default is None:
            if value is None and self._scope.on_undefined:
                self._scope.on_undefined(name, line)
            return value or ""
        if name.lower() not in self._scope.variables:
            # What counts is whether the macro is written empty, not whether it expands to nothing.
            macro = self.resolve(name)
            return value or ("" if macro and macro.text else self._template(reference.default, line))
        fallback = self._template(reference.default, line)
        return self._apply(lambda first, second: first or second, [value or "", fallback], line)

    def _call(self, call: Call, line: Line) -> Text:
        name, written = call
        if name == "ENV":
            return self._apply(partial(self._environment, line), [self._template(written[0], line)], line)
        if name.startswith("F"):
            modifiers = name[1:].lower()
            folders = self._scope.folders if "f" in modifiers else ()
            whole = tuple(node for argument in written for node in (",", *argument))[1:]
            return self._apply(partial(path_parts, modifiers), [self._named(whole, line), *folders], line)

        function = FUNCTIONS[name]
        if not function.fewest <= len(written) <= (function.most or len(written)):
            raise RoostError(f"${name} is written ${name}({function.usage}).")
        # A list of one entry is the name of a macro that holds the list.
        named = (
            len(written) if name.endswith("CHOICE") and len(written) == function.fewest else function.named
        )
        arguments = []
        for index, argument in enumerate(written):
            if index < named:
                arguments.append(self._named(argument, line, or_itself=(name, index) != ("SUBSTR", 0)))
            else:
                arguments.append(self._template(argument, line))

        def apply(*texts: str) -> str:
            try:
                return function.apply(*texts)
            except RoostError as error:
                raise RoostError(f"${name}(): {error}") from None

        return self._apply(apply, arguments, line, fresh=function.random and self._per_job)

    def _named(self, argument: Template, line: Line, *, or_itself: bool = True) -> Text:
        """The value of the macro that an argument names. One that names none stands for itself."""
        if len(argument) != 1 or not isinstance(argument[0], str):
            return self._template(argument, line)
        name = argument[0].strip()
        value = self.value(name)
        if value is not None:
            return value
        if self._scope.on_undefined and name.isidentifier():
            self._scope.on_undefined(name, line)
        return argument[0] if or_itself else ""

    def _environment(self, line: Line, argument: str) -> str:
        name, has_default, default = argument.strip().partition(":")
        value = self._scope.environ.get(name)
        if value is not None or has_default:
            return default if value is None else value
        if self._scope.on_undefined:
            self._scope.on_undefined(f"$ENV({name})", line)
        return "UNDEFINED"

    def _apply(
        self, function: Callable[..., str], arguments: Sequence[Text], line: Line, *, fresh: bool = False
    ) -> Text:
        """Calls a function now if it can, and otherwise for each job."""
        steps = sum(argument.steps for argument in arguments if isinstance(argument, Varying))
        if not (steps or fresh):
            return function(*arguments)

        def call(row: Row) -> str:
            try:
                return function(*[each if isinstance(each, str) else each.render(row) for each in arguments])
            except RoostError as error:
                raise _placed(error, line) from None

        return Varying([call], steps + 1)

    def _for_each_job(self, reference: Reference, line: Line) -> Varying:
        """A macro whose very name varies can only be looked up once the job is known."""
        scope = self._scope

        def call(row: Row) -> str:
            variables = {name: render(text, row) for name, text in scope.variables.items()}
            expander = Expander(
                scope._replace(variables=variables, folders=[render(each, row) for each in scope.folders])
            )
            try:
                return render(expander._reference(reference, line), row)
            except RoostError as error:
                raise _placed(error, line) from None

        return Varying([call], steps=10)


def _placed(error: RoostError, line: Line) -> SourceError:
    return error if isinstance(error, SourceError) else line.error(str(error))
