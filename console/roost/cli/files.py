"""Verbs that reach a job's files: `logs`, `fetch` and `shell`."""

from __future__ import annotations

import codecs
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

from roost.cli.output import print_json, tell
from roost.cli.parser import Parser, at_least, connect, job_operand
from roost.display import counted, number, safe, status_label
from roost.operations.logs import Reader, follow, one_job
from roostd.jobs import ON_A_MACHINE, JobStatus

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.jobs import JobId
    from roostd.lang.classad import Ad


def declare_logs(parser: Parser) -> None:
    parser.add_argument("job", metavar="ID", type=job_operand, help="12.3; 12 means 12.0")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job ends or is held")
    parser.add_argument("-n", "--tail", metavar="N", type=at_least(0), help="begin with the last N lines")
    parser.add_argument("--stderr", action="store_true", help="only the job's stderr, on stdout")
    parser.runs(
        _logs,
        {
            "roost logs 12.3": "all that the job has written",
            "roost logs 12.3 -f -n 20": "the last 20 lines, and then each new one",
            "roost logs 12.3 --stderr": "only its errors",
        },
        "The job's stdout goes to stdout and its stderr to stderr. A pipe or a file gets the exact bytes.",
    )


def declare_fetch(parser: Parser) -> None:
    parser.add_argument(
        "jobs", nargs="+", metavar="ID", type=job_operand, help="12 (a cluster) or 12.3 (a job)"
    )
    parser.add_argument("--json", action="store_true", help="print the array of files written")
    parser.runs(
        _fetch,
        {"roost --pool ssh://node1 fetch 12": "copy its output files to where it was submitted"},
        "Only jobs whose files were uploaded need it, and --wait does it for you.",
    )


def declare_shell(parser: Parser) -> None:
    parser.takes_command("ID [-- COMMAND …]", after=1)
    parser.add_argument("job", metavar="ID", type=job_operand, help="12.3; 12 means 12.0")
    parser.runs(
        _shell,
        {
            "roost shell 12.3": "look around; `exit` comes back",
            "roost shell 12.3 -- ls -l": "run one command",
        },
        "It has the job's environment, and is for the job's owner only. Exits as the shell or command does.",
    )


async def _logs(args: Namespace) -> None:
    job = one_job(args.job)
    async with connect(args) as pool:
        ad = await pool.job(job)
        if job != args.job and (count := int(number(ad, "TotalSubmitProcs") or 1)) > 1:
            tell(f"This is job {job}, the first of {count:,}.")
        readers = readers_for(pool, job, ad, only_errors=args.stderr)
        if not readers:
            command = "error" if args.stderr else "output"
            tell(f"Job {job} keeps no such output. That takes a line like `{command} = job.{command[:3]}`.")
            return
        for reader in readers:
            if args.tail is not None:
                await reader.skip_to_last(args.tail)
            await reader.catch_up()
        if args.follow and (await follow(pool, job, readers)).held:
            tell(f"Job {job} is held. See `roost why {job}`.")
        elif not (args.follow or _has_run(ad)):
            tell(f"Job {job} has not run; it is {status_label(ad).lower()}. See `roost why {job}`.")


def _has_run(job: Ad) -> bool:
    """HTCondor counts a start some time after it."""
    return bool(job.get("NumJobStarts")) or job.get("JobStatus") in (*ON_A_MACHINE, JobStatus.COMPLETED)


def readers_for(pool: Pool, job: JobId, ad: Ad, only_errors: bool = False) -> list[Reader]:
    """A reader for each file that the job's output goes to."""
    out, err = ad.get("Out", os.devnull), ad.get("Err", os.devnull)
    readers = []
    if out != os.devnull and not only_errors:
        readers.append(Reader(pool, job, "stdout", output_writer(sys.stdout)))
    if err != os.devnull and (only_errors or err != out):
        readers.append(Reader(pool, job, "stderr", output_writer(sys.stdout if only_errors else sys.stderr)))
    return readers


def output_writer(stream: TextIO) -> Callable[[bytes], None]:
    """A terminal gets text that cannot steer it. Anything else gets the bytes."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def write(data: bytes) -> None:
        if stream.isatty():
            text = re.sub(r"\x1b\[[0-9;]*[mK]", "", decoder.decode(data))  # colours would only be noise
            stream.write(re.sub(r"[^\n\r\t]+", lambda run: safe(run[0]), text))
        else:
            stream.buffer.write(data)
        stream.flush()

    return write


async def _fetch(args: Namespace) -> None:
    async with connect(args) as pool:
        for job in args.jobs:
            await pool.job(job)
        files = [str(file) for job in args.jobs for file in await pool.fetch(job)]
    if args.json:
        print_json(files)
    elif files:
        print(*map(safe, files), f"Fetched {counted(len(files), 'file')}.", sep="\n")
    else:
        print("There is nothing to fetch: the jobs write their files in place, or have no new results.")


async def _shell(args: Namespace) -> int:
    async with connect(args) as pool:
        return await pool.shell(one_job(args.job), tuple(args.command))
