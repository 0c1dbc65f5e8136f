"""The proof that a pool works: a real job on every execute host."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from roost.install import places, services
from roost.install.abilities import with_abilities
from roost.install.fleet import Fleet
from roost.install.htcondor import host as htcondor
from roost.install.operator import Progress, Stage
from roost.install.plan import BUILTIN, EXECUTE, HTCONDOR, Plan
from roost.install.remote import Remote
from roost.install.results import Check, Outcome
from roost.pools.ssh.threads import in_thread
from roostd.errors import RoostError

PATIENCE = 60  # seconds

# An owner's policy may forbid every job just now. This lets the check alone through, and lapses by itself.
_LET_IN = """\
CHECKING = (time() < {until})
IS_CHECK = (TARGET.RoostCheck =?= true && TARGET.Owner =?= "{user}")
IS_OWNER = !$(CHECKING) && ($(IS_OWNER))
START = ifThenElse($(CHECKING) && $(IS_CHECK), true, $(START))
SUSPEND = !$(IS_CHECK) && ($(SUSPEND))
PREEMPT = !$(IS_CHECK) && ($(PREEMPT))
"""
_SUBMIT_FILE = """\
executable = /bin/sh
transfer_executable = false
arguments = "-c 'id -un'"
output = out.$(Process)
should_transfer_files = YES
request_memory = 32
requirements = Machine == "$(host)"
batch_name = roost-install-check
+RoostCheck = true
queue host from (
{hosts}
)
"""


async def verify(plan: Plan, fleet: Fleet, outcome: Outcome | None) -> list[Check]:
    hosts = plan.having(EXECUTE) if outcome is None else _unproven(plan, outcome)
    if not hosts:
        return []
    for name in hosts:
        fleet.operator.show(Progress(name, Stage.VERIFYING, "Running a job"))
    try:
        checks = await _run_jobs(plan, fleet, hosts)
    except RoostError as error:
        checks = {
            name: Check(name, False, f"{plan.entrance} could not submit a job: {error}") for name in hosts
        }

    def conclude(remote: Remote) -> None:
        remote.execute("rm", "-f", places.CHECK_FILE)
        remote.check(*_master(plan).reconfigure().argv)
        if remote.file(places.STATE_LINK).exists:
            remote.note(verified=checks[remote.name].passed)

    await fleet.each(plan, conclude, hosts)
    if plan.pool.engine == BUILTIN:
        with suppress(RoostError):  # then no job ran either, and the checks say why
            checks = await in_thread(with_abilities, plan, await fleet.reach(plan, plan.entrance), checks)
    for check in checks.values():
        fleet.operator.show(Progress(check.host, Stage.DONE if check.passed else Stage.FAILED, check.text))
    return [checks[name] for name in plan.names if name in checks]


def _master(plan: Plan) -> services.Master:
    return htcondor.MASTER if plan.pool.engine == HTCONDOR else services.ROOST


def _unproven(plan: Plan, outcome: Outcome) -> list[str]:
    changed = {each.host for each in outcome.made}
    all_in_doubt = bool(changed & {plan.manager, plan.entrance})
    return [
        name
        for name in plan.having(EXECUTE)
        if name in outcome.review.hosts and name not in outcome.failed and not outcome.rolled_back
        if all_in_doubt or name in changed or not outcome.review.facts[name].notes.get("verified")
    ]


async def _run_jobs(plan: Plan, fleet: Fleet, hosts: list[str]) -> dict[str, Check]:
    entrance = await fleet.reach(plan, plan.entrance)
    account = plan.pool.service_account
    uids = await fleet.each(plan, lambda remote: remote.check("id", "-u", account), {*hosts, entrance.name})
    # A job runs only where its owner has the same uid, and the service account's may have been taken.
    user = account if len({uid for uid in uids.values() if isinstance(uid, str)}) == 1 else "nobody"

    def let_in(remote: Remote) -> None:
        text = _LET_IN.format(until=int(remote.ask("clock")) + 3 * PATIENCE, user=user)
        remote.check("sh", "-ec", 'cat >"$1.new"; mv "$1.new" "$1"', "sh", places.CHECK_FILE, input=text)
        remote.check(*_master(plan).reconfigure().argv)

    checks = {name: Check(name, False, str(uids[name])) for name in hosts if not isinstance(uids[name], str)}
    opened = await fleet.each(plan, let_in, [name for name in hosts if name not in checks])
    checks |= {name: Check(name, False, str(error)) for name, error in opened.items() if error}
    if ready := [name for name in hosts if name not in checks]:
        checks |= {check.host: check for check in await in_thread(_Trial(plan, entrance, user).run, ready)}
    return checks


class _Trial:
    """Does as a user would on a submit host. Every call blocks."""

    def __init__(self, plan: Plan, entrance: Remote, user: str) -> None:
        self._plan = plan
        self._host = entrance
        self._user = user
        self._folder = ""

    def run(self, hosts: Sequence[str]) -> list[Check]:
        self._folder = self._as_user("mktemp", "-d", "/tmp/roost-check-XXXXXX").strip()
        try:
            excused = {check.host: check for check in self._excused(hosts)}
            due = [name for name in hosts if name not in excused]
            return [*excused.values(), *(self._try(due) if due else [])]
        finally:
            with suppress(RoostError):
                self._as_user("rm", "-rf", self._folder)

    def _excused(self, hosts: Sequence[str]) -> list[Check]:
        """In a pool that is at work, some hosts have no room for one more job."""
        try:
            slots: list[dict[str, Any]] = json.loads(self._roost("status", "--json"))
        except RoostError:  # the collector may still be starting; the jobs will tell
            return []
        excuses = {
            name: _excuse([slot for slot in slots if slot.get("Machine") == self._machine(name)])
            for name in hosts
        }
        return [Check(name, True, f"It is {why}, so it took no job.") for name, why in excuses.items() if why]

    def _try(self, hosts: Sequence[str]) -> list[Check]:
        self._as_user(
            "tee",
            f"{self._folder}/check.sub",
            input=_SUBMIT_FILE.format(hosts="\n".join(map(self._machine, hosts))),
        )
        cluster = str(json.loads(self._roost("submit", "check.sub", "--json"))["cluster"])
        try:
            self._roost("wait", cluster, "--timeout", str(PATIENCE))
        except RoostError:
            checks = self._judge(cluster, hosts)
            with suppress(RoostError):
                self._roost("rm", cluster)
            return checks
        return self._judge(cluster, hosts)

    def _judge(self, cluster: str, hosts: Sequence[str]) -> list[Check]:
        outputs = [f"{self._folder}/out.{process}" for process in range(len(hosts))]
        self._host.fetch(outputs)
        checks = []
        for process, name in enumerate(hosts):
            if self._host.file(outputs[process]).text.strip() == self._user:
                checks.append(Check(name, True, f"Job {cluster}.{process} ran there as {self._user}."))
            else:
                checks.append(
                    Check(name, False, f"No job ran there. {self._why(name, f'{cluster}.{process}')}")
                )
        return checks

    def _why(self, name: str, job: str) -> str:
        try:
            slots = json.loads(self._roost("status", "--json"))
            if any(slot.get("Machine") == self._machine(name) for slot in slots):
                return self._roost("why", job).strip()
        except RoostError as error:
            return str(error)
        plan = self._plan
        log = f"{htcondor.STATE}/log/StartLog" if plan.pool.engine == HTCONDOR else "log/startd.log"
        return (
            f"It has not reported to {plan.manager}. Check that it reaches port {plan.ports.collector}, "
            f"and see its {plan.folders.state}/{log}."
        )

    def _machine(self, name: str) -> str:
        return htcondor.machine(self._plan, name) if self._plan.pool.engine == HTCONDOR else name

    def _roost(self, *arguments: str) -> str:
        in_folder = 'cd "$1"; export ROOST_HOME="$1"; shift; exec "$@"'
        return self._as_user(
            "sh", "-ec", in_folder, "sh", self._folder, *places.roost(self._plan), *arguments
        )

    def _as_user(self, *argv: str, input: str = "") -> str:
        done = self._host.execute(*argv, input=input, timeout=2 * PATIENCE, user=self._user)
        if not done.ok:
            raise RoostError(done.err.strip() or f"{argv[0]} failed with status {done.status}.")
        return done.out


def _excuse(slots: Sequence[dict[str, Any]]) -> str:
    states = {slot.get("State") for slot in slots}
    if any(slot.get("Paused") for slot in slots):
        return "paused"
    if "Drained" in states:
        return "drained"
    has_room = any(slot.get("State") != "Claimed" and slot.get("Cpus") for slot in slots)
    return "full of the pool's jobs" if "Claimed" in states and not has_room else ""
