"""Verbs that list and steer the checkpoints of a pool's jobs."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from roost.cli.actions import chosen_jobs, declare_selection, report
from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import Parser, at_least, connect, job_or_owner
from roost.display import duration, job_id, safe, text_of
from roost.operations import work_at_risk
from roost.operations.checkpoints import checkpointing, destinations
from roost.pools.base import Capability
from roostd.ads import number_of
from roostd.ckpt.images import IN_PLACE, images_of
from roostd.errors import RoostError
from roostd.lang.units import format_size
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

_IDENTITY = ("ClusterId", "ProcId", "GlobalJobId", "Owner")


def declare_now(parser: Parser) -> None:
    declare_selection(parser)
    parser.runs(
        _now,
        {
            "roost checkpoint now 12.3": "save this job's work",
            "roost checkpoint now --all": "before a power cut",
        },
        "It returns when the images are safely stored. The jobs run on.",
    )


def declare_list(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="ID|OWNER", type=job_or_owner, help="only these jobs")
    parser.add_argument("--json", action="store_true", help="print an array with an object for each image")
    parser.runs(_list, {"roost checkpoint list 12": "the images of cluster 12's jobs"})


def declare_servers(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array; sizes are in bytes")
    parser.runs(_servers, {"roost checkpoint servers": "where images are kept, and the room that is left"})


def declare_migrate(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument("--to", metavar="MACHINE", required=True, help="as `roost status` names it")
    parser.runs(
        _migrate,
        {"roost checkpoint migrate 12.3 --to node2": "checkpoint the job, and go on with it on node2"},
        "If that machine does not take a job within ten minutes, any other may.",
    )


def declare_rollback(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument("--to", metavar="N", type=at_least(0), help="an image's number, or 0 for the start")
    parser.runs(
        _rollback,
        {
            "roost checkpoint rollback 12.3": "go back to the job's newest image",
            "roost checkpoint rollback 12.3 --to 4": "to image 4, as `roost checkpoint list` numbers them",
        },
        "All work since that image is given up, and so are newer images. A running job is stopped first.",
    )


def declare_prune(parser: Parser) -> None:
    declare_selection(parser)
    parser.add_argument(
        "--keep", metavar="N", type=at_least(1), default=1, help="how many stay; 1 by default"
    )
    parser.runs(
        _prune,
        {"roost checkpoint prune": "keep only the newest image of each job that you may act on"},
        "A job's images go by themselves when it ends.",
    )


async def _now(args: Namespace) -> int:
    jobs = chosen_jobs(args)
    async with connect(args) as pool:
        return report(
            args, await pool.checkpoint(jobs), "Checkpointed", "not running, or cannot be checkpointed"
        )


async def _migrate(args: Namespace) -> int:
    jobs = chosen_jobs(args)
    async with connect(args) as pool:
        if Capability.CHECKPOINT in pool.missing:
            raise pool.unable(Capability.CHECKPOINT)
        places = await destinations(pool, jobs)
        wanted = args.to.lower()
        named = [
            each
            for each in places
            if wanted in (each.machine.lower(), each.machine.lower().partition(".")[0])
        ]
        if not named:
            raise RoostError(f"There is no machine {args.to!r}. `roost status` lists them.")
        machine, fits, obstacle = named[0]
        if not fits:
            raise RoostError(f"Nothing was moved to {machine}: {obstacle}.")
        risk = await work_at_risk.of_jobs(pool, jobs)
        outcome = await pool.migrate(jobs, machine)
    if outcome.done and risk.losing:
        tell(f"The move loses {duration(risk.lost)} of work that no checkpoint holds.")
    if outcome.done and obstacle:
        tell(f"{machine} cannot take a job just now, as {obstacle}.")
    return report(args, outcome, f"Sent to {machine}:", "there already, or not running or idle")


async def _rollback(args: Namespace) -> int:
    jobs = chosen_jobs(args)
    async with connect(args) as pool:
        return report(args, await pool.rollback(jobs, args.to), "Rolled back", "without such a checkpoint")


async def _prune(args: Namespace) -> int:
    args.all = args.all or not (args.names or args.batch is not None or args.constraint is not None)
    jobs = chosen_jobs(args)
    async with connect(args) as pool:
        outcome = await pool.prune(jobs, args.keep)
    if outcome.done or outcome.problems:
        return report(args, outcome._replace(skipped=0), "Pruned", "")
    if args.json:
        print_json({"done": 0, "skipped": 0, "problems": []})
    else:
        print("There was nothing to prune.")
    return 0


async def _list(args: Namespace) -> int:
    attrs = (*_IDENTITY, "CheckpointImages", "LastCheckpointError")
    async with connect(args) as pool:
        query = checkpointing(pool, Query(tuple(args.names), attrs=attrs))
        async with aclosing(pool.scan(Table.JOBS, query)) as batches:
            jobs = [job async for batch in batches for job in batch]
    if args.json:
        print_json([row for job in jobs for row in _image_rows(job)])
        return 0
    TablePrinter(_image_columns(time.time())).print(
        [row for job in jobs for row in _image_rows(job) or [job]]
    )
    for job in jobs:
        if error := text_of(job, "LastCheckpointError"):
            tell(f"Job {job_id(job)}'s latest checkpoint failed: {error.rstrip('.')}.")
    if not jobs:
        which = "None of those jobs" if args.names else "No job in the queue"
        print(f"{which} makes checkpoints. A job does with universe = standard, or checkpoint_exit_code.")
    return 0


def _image_rows(job: Ad) -> list[dict[str, Any]]:
    return [{**{name: job[name] for name in _IDENTITY}, **image} for image in images_of(job)]


def _image_columns(now: float) -> list[Column]:
    def of_image(cell: Callable[[Any], str], otherwise: str = "") -> Callable[[Any], str]:
        return lambda row: cell(row) if "Number" in row else otherwise

    return [
        Column("ID", job_id),
        Column("OWNER", lambda row: text_of(row, "Owner")),
        Column("IMAGE", of_image(lambda row: str(row["Number"]), "-"), right=True),
        Column("AGE", of_image(lambda row: duration(max(now - row["Time"], 0))), right=True),
        Column(
            "SIZE",
            of_image(lambda row: "" if row["Server"] == IN_PLACE else format_size(row["Size"])),
            right=True,
        ),
        Column("WORK", of_image(lambda row: duration(row["Work"])), right=True),
        Column("KIND", lambda row: text_of(row, "Kind")),
        Column("KEPT IN", of_image(lambda row: safe(row["Server"]), "no checkpoint yet")),
    ]


async def _servers(args: Namespace) -> int:
    async with connect(args) as pool:
        stores = await pool.image_stores()
    if args.json:
        print_json(stores)
        return 0

    def size(name: str) -> Callable[[Ad], str]:
        return lambda store: format_size(number_of(store, name))

    columns = [Column(name.upper(), partial(text_of, name=name)) for name in ("Name", "Kind", "Domain")]
    columns += [Column("IMAGES", partial(text_of, name="Images"), right=True)]
    columns += [Column(name.upper(), size(name), right=True) for name in ("Used", "Free")]
    TablePrinter(columns).print(stores)
    return 0
