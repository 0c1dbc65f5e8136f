"""Handing a workflow to DAGMan, with `condor_submit_dag`."""

from __future__ import annotations

import re
from pathlib import Path
from posixpath import join

from roost.pools.base import CHUNK_BYTES, Chunk, Pool
from roost.pools.host_files import with_files
from roost.pools.htcondor.job_files import read_file, write_file
from roost.pools.htcondor.removed_workflows import close_removed_run
from roost.pools.htcondor.schedd import Schedd
from roost.pools.htcondor.submitting import UPLOADS
from roost.pools.htcondor.tools import Call, Tools, command
from roostd import mover
from roostd.ads import integer_of, text_of
from roostd.dagman.launch import Launch, Limits, file_of
from roostd.dagman.progress import Status
from roostd.errors import RoostError
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad, quote
from roostd.lang.dag.translation import SUFFIX, translate

_UPLOAD = "RoostUpload"
_LIMIT_OPTIONS = ("-MaxJobs", "-MaxIdle", "-MaxPre", "-MaxPost")
_CLUSTER = re.compile(r"submitted to cluster (\d+)")
# A byte-order mark, half of a UTF-16 character, a no-break space, or an old Mac's line end.
_ODD_BYTES = re.compile(rb"\xef\xbb\xbf|\0|\xc2\xa0|\r[^\n]")


async def submit(pool: Pool, schedd: Schedd, launch: Launch) -> int:
    host = schedd.tools.host
    async with host.uploading(Path(launch.folder), lambda: schedd.tools.text(Call("sh", UPLOADS))) as upload:
        if upload is None:
            return await _start(pool, schedd, launch)
        from roost.pools.ssh.threads import in_thread
        from roost.pools.ssh.upload import not_shared

        if not launch.upload:
            raise not_shared(launch.folder, host.where)
        _, (moved,) = await in_thread(upload.send, {}, [{"Iwd": launch.folder, "TransferInput": "./"}])
        upload.finish()
        cluster = await _start(
            pool, schedd, launch._replace(folder=text_of(moved, "Iwd")), upload.receipt.name
        )
    await host.submitted(pool, upload)
    return cluster


async def retry(pool: Pool, schedd: Schedd, job: Ad) -> int:
    if job.get("JobStatus") not in (JobStatus.COMPLETED, JobStatus.REMOVED):
        raise RoostError(
            "DAGMan cannot retry a node while its workflow runs. Wait for it to end, or remove it first."
        )
    launch = Launch(
        file_of(job).removesuffix(SUFFIX),
        text_of(job, "Iwd"),
        {},
        Limits.of(job),
        integer_of(job, "JobPrio"),
        text_of(job, "JobBatchName"),
    )
    return await _start(pool, schedd, launch, text_of(job, _UPLOAD))


async def _start(pool: Pool, schedd: Schedd, launch: Launch, upload: str = "") -> int:
    tools = schedd.tools
    file = await _fit_for_dagman(tools, launch)
    await close_removed_run(pool, tools, join(launch.folder, file), keep_work=not launch.force)
    file = f"./{file}" if file.startswith("-") else file
    options = ["-force" if launch.force else "-update_submit", "-batch-name", launch.batch_name]
    for option, limit, usual in zip(_LIMIT_OPTIONS, launch.limits, Limits(), strict=True):
        options += [option, str(limit)] if limit != usual else []  # else the site's own stands
    if launch.priority:
        options += ["-priority", str(launch.priority)]
    if upload:
        options += ["-append", f"MY.{_UPLOAD} = {quote(upload)}"]
    if (await tools.setting("SUBMIT_ALLOW_GETENV")).lower() != "false":
        options.append("-import_env")
    call = schedd.call("condor_submit_dag", *options, file, weight=0)
    environment = ["env", *await _settings(tools, launch)]
    call.script = f"cd {command([launch.folder])} && {command(environment)} {call.script}"
    try:
        answer = await tools.text(call, check=False)
    finally:
        schedd.changed()
    if not call.status and (queued := _CLUSTER.search(answer)):
        return int(queued[1])
    call.complaint = call.complaint or answer
    raise tools.failure(call)


async def _settings(tools: Tools, launch: Launch) -> list[str]:
    """As variables, which DAGMan passes on to its sub-workflows."""
    settings = []
    if f"{launch.folder}/".startswith("/tmp/"):  # or DAGMan gives up as soon as it finds its log there
        settings.append("_CONDOR_DAGMAN_USE_STRICT=0")
    # By HTCondor's own rule, a workflow that aborts with a code over 2 is started again for ever.
    if has_ended := await tools.setting("DAGMAN_ON_EXIT_REMOVE"):
        is_aborted = f"ExitCode =!= undefined && DAG_Status =?= {Status.ABORTED:d}"
        settings.append(f"_CONDOR_DAGMAN_ON_EXIT_REMOVE=({has_ended}) || ({is_aborted})")
    return settings


async def _fit_for_dagman(tools: Tools, launch: Launch) -> str:
    """The file to give DAGMan."""
    program = Path(mover.__file__).read_text(encoding="utf-8")
    oddly_saved: set[str] = set()

    async def fetch(path: str, offset: int) -> Chunk:
        chunk = await read_file(tools, join(launch.folder, path), offset, CHUNK_BYTES)
        if _ODD_BYTES.search(chunk.data):
            oddly_saved.add(path)
        return chunk

    files = await with_files(fetch, lambda load: translate(launch.file, load, program, oddly_saved))
    for path, text in files.items():
        await write_file(tools, join(launch.folder, path), text)
    return launch.file + SUFFIX * bool(files)
