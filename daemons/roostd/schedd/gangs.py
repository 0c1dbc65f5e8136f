"""A wide job's nodes: gathering their slots, and making one story of their news."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from roostd.ads import integer_of, number_of, text_of
from roostd.lang.classad import Ad
from roostd.schedd.activation import needs_sandbox
from roostd.schedd.claims import Claim
from roostd.schedd.jobs import Job, Node, Run, node_id
from roostd.wire.runs import Result, Usage

GATHERING_SECONDS = 5.0  # no slot is held for longer while others are awaited, so nothing can deadlock
_SUMMED = ("RemoteUserCpu", "RemoteSysCpu", "NumPids", "BytesSent", "BytesRecvd")
_GREATEST = ("MemoryUsage", "ResidentSetSize", "DiskUsage")


@dataclass
class Gathering:
    group: str
    deadline: float
    claims: dict[int, Claim] = field(default_factory=dict)  # by node


def nodes_on(claims: Sequence[Claim], run: str, job: Ad) -> list[Node]:
    return [
        Node(
            id=node_id(run, number),
            machine=claim.machine,
            claim=claim.id,
            sandbox=needs_sandbox(job, claim.whole | claim.slot),
            state="working",
            suspended=False,
            usage={},
        )
        for number, claim in enumerate(claims)
    ]


def roster(claims: Sequence[Claim]) -> list[dict[str, Any]]:
    """What every node is told of each."""
    return [
        {
            "host": text_of(claim.whole, "MachineHost", claim.machine),
            "machine": claim.machine,
            "cpus": integer_of(claim.slot, "Cpus"),
        }
        for claim in claims
    ]


def take_usage(run: Run, node: Node, usage: Usage) -> Usage:
    """Returns that of the whole job, whose exit is node 0's."""
    node["usage"] = usage["attributes"]
    if node["state"] == "working" and node["usage"].get("NodeHasExited"):
        node["state"] = "waiting"
    whole = dict(run.nodes[0]["usage"])
    for names, combine in ((_SUMMED, sum), (_GREATEST, max)):
        for name in names:
            if amounts := [number_of(each["usage"], name) for each in run.nodes if name in each["usage"]]:
                total = round(combine(amounts), 2)
                whole[name] = int(total) if total == int(total) and not name.endswith("Cpu") else total
    return {"started": usage["started"], "attributes": whole}


def take_result(job: Job, run: Run, node: Node, result: Result) -> None:
    """The first loss is the job's result, even if node 0 has failed already: that may be why it did."""
    number, is_needed = run.nodes.index(node), _is_needed(job, run, node)
    node["state"], node["suspended"] = "gone", False
    if result["outcome"] == "exited":
        if number == 0:
            run.result = run.result or result
    elif not _has_lost_a_node(run) and (is_needed or result["outcome"] == "held"):
        where = f"node {number} on {node['machine']}"
        if result["outcome"] == "held":
            result = {**result, "reason": f"On {where}: {result['reason']}"}
        elif not run.stop:
            result = {**result, "reason": f"{where} was lost: {result['reason']}"}
        run.result, run.stop = result, run.stop or (result["reason"], "")


def may_finish(job: Job, run: Run) -> bool:
    """Node 0 has exited, and no other is worth waiting for."""
    return run.result is not None and not (
        _waits_for_all(job) and any(node["state"] == "working" for node in run.nodes)
    )


def _is_needed(job: Job, run: Run, node: Node) -> bool:
    """Once node 0 has succeeded, another matters only for its work or its files."""
    succeeded = run.result and run.result["attributes"].get("ExitCode") == 0
    return not succeeded or node["sandbox"] or (_waits_for_all(job) and node["state"] == "working")


def _has_lost_a_node(run: Run) -> bool:
    return run.result is not None and run.result["outcome"] != "exited"


def _waits_for_all(job: Job) -> bool:
    return text_of(job.ad(), "ParallelShutdownPolicy").upper() == "WAIT_FOR_ALL"
