"""Taking hold of a DAG file's journal: to go on with this run, or to close an earlier one and begin."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import suppress
from typing import BinaryIO

from roostd.ads import integer_of, text_of
from roostd.dagman import journal, rescues
from roostd.dagman.launch import FORCED_RUN, JOURNAL
from roostd.dagman.progress import State
from roostd.dagman.schedd import Schedd
from roostd.errors import RoostError, SourceError
from roostd.lang.classad import Ad
from roostd.lang.dag import Workflow
from roostd.query import Table
from roostd.shell.room import NO_ROOM, RETRY_SECONDS, sync_folder, write_all


class JournalFile:
    """It is locked for as long as this process lives."""

    def __init__(self, file: str) -> None:
        self.path = file + JOURNAL
        self._file: BinaryIO = open(self.path, "a+b")  # noqa: SIM115

    def lock(self, *, wait: bool) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        except OSError:  # a file system with no locks. The queue still tells of another run from this host
            pass
        return True

    def read(self) -> journal.Record:
        record = journal.Record(self.path)
        self._file.seek(0)
        record.take(self._file.read())
        return record

    def cut(self, length: int) -> None:
        self._file.truncate(length)

    def write(self, text: str, *, durable: bool) -> None:
        """On a full disk it waits: nothing may be done that the journal does not have."""
        descriptor = self._file.fileno()
        start = os.fstat(descriptor).st_size
        while True:
            try:
                write_all(descriptor, text.encode())
                if durable:
                    os.fsync(descriptor)
                return
            except OSError as error:
                if error.errno not in NO_ROOM:
                    raise
            time.sleep(RETRY_SECONDS)
            written = os.fstat(descriptor).st_size - start
            text, start = text[written:], start + written  # it is ASCII


async def take_over(
    file: str, workflow: Workflow, job: Ad, schedd: Schedd
) -> tuple[JournalFile, journal.Record]:
    ours, cluster = text_of(job, "GlobalJobId"), integer_of(job, "ClusterId")
    is_forced = job.get(FORCED_RUN) == cluster
    held = JournalFile(file)
    if not held.lock(wait=False):
        if (other := held.read()).job != ours:
            raise _running_already(file, other)
        held.lock(wait=True)  # our own last life is being killed
    try:
        record = held.read()
    except SourceError as error:
        if not is_forced or isinstance(error, journal.NewerJournal):
            raise
        record = journal.Record(held.path)
    if record.job == ours:
        held.cut(record.length)
        return held, record
    if record.job and record.ended is None:
        await _close(file, workflow, record, schedd)
    if is_forced:
        rescues.retire_rescues(file)
    for notice in rescues.mark_done(workflow, file):
        print(notice)
    held.cut(0)
    held.write(
        journal.opening(ours, cluster, [node.name for node in workflow.nodes if node.done]), durable=True
    )
    with suppress(OSError):  # not every file system can
        sync_folder(os.path.dirname(file) or ".")
    return held, held.read()


async def _close(file: str, workflow: Workflow, record: journal.Record, schedd: Schedd) -> None:
    """Writes the rescue file of a run that could not, as one that was removed while it was held."""
    if await schedd.has(Table.JOBS, record.cluster, record.job):
        raise _running_already(file, record)
    done = record.names(State.DONE)
    if await schedd.has(Table.HISTORY, record.cluster, record.job):
        queued = [each.cluster for each in record.nodes.values() if each.state is State.QUEUED]
        clusters = (await schedd.rejoin(str(record.cluster), queued))["clusters"]
        for found in clusters:
            place = workflow.places.get(found["node"])
            has_succeeded = [code for *_, code in found["endings"]] == [0] * found["jobs"]
            if has_succeeded and place is not None and not workflow.nodes[place].post:
                done.append(found["node"])
        if strays := [found["cluster"] for found in clusters if found["queued"]]:
            await schedd.remove(strays, "its workflow has ended")
    final = None if workflow.final is None else workflow.nodes[workflow.final].name
    failed = record.names(State.FAILED)
    rescues.write_rescue(file, len(workflow.nodes), [name for name in done if name != final], failed)


def _running_already(file: str, other: journal.Record) -> RoostError:
    which = f", as workflow {other.cluster} of {other.job.partition('#')[0]}" if other.job else ""
    return RoostError(f"{file} is running already{which}. Wait for it, or remove it with `roost rm`.")
