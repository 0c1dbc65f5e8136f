"""Queuing jobs with `condor_submit`, after Roost's own checks."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import TYPE_CHECKING

from roost.pools.base import Pool, Submitted
from roost.pools.htcondor.dependencies import Gate
from roost.pools.htcondor.history import History
from roost.pools.htcondor.schedd import KEY, Schedd, key_of
from roost.pools.htcondor.submit_file import ATTRIBUTES, CannotCarry, SubmitFile, commands_of, custom
from roost.pools.htcondor.tools import Call
from roostd.ads import integer_of
from roostd.errors import PoolUnavailable, RoostError, SourceError
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad
from roostd.lang.submit import Description, Notice
from roostd.query import Query

if TYPE_CHECKING:
    from roost.pools.ssh.upload import Upload

TAG = "RoostSubmit"  # the attribute by which a submit is found again if its answer is lost
_PATIENCE = 600.0
_BATCH_JOBS = 500
_FEW = 100  # jobs that no site limits a submit to fewer of
UPLOADS = 'printf %s "${XDG_STATE_HOME:-$HOME/.local/state}/roost/uploads"'
_RANGE = re.compile(r"^(\d+)\.\d+ - \d+\.\d+", re.M)
_OWN_MACROS = re.compile(r"(?i)\broost_\w+")
_ONLY_OF_BUILTIN = ("not honoured", "standard", "url")
_NO_MAIL_AT_START = "HTCondor sends no mail when a job begins."
# What HTCondor adds to a job as it lives, and a copy must start without.
_OF_ONE_LIFE = re.compile(
    r"(?i)(ClusterId|ProcId|GlobalJobId|Owner|User|OsUser|QDate|MyType|TargetType|ServerTime|ScheddName|Args|Env"
    r"|(Num|Last|Remote|Cumulative|Committed|Total|Exit|Hold|Release|Remove|Vacate|Match|MachineAttr|Recent"
    r"|Bytes|Block|Startd|Shadow|Stats|Condor|AutoCluster|Activation|JobCurrent|JobLast|JobMaterialize"
    r"|JobSubmit|Orig|Public|Common|Assigned|RoostSubmit)(?-i:[A-Z_]\w*)?|\w+(Provisioned|Usage|_RAW|Date)"
    r"|Transfer(In|Out|Input|Output)(Queued|Started|Finished|Stats|SizeMB|FileCounts)|Transferring\w+"
    r"|Transfer(Queued|In|Out|Err)|EnteredCurrentStatus|JobRunCount|JobPid|JobState|CurrentHosts|ImageSize"
    r"|ExecutableSize|ResidentSetSize|ProportionalSetSizeKb|ScratchDirFileCount|ToE|TerminationPending"
    r"|JobCoreDumped|WaitingForJobs|JobCheckpointNumber|SpooledOutputFiles|LocalUserCpu|LocalSysCpu|NewExecuteDir"
    r"|ExecuteDirWasEncrypted|WantMatchDiagnostics|InitialWaitDuration|DAGManJobId|DAGManNodes\w+)"
)


async def submit(pool: Pool, schedd: Schedd, history: History, description: Description) -> Submitted:
    """Only HTCondor knows the cluster's number, so the jobs are made with one that stands in for it."""
    tools, stand_in = schedd.tools, str(10**9 + secrets.randbelow(10**9))
    description.ignore(*_ONLY_OF_BUILTIN)
    try:
        async with tools.host.uploading(description.cwd, lambda: tools.text(Call("sh", UPLOADS))) as upload:
            gate = Gate()
            file = await _written(description, stand_in, upload, gate)
            if not file.jobs:
                return Submitted(0, 0)
            _check_cluster_is_only_text(description, stand_in)
            await gate.check(pool)
            description.warnings += await _kept_within_limit(schedd, file, description.source)
            cluster, remarks = await _send_gated(schedd, history, file, gate)
    except CannotCarry as error:
        raise SourceError(*description.notice(error.command, str(error))) from None
    except SourceError as error:
        raise SourceError(error.message.replace(stand_in, "$(Cluster)"), error.source, error.line) from None
    finally:
        description.warnings[:] = [
            notice._replace(message=notice.message.replace(stand_in, "$(Cluster)"))
            for notice in description.warnings
        ]
    description.warnings += [Notice(f"HTCondor says: {each}", description.source, None) for each in remarks]
    if upload:
        upload.receipt.rename(stand_in, str(cluster))
        await tools.host.submitted(pool, upload)
    return Submitted(cluster, file.jobs)


async def resubmit(schedd: Schedd, history: History, jobs: Iterable[Ad]) -> list[int]:
    """Copies whole ads into a new cluster for each old one."""
    clusters = []
    for _, batch in groupby(sorted(jobs, key=key_of), key=lambda job: job["ClusterId"]):
        file, gate = SubmitFile(), Gate()
        for job in batch:
            asked = {name: job[name] for name in job.keys() & ATTRIBUTES if "Materialize" not in name}
            commands = commands_of(asked | {"JobStatus": JobStatus.IDLE.value}, {})
            # As an attribute, since HTCondor has added its own conditions once already.
            for name in sorted({*job} - ATTRIBUTES | {*job} & {"Requirements"}):
                commands |= {} if _OF_ONE_LIFE.fullmatch(name) else custom(name, job[name])
            file.add(gate.commands_for(job, commands | {"requirements": ""}))
        await _kept_within_limit(schedd, file, "")
        clusters.append((await _send_gated(schedd, history, file, gate))[0])
    return clusters


