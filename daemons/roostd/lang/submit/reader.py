"""Reads a submit file into its `queue` statements, each with the macros as they stood at its line."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.macros.expander import Scope
from roostd.lang.macros.lines import Statements
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Finder, Line, Macro, Macros, shorten
from roostd.lang.submit import predefined, slips
from roostd.lang.submit.commands import command_for
from roostd.lang.submit.queue import MAX_JOBS, Queue, read_queue

COMMAND_LINE = "command line"
MAX_QUEUE_STATEMENTS = 200_000

_TOO_MANY_STATEMENTS = (
    f"there are over {MAX_QUEUE_STATEMENTS:,} `queue` lines. Write one `queue … from FILE`."
)
_TOO_MANY_JOBS = f"this is over the limit of {MAX_JOBS:,} jobs in one submit. Split it up."
_SLOW_TO_READ = 10_000  # `queue` statements
_QUEUE_LINE = r"(?im)\n[ \t]*queue(?![\w.])(?:[ \t]+([0-9]{1,9})[ \t]*$)?"
_QUEUE = re.compile(r"queue(?![\w.])(.*)", re.I | re.S)


class Block(NamedTuple):
    queue: Queue
    find: Finder
    commands: Sequence[str]  # those that have been set so far


class SubmitReader(Reader):
    def __init__(self, source: str, folder: str, environ: Mapping[str, str], *, run_programs: bool) -> None:
        scope = Scope(self._find_while_reading, environ, folders=[folder])
        super().__init__(Macros(), scope, folder, run_programs=run_programs)
        self.source = source
        self.blocks: list[Block] = []
        self.count = 0
        self.warnings = slips.Warnings()
        self.used: set[str] = set()
        self._predefined = predefined.predefined(source)
        self._commands: tuple[str, ...] = ()
        self._new_commands: dict[str, None] = {}
        self._queue_names: dict[str, str] = {}
        self._texts: list[str] = []
        self._definitions_queued = 0
        self._expanded_early: dict[str, Line] = {}  # the undefined names in `if` and `include`

    def read_all(self, text: str, definitions: Sequence[str]) -> None:
        for definition in definitions:
            name, equals, value = definition.partition("=")
            if not equals:
                raise SourceError(f"`{shorten(definition)}` is not of the form NAME=VALUE.", COMMAND_LINE)
            self.define(name.strip(), Line(value.strip(), COMMAND_LINE))
        _refuse_at_a_glance(text, self.source)
        self.read(text, self.source)
        if not self.blocks:
            cause = "there is no `queue` line" if text.strip() else "the file is empty"
            raise SourceError(f"{cause}, so it makes no job. End it with `queue`.", self.source)
        for notice in self.notices:
            self.warnings.add("statement", str(notice), notice)
        for key in self._expanded_early.keys() & {*self._queue_names, *map(str.lower, predefined.PER_JOB)}:
            message = (
                f"this line is read once, before there are jobs, so $({key}) has no job's value yet. "
                "To choose for each job, use $CHOICE() or $(setting_$(name))."
            )
            self.warnings.add("early", key, self._expanded_early[key].notice(message))
        for macro in self.macros.definitions[self._definitions_queued :]:
            if command_for(macro.name.lower()):
                message = f"{macro.name} comes after the last `queue`, so no job gets it. Move it up."
                self.warnings.add("late", macro.name.lower(), macro.value.notice(message))

    def read(self, text: str, source: str) -> None:
        self._texts.append(text)
        super().read(text, source)

    def statement(self, line: Line, following: Statements) -> bool:
        found = _QUEUE.fullmatch(line.text)
        if found is None:
            if colon := re.match(r"([\w.+]+)\s*:=?\s*(.*)", line.text):
                raise line.error(f"a command takes `=`. Write `{colon[1]} = {shorten(colon[2])}`.")
            return False
        expander = self.expander(on_undefined=self.report_undefined)
        rest = line._replace(text=expander.expand(line._replace(text=found[1])))
        self._add_block(read_queue(rest, following, self, self.warnings))
        return True

    def explain(self, text: str) -> str:
        word, *rest = re.split(r"\s+|(?=[0-9])", text, maxsplit=1)
        if slips.closest(word, ["queue"], cutoff=0.6):
            return (
                f"`{shorten(text)}` is not a statement. Did you mean `{shorten(' '.join(['queue', *rest]))}`?"
            )
        return super().explain(text)

    def expand_now(self, line: Line) -> str:
        for name in re.findall(r"\$\((\w+)\)", line.text.lower()):
            if self.macros.find(name) is None:
                self._expanded_early.setdefault(name, line)
        return super().expand_now(line)

    def define(self, name: str, value: Line) -> None:
        name = "MY." + name[1:] if name.startswith("+") else name
        earlier = self.macros.find(name.lower())
        super().define(name, value)
        macro = self.macros.definitions[-1]
        key = macro.name.lower()
        slips.check_definition(macro, self.warnings)
        if command := command_for(key):
            self._new_commands[command] = None
        if (
            earlier
            and earlier.source == COMMAND_LINE != value.source
            and key not in self.used
            and not self.blocks
        ):
            message = (
                f"this line replaces the {name} given on the command line. "
                f"To make it a default, write `{name} = $({name}:{shorten(value.text, 40)})`."
            )
            self.warnings.add("replaced", key, value.notice(message))

    def report_undefined(self, name: str, line: Line) -> None:
        if self.warnings.is_new("undefined", name.lower()):
            names = chain(predefined.NAMES, self._queue_names.values(), (each.name for each in self.macros))
            known = (each for each in names if each.lower() != name.lower())
            self.warnings.add(
                "undefined", name.lower(), slips.undefined_macro(name, line, known, self.scope.environ)
            )

    def report_unused_macros(self) -> None:
        for macro in slips.unused_macros(self.macros, self.used, self._texts):
            key = macro.name.lower()
            if not self.warnings.is_new("unused", key):
                continue
            problem = f"{macro.name} is not a submit command, and no $({macro.name}) uses it."
            if command := slips.intended_command(macro.name):
                self.warnings.add("unused", key, macro.value.notice(f"{problem} Did you mean {command}?"))
            elif macro.source in (self.source, COMMAND_LINE):  # an included file serves other jobs too
                self.warnings.add("unused", key, macro.value.notice(f"{problem} It has no effect."))

    def report_unused_items(self) -> None:
        """Call it once the jobs have been made, since only then is it known which names they use."""
        for queue in (block.queue for block in self.blocks if block.queue.names):
            # A list may well have columns that this file does not need.
            if not any(name.lower() in self.used or command_for(name.lower()) for name in queue.names):
                message = f"nothing uses $({queue.names[0]}), so the items make no difference to the jobs."
                self.warnings.add("unused", "queue", queue.line.notice(message))

    def _add_block(self, queue: Queue) -> None:
        if len(self.blocks) >= MAX_QUEUE_STATEMENTS:
            raise queue.line.error(_TOO_MANY_STATEMENTS)
        self._queue_names.update((name.lower(), name) for name in queue.names)
        self.count += queue.jobs
        if self.count > MAX_JOBS:
            raise queue.line.error(_TOO_MANY_JOBS)
        if not queue.jobs:
            self.warnings.add("no jobs", "queue", queue.line.notice("this `queue` makes no jobs."))
        if self._new_commands.keys() - self._commands:
            self._commands = tuple(dict.fromkeys((*self._commands, *self._new_commands)))
        self._new_commands.clear()
        self._definitions_queued = len(self.macros.definitions)
        snapshot = self.macros.snapshot()
        self.blocks.append(Block(queue, lambda key: snapshot(key) or self._predefined(key), self._commands))

    def _find_while_reading(self, key: str) -> Macro | None:
        self.used.add(key)
        macro = self.macros.find(key) or self._predefined(key)
        if macro is None and key in map(str.lower, predefined.PER_JOB):
            return Macro(key, "" if key in ("item", "node") else "0", self.source)
        return macro


def _refuse_at_a_glance(text: str, source: str) -> None:
    """A generated file that is past a limit would take seconds to read up to that point."""
    counts = re.findall(_QUEUE_LINE, text)
    if len(counts) > MAX_QUEUE_STATEMENTS:
        raise SourceError(_TOO_MANY_STATEMENTS, source)
    if len(counts) < _SLOW_TO_READ or re.search(r"(?i)\n[ \t]*endif", text):  # an `if` may skip some
        return
    if sum(map(int, filter(None, counts))) > MAX_JOBS:
        raise SourceError(_TOO_MANY_JOBS, source)
