"""What only logging in can tell: the installer's review, and probes of what it set up."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from roost.admin.doctor.findings import Finding, failed, passed, warning
from roost.display import counted
from roost.install import places
from roost.install.htcondor import host as htcondor
from roost.install.pipeline import Installation
from roost.install.plan import CHECKPOINT, HTCONDOR, SUBMIT, Plan
from roost.install.plan_file import read_plan
from roost.install.step import Site
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.fleet import Fleet
    from roost.install.remote import Remote
    from roost.install.results import Review

# The layer of each kind of problem, and of each of the installer's steps. Any other is the system's.
_LAYERS = {
    "connection": "ssh",
    "clock": "clocks",
    "firewall": "network",
    "standby": "managers",
    **{name: name for name in ("names", "uids", "certificates", "tokens", "settings", "daemons", "owners")},
    "HTCondor settings": "settings",
    **dict.fromkeys(("HTCondor daemons", "move"), "daemons"),
    **dict.fromkeys(("home", "existing home", "NFS server", "NFS client"), "mounts"),
    **dict.fromkeys(("accounts", "local accounts", "NIS master", "NIS client"), "accounts"),
}
_TRIED = ("firewall", "checkpoints")  # what the facts only suggest, a probe or the daemons can tell
_DIAL = """
import socket, sys
for address, port in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        socket.create_connection((address, int(port)), 3).close()
        print()
    except OSError as error:
        print(error.strerror or error)
"""


async def examine(plan_file: Path, fleet: Fleet) -> list[Finding]:
    try:
        plan = read_plan(plan_file)
        review = await Installation(plan, fleet).review()
    except RoostError as error:
        return [failed("system", "", str(error))]
    install = f"Run `roost install {shlex.quote(str(plan_file))}`."
    found = list(from_review(review, install))
    probes = await fleet.each(plan, lambda remote: list(_probe(remote, review, install)), review.facts)
    for host, probed in probes.items():
        found += [failed("ssh", host, str(probed))] if isinstance(probed, RoostError) else probed
    return found


def from_review(review: Review, install: str) -> Iterator[Finding]:
    for problem in review.problems:
        if problem.kind not in _TRIED:
            report = failed if problem.blocks else warning
            yield report(_LAYERS.get(problem.kind, "system"), problem.host, problem.message)
    for host, step, change in review.pending:
        layer = _LAYERS.get(step, "system")
        # These differ after any upgrade of this computer's Roost, and the daemons say if they are down.
        report = warning if layer in ("system", "settings", "daemons") else failed
        yield report(layer, host, f"It is not as planned. To do: {change.summary}.", install)
    if review.facts:
        yield from _reassurances(review)


def _reassurances(review: Review) -> Iterator[Finding]:
    plan, skews = review.plan, [facts.clock_skew for facts in review.facts.values()]
    yield passed("ssh", f"Root was reached on {counted(len(review.facts), 'host')}.")
    yield passed("clocks", f"They agree within {max(skews) - min(skews):.1f} s.")
    yield passed("names", "Every host resolves the others.")
    if all(name in review.facts for name, _, _ in _doors(plan)):  # no other is dialled
        yield passed("network", "Every host reaches the manager and the queues.")
    yield passed("uids", "Each user has one uid.")
    if review.examined:  # none is while a server is out of reach
        yield passed("system", "The software and its services are as planned.")
        if plan.home.kind != "none":
            yield passed("mounts", f"{plan.home.path} is shared, and answers.")
        if plan.accounts.kind != "existing":
            is_nis = plan.accounts.kind == "nis"
            yield passed("accounts", "NIS answers on every host." if is_nis else "They are in step.")


def _probe(remote: Remote, review: Review, install: str) -> Iterator[Finding]:
    plan, host = review.plan, remote.name
    if plan.home.kind != "none" and remote.file(plan.home.path).kind == "hung":
        fix = "Check its server. It comes back when that does."
        yield failed("mounts", host, f"{plan.home.path} does not answer.", fix)
    if not remote.output(places.python(plan), "-V").ok:  # the software is missing, as the review says
        return
    if plan.pool.engine == HTCONDOR:
        yield from _try_token(Site(plan, plan.host(host), remote, review.facts), install)
    elif (shown := remote.output(*places.certificates(plan, "show"))).ok:
        problem = json.loads(shown.out)["problem"]
        yield from [failed("certificates", host, problem, install)] if problem else []
    doors = [(name, port, what) for name, port, what in _doors(plan) if name != host and name in review.facts]
    targets = [word for name, port, _ in doors for word in (review.facts[name].address, str(port))]
    dialled = remote.execute(places.python(plan), "-I", "-c", _DIAL, *targets, timeout=10 + 3 * len(doors))
    for (name, port, what), error in zip(doors, dialled.out.splitlines(), strict=False):
        if error:
            text = f"It cannot reach the {what} at {name}, port {port}: {error}."
            yield failed(
                "network", host, text, f"If that {what} runs, open the port in the firewall of {name}."
            )


def _try_token(site: Site, install: str) -> Iterator[Finding]:
    """If the collector is out of reach, other checks say so."""
    tried = site.read.output(
        htcondor.release(site).tool("condor_ping"), "-verbose", "-type", "collector", "DAEMON"
    )
    if tried.ok:
        yield passed("tokens", "The manager accepts every host's token.")
    elif re.search("AUTHENTICATE|DENIED|not authorized", tried.out + tried.err):
        yield failed(
            "tokens", site.name, "The manager refuses its token.", f"Delete {htcondor.TOKEN} there. {install}"
        )


def _doors(plan: Plan) -> list[tuple[str, int, str]]:
    if plan.pool.engine == HTCONDOR:
        return [(name, plan.ports.collector, "HTCondor") for name in plan.names]
    schedds = [(name, plan.ports.schedd, "schedd") for name in plan.having(SUBMIT)]
    servers = [(name, plan.ports.checkpoint, "checkpoint server") for name in plan.having(CHECKPOINT)]
    return [*((name, plan.ports.collector, "collector") for name in plan.managers), *schedds, *servers]