async def _written(description: Description, stand_in: str, upload: Upload | None, gate: Gate) -> SubmitFile:
    file, jobs = SubmitFile(stand_in), description.as_written(int(stand_in))
    mark = custom("RoostUpload", upload.receipt.name) if upload else {}
    while batch := list(islice(jobs, _BATCH_JOBS)):
        ads = [ad for ad, _ in batch]
        if upload:
            from roost.pools.ssh.threads import in_thread

            _, ads = await in_thread(upload.send, {}, ads)
        for ad, (_, written) in zip(ads, batch, strict=True):
            file.add(gate.commands_for(ad, commands_of(ad, written) | mark))
            if "NotifyOnStart" in ad and file.jobs == 1:
                description.warnings.append(description.notice("+NotifyOnStart", _NO_MAIL_AT_START))
        await asyncio.sleep(0)
    if upload:
        upload.finish()
    return file


def _check_cluster_is_only_text(description: Description, stand_in: str) -> None:
    if "$RANDOM" in description.text.upper() or not re.search(r"\$[A-Za-z]+\(", description.text):
        return
    long, short = (next(description.as_written(each, check_files=False))[1] for each in (int(stand_in), 7))
    for command, text in long.items():
        if text.replace(stand_in, "7") != short[command]:
            raise CannotCarry(
                command,
                f"{command} does not carry over: it computes with the cluster's number, which HTCondor has "
                "not chosen yet. Write $(Cluster) by itself, or $$([ClusterId + 1]) for a sum.",
            )


async def _kept_within_limit(schedd: Schedd, file: SubmitFile, source: str) -> list[Notice]:
    """The limit on one submit does not count the jobs that the schedd makes later."""
    if file.jobs <= _FEW or {"max_idle", "max_materialize"} & file.shared.keys():
        return []
    limit = await schedd.tools.setting("MAX_JOBS_PER_SUBMISSION")
    if not limit.isdecimal() or file.jobs <= int(limit):
        return []
    file.shared["max_materialize"] = limit
    told = f"this schedd takes {int(limit):,} jobs at a time, so the rest join the queue as those leave it."
    return [Notice(told, source, None)]


async def _send_gated(
    schedd: Schedd, history: History, file: SubmitFile, gate: Gate
) -> tuple[int, list[str]]:
    """Jobs whose gate cannot be queued are taken back."""
    cluster, remarks = await _send(schedd, history, file)
    try:
        if gate.waiting:
            await _send(schedd, history, gate.submit_file(cluster))
    except (RoostError, asyncio.CancelledError) as error:
        fate = f"Remove them with `roost rm {cluster}`."
        with suppress(RoostError):
            await schedd.tools.run(schedd.call("condor_rm", str(cluster), "-reason", "it has no gate"))
            fate = "They were removed."
        if isinstance(error, RoostError):
            problem = f"The job that would watch the dependencies of cluster {cluster} was not queued"
            raise RoostError(f"{problem}, so its jobs cannot start. {fate} {error}") from None
        raise
    return cluster, remarks


async def _send(schedd: Schedd, history: History, file: SubmitFile) -> tuple[int, list[str]]:
    """The new cluster, and HTCondor's warnings. It is sent once, whatever happens."""
    tag = secrets.token_hex(8)
    file.shared |= custom(TAG, tag)
    call = schedd.call("condor_submit", "-terse", "-", weight=0)
    call.script += f" <<'{tag}'\n{file.text()}{tag}"
    call.patience = _PATIENCE
    try:
        answer = await schedd.tools.text(call, check=False)
    except PoolUnavailable as error:
        if not call.was_sent:
            raise
        return await _found_again(schedd, history, tag, error), []
    finally:
        schedd.changed()
    if not call.status and (queued := _RANGE.search(answer)):
        return int(queued[1]), _remarks(call.complaint.split("WARNING:")[1:])
    if "commit" in call.complaint and isinstance(failure := schedd.tools.failure(call), PoolUnavailable):
        return await _found_again(schedd, history, tag, failure), []
    raise schedd.tools.failure(call)


async def _found_again(schedd: Schedd, history: History, tag: str, error: PoolUnavailable) -> int:
    tagged = f'{TAG} == "{tag}"'
    with suppress(RoostError):
        jobs = await schedd.tools.ads(schedd.listing(tagged, KEY, "-limit", "1"))
        for job in jobs or await history.read(Query(constraint=tagged), KEY, 1):
            return integer_of(job, "ClusterId")
    raise PoolUnavailable(
        f"{error} The jobs were stored whole or not at all, and were not sent again. Before you submit "
        f"again, look for them in `roost q` and `roost history` with --constraint '{tagged}'."
    )


def _remarks(warnings: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(each.split()) for each in warnings if not _OWN_MACROS.search(each)))
