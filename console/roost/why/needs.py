"""A job's needs one by one: which machines meet each, and how near the rest come."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from roost.why.checkpoints import cannot_checkpoint, cannot_restore
from roost.why.findings import Clause
from roost.why.machines import Machine
from roost.why.tools import no_jvm, no_runtime, runtimes_for
from roost.why.words import clipped, listed, quantity
from roostd.ads import text_of
from roostd.containers import image_of
from roostd.jobs import JAVA, STANDARD
from roostd.lang.classad import ERROR, Ad, Expr, attribute, evaluate, is_true, lookup, unparse
from roostd.lang.classad.clauses import comparison, conjuncts, foreign_names
from roostd.matching import NOT_ON, RESOURCES, Resource, amount, has_tools, has_tried, reaches_files

_MOST_CLAUSES = 30
_MOST_NAMES = 3
_NOUNS = {"Memory": " of memory", "Disk": " of disk"}


class Among(NamedTuple):
    """The machines that come nearest to meeting a need."""

    machines: Sequence[Machine]
    which: str  # empty if they are all there are

    @property
    def offers(self) -> list[Ad]:
        return [offer for machine in self.machines for offer in machine.offers]


class Need(NamedTuple):
    text: str
    is_met: Callable[[Machine], bool]
    shortfall: Callable[[Among], str]


def clause_table(job: Ad, machines: Sequence[Machine]) -> list[Clause]:
    tests: list[tuple[str, Callable[[Machine], bool]]] = [
        *((need.text, need.is_met) for need in _needs(job, machines)),
        ("is lent by its owner now", lambda each: each.is_lent(job) and not each.draining),
        ("has room for the job now", lambda each: each.has_room(job)),
    ]
    remaining = set(machines)
    table = [Clause("is in the pool", len(machines), len(machines))]
    for text, is_met in tests:
        passing = set(filter(is_met, machines))
        remaining &= passing
        table.append(Clause(text, len(passing), len(remaining)))
    return table


def nearest_miss(job: Ad, machines: Sequence[Machine]) -> str:
    """For a job that no machine fits: the need that stops it, and the best that there is."""
    passing: dict[Need, set[Machine]] = {}
    for need in _needs(job, machines):
        passing[need] = set(filter(need.is_met, machines))
        if not passing[need]:
            return need.shortfall(Among(machines, ""))
    for need in reversed(passing):
        others = [met for other, met in passing.items() if other is not need]
        nearest = [machine for machine in machines if all(machine in met for met in others)]
        if nearest and passing[need].isdisjoint(nearest):
            return need.shortfall(Among(nearest, " that meets its other needs"))
    return "each of its needs is met by some machine, but no machine meets them all"


def _needs(job: Ad, machines: Sequence[Machine]) -> Iterator[Need]:
    for resource in RESOURCES:
        if job.get(resource.request, resource.default) != 0:
            yield _resource_need(job, resource, machines[0].offers[0])
    for clause in _clauses(job):
        yield Need(
            f"meets {clipped(clause.text)}",
            partial(_meets, job, clause),
            partial(_clause_shortfall, job, clause),
        )
    if job.get("ShouldTransferFiles") == "NO":
        yield Need(
            "shares the job's file system",
            lambda each: reaches_files(each.offers[0], job),
            lambda among: f"has should_transfer_files = NO; no machine{among.which} shares its file system",
        )
    if job.get("JobUniverse") == JAVA:
        yield Need("has a JVM", partial(_has_tools, job), lambda among: no_jvm(among.offers, among.which))
    elif image := image_of(job):
        yield Need(
            f"has {runtimes_for(image)}",
            partial(_has_tools, job),
            lambda among: no_runtime(image, among.offers, among.which),
        )
    if job.get("JobUniverse") == STANDARD:
        yield Need(
            "can checkpoint",
            lambda each: "CheckpointPlatform" in each.offers[0],
            lambda among: cannot_checkpoint(among.offers, among.which),
        )
    if job.get("JobUniverse") == STANDARD and (platform := job.get("LastCheckpointPlatform")):
        yield Need(
            "can restore its checkpoint",
            lambda each: each.offers[0].get("CheckpointPlatform") == platform,
            lambda among: cannot_restore(job, among.offers, among.which),
        )
    if sent_to := text_of(job, "MigrateTo"):
        yield Need(
            f"is {clipped(sent_to)}, where it was sent",
            lambda each: each.name == sent_to,
            lambda among: (
                f"was sent to {clipped(sent_to)}, which is not a machine{among.which or ' of the pool'}"
            ),
        )
    if NOT_ON in job:
        yield Need(
            "has not failed to start it",
            lambda each: not has_tried(job, each.offers[0]),
            lambda among: f"it could not start on any machine{among.which or ' of the pool'}",
        )
    yield Need("has a policy that allows the job", lambda each: each.is_willing(job), partial(_refusal, job))


def _has_tools(job: Ad, machine: Machine) -> bool:
    return has_tools(machine.offers[0], job)


def _resource_need(job: Ad, resource: Resource, sample: Ad) -> Need:
    request, name = job.get(resource.request, resource.default), resource.free
    command = f"request_{name.lower()}"

    def offered(offer: Ad) -> int:
        return amount(offer.get(name), offer, job) or 0

    def is_met(machine: Machine) -> bool:
        for offer in machine.offers:
            wanted = amount(request, job, offer)
            if wanted is not None and wanted <= offered(offer):
                return True
        return False

    def shortfall(among: Among) -> str:
        largest = max(among.offers, key=offered)
        wanted, most = amount(request, job, largest), offered(largest)
        if wanted is None:
            return f"{command} = {clipped(unparse(request))} is not a number of zero or more"
        needs = f"needs {quantity(name, wanted)}{_NOUNS.get(name, '')}"
        if not most:
            return f"{needs}; no machine{among.which} has any"
        has = quantity(name, most)
        if has == quantity(name, wanted):  # rounded alike
            has = "a little less"
        return f"{needs}; the largest machine{among.which} has {has}"

    wanted = amount(request, job, sample)
    text = clipped(unparse(request)) if wanted is None else quantity(name, wanted) + _NOUNS.get(name, "")
    return Need(f"has {text} ({command})", is_met, shortfall)


def _clauses(job: Ad) -> list[Expr]:
    clauses = conjuncts(job.get("Requirements", True), job)
    if len(clauses) > _MOST_CLAUSES:
        clauses[_MOST_CLAUSES:] = [Expr(" && ".join(f"({rest})" for rest in clauses[_MOST_CLAUSES:]))]
    return clauses


def _meets(job: Ad, clause: Expr, machine: Machine) -> bool:
    return any(is_true(evaluate(clause, job, offer)) for offer in machine.offers)


def _clause_shortfall(job: Ad, clause: Expr, among: Among) -> str:
    needs, offers = f"requires {clipped(clause.text)}", among.offers
    names = foreign_names(clause, job)
    for name in names:
        if all(lookup(offer, name) is None for offer in offers):
            return f"{needs}; no machine{among.which} has {clipped(name)}{_slip(name, names, offers)}"
    if all(evaluate(clause, job, offer) is ERROR for offer in offers):
        return (
            f"{needs}, which cannot be worked out: look for text compared with a number, or a wrong function"
        )
    if not names:
        return f"{needs}, which is not true of this job"
    return "; ".join([needs, *(_best_on_offer(job, clause, name, among) for name in names[:_MOST_NAMES])])


def _slip(unknown: str, names: list[str], offers: list[Ad]) -> str:
    """What the user may have meant by a name that no machine has."""
    from difflib import get_close_matches

    known = {key.lower(): key for offer in offers for key in offer}
    values = {lookup(offer, name) for name in names for offer in offers if type(lookup(offer, name)) is str}
    if unknown.lower() in {str(value).lower() for value in values}:
        return f' (text needs quotes: "{clipped(unknown)}")'
    close = get_close_matches(unknown.lower(), known, n=1, cutoff=0.8) if len(unknown) < 64 else []
    return f" (did you mean {clipped(known[close[0]])}?)" if close else ""


def _best_on_offer(job: Ad, clause: Expr, name: str, among: Among) -> str:
    values = [attribute(offer, name, job) for offer in among.offers]
    numbers = [value for value in values if isinstance(value, (int, float)) and abs(value) < 1 << 63]
    compared = comparison(clause)
    if numbers and compared and compared.operator[0] in "<>":
        wants_more = (compared.operator[0] == ">") == (name in foreign_names(compared.left, job))
        extreme, best = ("most", max(numbers)) if wants_more else ("least", min(numbers))
        return f"the {extreme} that any machine{among.which} has is {quantity(name, best)}"
    distinct = listed(dict.fromkeys(unparse(value) for value in values if value is not None) or ["undefined"])
    return f"the machines{among.which.replace('meets', 'meet')} have {clipped(name)} {distinct}"


def _refusal(job: Ad, among: Among) -> str:
    machine = among.machines[0]
    offer = machine.at_best[0]
    if isinstance(problems := offer.get("Problems"), list) or "Doubts" in offer:
        sentences = [*(problems if isinstance(problems, list) else ()), offer.get("Doubts", "")]
        said = " ".join(map(str, sentences)).rstrip(". ")
        return f"every machine{among.which} refuses it; {clipped(machine.name)} says: {said}"
    rules = conjuncts(offer.get("Requirements", True), offer)
    rule = next((rule.text for rule in rules if not is_true(evaluate(rule, offer, job))), "something else")
    return f"every machine{among.which} refuses it; the policy of {clipped(machine.name)} is {clipped(rule)}"
