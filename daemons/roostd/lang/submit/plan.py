"""Makes the jobs of one `queue` statement: what they share once, and for each job only what varies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, repeat

from roostd.errors import RoostError, SourceError
from roostd.jobs import WIDE
from roostd.lang.classad import Ad
from roostd.lang.macros.expander import Expander, Scope
from roostd.lang.macros.table import Macro
from roostd.lang.macros.varying import Row, Text, Varying, join, render
from roostd.lang.nodes import NODE_PLACEHOLDER
from roostd.lang.submit.commands import CUSTOM_PREFIX, SPELLINGS, command_for
from roostd.lang.submit.job import PROCESS, Job, Rule, Submission
from roostd.lang.submit.reader import Block, SubmitReader
from roostd.lang.submit.rules import rules_for
from roostd.lang.submit.rules.universe import number_of
from roostd.lang.units import GB, format_size

MAX_SWEEP_LENGTH = 4 * GB

# A row holds a job's number, its step, its item's index, and then the item's values.
_STEP, _INDEX, _VALUES = PROCESS + 1, PROCESS + 2, PROCESS + 3

# As in HTCondor, `$(request_cpus)` also finds a request that was written as `RequestCpus`.
_STAND_INS = {"request_cpus": "requestcpus", "request_memory": "requestmemory"}


class Plan:
    def __init__(
        self, reader: SubmitReader, block: Block, submission: Submission, cluster: int, first: int
    ) -> None:
        self._reader = reader
        self._block = block
        self._cluster = cluster
        self._first = first
        self._keys = [name.lower() for name in block.queue.names]
        self._scope = Scope(
            self._find, submission.environ, folders=[submission.cwd], on_undefined=reader.report_undefined
        )
        self.constant: Ad = {}
        self._first_job: Ad = {}
        self._rules: list[Rule] = []
        self._forced: set[str] = set()
        self._node = ""

        macros = self._commands()
        if "universe" in macros and self._is_wide(macros["universe"]):
            self._node = NODE_PLACEHOLDER
        row = next(self._rows())
        self._job = Job(submission, block.queue.line, block.queue.jobs, macros, self._compile(macros, row))
        self._sort_rules(row)

    def jobs(self, common: Ad) -> Iterator[Ad]:
        """What is particular to each job, on top of `common`."""
        yield {**common, **self._first_job}
        job, rules, forced = self._job, self._rules, self._forced
        if not rules:
            yield from map(dict.copy, repeat(common, job.count - 1))
            return
        for row in islice(self._rows(), 1, None):
            self._load(row)
            ad: Ad = {}
            job.ad = ad
            for rule in rules:
                rule(job)
            if forced:
                for name in forced.intersection(ad):
                    del ad[name]
            yield {**common, **ad} if common else ad

    @property
    def texts(self) -> Mapping[str, str]:
        """Each command's expanded value, for the job that was made last."""
        return self._job.values

    def _commands(self) -> dict[str, Macro]:
        """The definition of each command that is set. A name in the `queue` statement can be one."""
        queue = self._block.queue
        variables = {name.lower(): Macro(name, f"$({name})", *queue.line[1:]) for name in queue.names}
        macros = {}
        for command in (*self._block.commands, *filter(None, map(command_for, variables))):
            for key in SPELLINGS.get(command, (command,)):
                if macro := variables.get(key) or self._block.find(key):
                    macros[command] = macro
                    break
        return macros

    def _is_wide(self, universe: Macro) -> bool:
        """The first job speaks for all."""
        row = next(self._rows())
        return number_of(render(self._compile({"universe": universe}, row)["universe"], row)) in WIDE

    def _compile(self, macros: Mapping[str, Macro], first: Row) -> dict[str, Text]:
        queue = self._block.queue
        several_items = len(queue.indexes) > 1
        varies = {PROCESS: queue.jobs > 1, _STEP: queue.copies > 1, _INDEX: several_items}
        row = [
            Varying([position]) if varies.get(position, queue.jobs > 1) else str(value)
            for position, value in enumerate(first)
        ]
        variables = {**self._counters(row), **dict(zip(self._keys, row[_VALUES:], strict=True))}
        scope = self._scope._replace(variables=variables)
        if "initialdir" in macros:
            initialdir = Expander(scope, per_job=queue.jobs > 1).compile(macros["initialdir"].value)
            scope = scope._replace(folders=(*scope.folders, initialdir))
        expander = Expander(scope, per_job=queue.jobs > 1)
        return {command: expander.compile(macro.value) for command, macro in macros.items()}

    def _sort_rules(self, row: Row) -> None:
        """Makes the first job, and keeps for the others the rules that turn out to read something varying."""
        job = self._job
        self._load(row)
        if job.count * sum(len(job.values[command]) for command in job.varying) > MAX_SWEEP_LENGTH:
            limit = format_size(MAX_SWEEP_LENGTH)
            raise job.queue.error(f"what differs between these jobs is over the limit of {limit} of text.")
        for command, rule in rules_for(job.macros):
            job.ad, job.varied = {}, False
            rule(job)
            taken, other = (
                (self._first_job, self.constant) if job.varied else (self.constant, self._first_job)
            )
            taken.update(job.ad)
            if job.varied:
                self._rules.append(rule)
            if command.startswith(CUSTOM_PREFIX):  # `+Name` has the last word
                for name in job.ad:
                    other.pop(name, None)
                    if not job.varied:
                        self._forced.add(name)

    def _load(self, row: Row) -> None:
        job = self._job
        job.number = row[PROCESS]
        for command, text in job.varying.items():
            try:
                job.values[command] = text.render(row)
            except SourceError as error:
                raise SourceError(f"job {job.number}: {error.message}", error.source, error.line) from None
            except RoostError as error:
                raise job.macros[command].value.error(f"job {job.number}: {error}") from None

    def _rows(self) -> Iterator[Row]:
        queue = self._block.queue
        rows, split, steps = queue.rows, queue.split, range(queue.copies)
        process = self._first
        for index in queue.indexes:
            values = split(rows[index])
            has_macros = "$" in rows[index]
            for step in steps:
                row = (process, step, index, *values)
                yield self._with_values_expanded(row) if has_macros else row
                process += 1

    def _with_values_expanded(self, row: Row) -> Row:
        place = self._block.queue.line[1:]
        values = {
            key: Macro(key, str(text), *place) for key, text in zip(self._keys, row[_VALUES:], strict=True)
        }
        counters = self._counters([str(number) for number in row[:_VALUES]])
        scope = self._scope._replace(
            find=lambda key: values.get(key) or self._find(key),
            variables={key: text for key, text in counters.items() if key not in values},
        )
        expander = Expander(scope)
        return (*row[:_VALUES], *(render(expander.value(key) or "", ()) for key in self._keys))

    def _counters(self, row: Sequence[Text]) -> dict[str, Text]:
        cluster = str(self._cluster)
        counters: dict[str, Text] = {
            "cluster": cluster,
            "clusterid": cluster,
            "process": row[PROCESS],
            "procid": row[PROCESS],
            "jobid": join((cluster, ".", row[PROCESS])),
            "step": row[_STEP],
            "itemindex": row[_INDEX],
            "row": row[_INDEX],
            "item": "",
            "node": self._node,
        }
        return {key: text for key, text in counters.items() if self._block.find(key) is None}

    def _find(self, key: str) -> Macro | None:
        self._reader.used.add(key)
        macro = self._block.find(key)
        return self._block.find(_STAND_INS[key]) if macro is None and key in _STAND_INS else macro
