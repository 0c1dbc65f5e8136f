"""Acting on nodes: ask where that is due, act, and say what came of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from roost import display
from roost.admin.host_names import in_ranges
from roost.admin.nodes import Order, give_order
from roost.operations import work_at_risk
from roost.tui.dialogs import Ask
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.pipeline import Installation
    from roost.install.plan import Plan
    from roost.install.results import Review
    from roost.tui.app import ConsoleApp

_WORDING = {
    Order.DRAIN: ("Draining", "Its jobs run to their end, and no more start until it is resumed."),
    Order.PAUSE: ("Paused", "Its jobs are suspended, and no more start until it is resumed."),
    Order.RESUME: ("Resumed", "It takes jobs again."),
    Order.APPROVE: ("Approved", "It will run users' jobs, and a submit host is trusted to name its users."),
    Order.RECLAIM: ("Reclaimed", "Its jobs leave at once, and it takes no more until it is lent again."),
    Order.LEND: ("Lent", "Its policy decides again."),
}
_CHANGES_NAMED = 8


async def order(app: ConsoleApp, what: Order, names: Sequence[str]) -> bool:
    """False if the user thought better of it."""
    (done, effect), verb = _WORDING[what], what.value.capitalize()
    if what is Order.DRAIN:
        effect = app.pool.caveats.get(what.needs, effect)
    asks = len(names) > 1 or what not in (Order.RESUME, Order.LEND)
    if names and what is Order.RECLAIM:
        cost = str(await work_at_risk.of_machines(app.pool, names)) or "No job is running there."
        effect = f"{effect} {cost}"
    if not names or (asks and not await app.confirm(f"{verb} {in_ranges(names)}?", effect, verb)):
        return False
    result = await give_order(app.pool, what, names)
    app.report(f"{done} {in_ranges(result.done) or 'nothing'}.", result.problems)
    return True


async def add(app: ConsoleApp) -> None:
    from roost.admin.membership import with_hosts
    from roost.admin.plans import plan_of
    from roost.install.plan import Host, expand_names

    plan = plan_of(app.pool.name)
    note = "A name, or a range such as lab[31-40]. It will run jobs; for other roles, use `roost node add`."
    if not (typed := await app.ask(Ask("Add nodes", note, check=expand_names))):
        return
    names = expand_names(typed)
    installation, review = await _reviewed(app, with_hosts(plan, list(map(Host, names))), names)
    if await app.confirm(f"Add {in_ranges(names)}?", _changes(review), "Add"):
        await _install(app, installation, review, f"Added {in_ranges(names)}.")


async def remove(app: ConsoleApp, names: Sequence[str]) -> None:
    from roost.admin.membership import expel, what_is_lost, without_hosts
    from roost.admin.plans import plan_of

    plan = plan_of(app.pool.name)
    installation, review = await _reviewed(app, without_hosts(plan, names))
    detail = f"It is uninstalled, and its certificate revoked. {what_is_lost(plan, names)} {_changes(review)}"
    if await app.confirm(f"Remove {in_ranges(names)} from the pool?", detail, "Remove"):
        app.notify(f"Uninstalling {in_ranges(names)}…")
        remarks = await expel(plan, app.fleet, names)
        await _install(app, installation, review, f"Removed {in_ranges(names)}.", remarks)


async def _reviewed(app: ConsoleApp, plan: Plan, needed: Sequence[str] = ()) -> tuple[Installation, Review]:
    from roost.install.pipeline import Installation

    app.notify("Looking at the hosts…")
    installation = Installation(plan, app.fleet)
    review = await installation.review()
    if stops := [each for each in review.problems if each.blocks and each.host in {*needed, *plan.servers}]:
        raise RoostError("\n".join(["Nothing was changed.", *map(str, stops)]))
    return installation, review


def _changes(review: Review) -> str:
    summaries = list(dict.fromkeys(each.change.summary for each in review.pending))
    listed = "; ".join(summaries[:_CHANGES_NAMED]) + ("; …" if summaries[_CHANGES_NAMED:] else ".")
    hosts = in_ranges(each.host for each in review.pending)
    return f"{display.counted(len(review.pending), 'change')} on {hosts}: {listed}" if summaries else ""


async def _install(
    app: ConsoleApp, installation: Installation, review: Review, done: str, remarks: Sequence[str] = ()
) -> None:
    app.notify("Changing the hosts. Keep the console open until this ends.")
    outcome = await installation.apply(review)
    failures = [f"{host}: {why}" for host, why in outcome.failed.items()]
    failures += (f"{c.host}: {c.text}" for c in await installation.verify(outcome) if not c.passed)
    app.report("Not all of it went well." if failures else done, [*remarks, *failures])
