"""`submit` and `run`."""

from __future__ import annotations

import asyncio
import os
import shlex
import sys
from argparse import ArgumentTypeError, Namespace
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roost.cli.actions import priority
from roost.cli.listings import chose_format, declare_formats, print_in_chosen_format
from roost.cli.output import TablePrinter, print_json, tell
from roost.cli.parser import Parser, UsageError, assignment, at_least, connect, refuse_if_readonly
from roost.cli.waiting import conclude, wait_with_bar
from roost.display import counted
from roost.operations.submitting import describe_command, describe_text, image_command, submit_jobs
from roostd.errors import RoostError, SourceError
from roostd.jobs import JobId
from roostd.lang import pbs, submit, text, units
from roostd.lang.arguments import split_arguments, split_environment

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

_BATCH_ROWS = 1000
_SUBMIT_FILE_ENDINGS = (".sub", ".submit", ".condor", ".jdl", ".job", ".cmd")


def declare_submit(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a submit file or a PBS script; - reads standard input")
    parser.add_argument(
        "definitions", nargs="*", default=[], metavar="NAME=VALUE", help="as if at the top of the file"
    )
    parser.add_argument("-w", "--wait", action="store_true", help="wait for the jobs, as `roost wait` does")
    parser.add_argument(
        "--qsub", metavar="OPTIONS", action="append", default=[], help="qsub's options, for a PBS script"
    )
    parser.add_argument("--id", action="store_true", help="print the cluster's number alone")
    parser.add_argument("--dry-run", action="store_true", help="check and show the jobs; needs no pool")
    declare_formats(parser)
    parser.runs(
        _submit,
        {
            "roost submit sweep.sub": "queue its jobs",
            "roost submit sweep.sub ports=64 --wait": "set $(ports), and wait with a progress bar",
            "roost submit sweep.sub --json": 'print {"cluster": 12, "count": 3}',
            "roost submit sweep.sub --dry-run --long": "show every job's ad, and queue nothing",
            "first=$(roost submit a.pbs --id)": "queue a PBS script, and keep its ID",
            'roost submit b.pbs --qsub "-W depend=afterok:$first"': "run another once that has succeeded",
        },
        "Either all of them are queued or none is.",
    )


def declare_run(parser: Parser) -> None:
    parser.takes_command("[OPTIONS] -- COMMAND [ARGUMENT …]")
    add = parser.add_argument
    add("--cpus", metavar="N", type=at_least(1), help="cores for each job (default 1)")
    add("--nodes", metavar="N", help="make it a parallel job, of N or MIN..MAX nodes")
    add("--time-limit", metavar="SECONDS", type=at_least(1), help="a job with one can be backfilled")
    add("--memory", metavar="SIZE", type=_size(units.MB), help="such as 512MB or 2GB")
    add("--disk", metavar="SIZE", type=_size(units.KB), help="scratch space, such as 10GB")
    add("--gpus", metavar="N", type=at_least(0), help="GPUs for each job")
    add("--requirements", metavar="EXPR", help="what a machine must meet")
    add("--image", metavar="IMAGE", help="a container to run in: debian:12, a .sif file or a folder")
    add("--name", metavar="NAME", help="of the batch (default: the program's)")
    add("--priority", metavar="N", type=priority, help="among your own jobs; higher runs first")
    add("--count", metavar="N", type=at_least(1), default=1, help="copies; each has its own $ROOST_INDEX")
    add("--input", metavar="FILE", help="the job's standard input")
    add("--output", metavar="FILE", help="default: roost-$(Cluster).$(Process).out")
    add("--error", metavar="FILE", help="default: roost-$(Cluster).$(Process).err")
    add(
        "--set", metavar="NAME=VALUE", type=assignment, action="append", default=[], help="any submit command"
    )
    add("--hold", action="store_const", const="true", help="queue it held, until `roost release`")
    add("-w", "--wait", action="store_true", help="wait for it; one job's output is shown as it comes")
    add("--json", action="store_true", help='print {"cluster": 12, "count": 1} alone')
    parser.runs(
        _run,
        {
            "roost run -- python3 train.py --epochs 20": "queue one job",
            "roost run --wait --cpus 4 --memory 8GB -- make -j4": "run it with four cores, and watch",
            "roost run --count 10 -- sh -c './sim --seed $ROOST_INDEX'": "ten jobs, with seeds 0 to 9",
            "roost run --set max_retries=3 -- ./flaky": "add a command of the submit language",
        },
        "It runs in this folder with your environment, and gets its arguments exactly as they are.",
    )


def _size(unit: int) -> Callable[[str], str]:
    def checked(size: str) -> str:
        try:
            units.parse_size(size, unit)
        except RoostError as error:
            raise ArgumentTypeError(str(error)) from None
        return size

    return checked


def _submit(args: Namespace) -> Coroutine[Any, Any, int | None]:
    """Reading comes before the event loop, in which Ctrl-C would wait for a pipe or a long file to end."""
    if args.dry_run and args.wait:
        raise UsageError("a dry run queues nothing to --wait for.")
    if args.id and (args.dry_run or args.json):
        raise UsageError("--id goes with neither --dry-run nor --json.")
    if not args.dry_run:
        if args.long or args.attrs:
            raise UsageError('--long and --attrs go with --dry-run. For qsub\'s -l, write --qsub "-l …".')
        refuse_if_readonly(args, "submit")
    description = _read([args.file, *args.definitions], args.qsub)
    if args.dry_run:
        _check(description)
        return _show_plan(description, args)
    return _queue(description, args, id_alone=args.id)


def _read(operands: Sequence[str], qsub: Sequence[str]) -> submit.Description:
    """As with condor_submit, definitions may come before the file too."""
    definitions = list(operands)
    file = next((word for word in operands if "=" not in word or os.path.exists(word)), None)
    if file is None:
        raise UsageError(f"missing FILE: there is no file {operands[0]!r}.")
    definitions.remove(file)
    if stray := [word for word in definitions if "=" not in word]:
        raise UsageError(f"{stray[0]!r} is not NAME=VALUE. Submit one file at a time.")
    if file == "-":
        return describe_text(text.read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>", definitions, qsub)
    written = ""
    try:
        return describe_text(written := text.read_text(file), str(Path(file)), definitions, qsub)
    except SourceError as error:
        if file.lower().endswith(".dag"):
            raise RoostError(
                f"{error}\nIf this is a workflow: roost dag submit {shlex.quote(file)}"
            ) from None
        is_described = qsub or file.endswith(_SUBMIT_FILE_ENDINGS) or pbs.is_script(written, file)
        if os.path.isfile(file) and os.access(file, os.X_OK) and not is_described:
            command = shlex.quote(file if os.sep in file else os.path.join(".", file))
            raise RoostError(f"{error}\nIf this is the program itself: roost run -- {command}") from None
        raise


async def _run(args: Namespace) -> int:
    if not args.command:
        raise UsageError("missing the command, as in: roost run -- python3 train.py")
    commands = {
        "request_cpus": args.cpus,
        "machine_count": args.nodes,
        "allowed_execute_duration": args.time_limit,
        **({"universe": "parallel"} if args.nodes else {}),
        "request_memory": args.memory,
        "request_disk": args.disk,
        "request_gpus": args.gpus,
        **{
            name: getattr(args, name)
            for name in ("requirements", "priority", "input", "output", "error", "hold")
        },
        **({image_command(args.image, Path()): submit.literal(args.image)} if args.image else {}),
        **dict(args.set),
    }
    description = describe_command(args.command, commands, name=args.name, count=args.count)
    return await _queue(description, args, show_output=args.wait and args.count == 1 and not args.json)


async def _queue(
    description: submit.Description, args: Namespace, show_output: bool = False, id_alone: bool = False
) -> int:
    async with connect(args) as pool:
        cluster, count, _ = await submit_jobs(pool, description, tell)
        if args.json:
            print_json({"cluster": cluster, "count": count})
        elif id_alone:
            print(cluster, flush=True) if count else tell("Submitted no jobs.")
        elif count:
            done = f"Submitted {counted(count, 'job')} as cluster {cluster}."
            print(done, file=sys.stderr if show_output else sys.stdout, flush=True)
        else:
            print("Submitted no jobs.")
        if not (args.wait and count):
            return 0
        try:
            status = await _wait_for(pool, cluster, show_output)
        except asyncio.CancelledError:
            tell(f"\nStopped waiting, but the jobs go on. `roost rm {cluster}` removes them.")
            raise
    if status == 0 and not (args.json or show_output or id_alone):
        print(f"{counted(count, 'job')} succeeded.")
    return status


async def _wait_for(pool: Pool, cluster: int, show_output: bool) -> int:
    if show_output:
        from roost.cli.files import readers_for
        from roost.operations.logs import follow

        job = JobId(cluster, 0)
        tally = await follow(pool, job, readers_for(pool, job, await pool.job(job)))
    else:
        tally = await wait_with_bar(pool, [JobId(cluster)])
    await pool.fetch(JobId(cluster))
    return await conclude(pool, [JobId(cluster)], tally)


def _check(description: submit.Description) -> None:
    """Makes every job and keeps none, so that a fault in the very last still leaves stdout empty."""
    try:
        deque(description.expand(1).jobs, maxlen=0)
    finally:
        for notice in description.warnings:
            tell(str(notice))


async def _show_plan(description: submit.Description, args: Namespace) -> None:
    if chose_format(args):
        await print_in_chosen_format(_planned(description, args.attrs), args)
        return
    from roost.cli.columns import planned

    table = TablePrinter(planned())
    async for jobs in _planned(description, ()):
        table.print(jobs)
    print(f"\nWould submit {counted(description.count, 'job')}. Nothing was queued.")


async def _planned(description: submit.Description, attrs: Sequence[str]) -> AsyncIterator[list[Ad]]:
    ads = description.whole_ads(1)
    while jobs := list(islice(ads, _BATCH_ROWS)):
        for job in jobs:
            job["Argv"] = [*split_arguments(str(job.get("Arguments", "")))]
            job["Environ"] = {**split_environment(str(job.get("Environment", "")))}
        yield [_only(attrs, job) for job in jobs] if attrs else jobs
        await asyncio.sleep(0)  # for Ctrl-C


def _only(names: Sequence[str], ad: Ad) -> Ad:
    wanted = {name.lower() for name in names}
    return {name: value for name, value in ad.items() if name.lower() in wanted}
