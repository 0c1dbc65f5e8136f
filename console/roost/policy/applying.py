"""Putting a policy in force: what that would touch, and doing it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from roost.admin.host_names import in_ranges
from roost.display import counted
from roost.install.policies import RULES
from roost.operations import work_at_risk
from roost.policy.clauses import joined
from roost.policy.rules import Policy
from roost.policy.scopes import Scope, Scopes
from roost.policy.situation import Situation, situation_of
from roost.pools.base import Pool
from roostd.ads import text_of
from roostd.lang.classad import Ad, Value, references
from roostd.query import Query, Table

_NAMED = 60  # characters of hosts' names, past which they are only counted


async def consequences(pool: Pool, scope: Scope, policy: Policy) -> list[str]:
    """Sentences on the machines that it reaches, and on what happens there at once."""
    chosen = Query(names=(scope.machine,) if scope.machine else (), attrs=("Name",))
    names = [text_of(ad, "Name") for ad in (await pool.query(Table.MACHINES, chosen)).rows]
    scopes = await Scopes(pool).of_each([scope.machine] if scope.machine else names)
    rules = {name: each.under(scope, policy).rules for name, each in scopes.items()}
    changing = {name: new for name, new in rules.items() if new != scopes[name].policy.rules}
    sentences = [f"It changes the rules of {_named(list(changing)) if changing else 'no machine'}."]
    sentences += await _at_once(pool, changing)
    if not scope.machine:
        sentences += _exceptions(scopes, [name for name in names if name not in scopes])
    return sentences


async def apply(pool: Pool, scope: Scope, policy: Policy) -> list[str]:
    """Returns a sentence for each host that has not taken it yet."""
    changes = {scope.stored_as[name]: text for name, text in policy.settings.items()}
    return await pool.configure_all(changes, scope.host)


async def take_back(pool: Pool, scope: Scope) -> list[str]:
    """Forgets all that was applied to this scope, so that the pool's policy or the files' holds again."""
    return await pool.configure_all(dict.fromkeys(scope.stored_as.values()), scope.host)


def after_taking_back(scope: Scope) -> str:
    follows = "the pool's policy, or the one in its settings files" if scope.machine else "its settings files"
    return (
        f"Every rule and field that was set here or by `roost config set` is forgotten. "
        f"{'It' if scope.machine else 'Each machine without its own'} then follows {follows}, at once."
    )


def _exceptions(scopes: Mapping[str, Scope], unheard: list[str]) -> Iterator[str]:
    whole = [name for name, each in scopes.items() if RULES.keys() <= each.own.keys()]
    if whole:
        yield f"A policy of its own stays on {_named(whole)}."
    if partly := {name: each.own for name, each in scopes.items() if each.own and name not in whole}:
        kept = sorted({setting for own in partly.values() for setting in own})
        yield f"What is set for {_named(list(partly))} alone stays: {', '.join(kept)}."
    if planned := [name for name, each in scopes.items() if each.planned and name not in whole]:
        yield f"It replaces the policy that the install plan gave {_named(planned)}."
    if unheard:
        yield f"It reaches {_named(unheard)} when that answers again."


async def _at_once(pool: Pool, changing: Mapping[str, Mapping[str, Value]]) -> list[str]:
    if not changing:
        return []
    slots = (await pool.query(Table.SLOTS, Query(names=tuple(changing)))).rows
    read = {name for rules in changing.values() for rule in rules.values() for name in references(rule)}
    attrs = ("GlobalJobId", *work_at_risk.ATTRS, *sorted(read - {"*"}))
    on_machines = Query(constraint="JobStatus == 2 || JobStatus == 7", attrs=attrs)
    jobs: dict[Value, Ad] = {}
    if any(slot.get("JobId") for slot in slots):
        jobs = {text_of(job, "GlobalJobId"): job for job in (await pool.query(Table.JOBS, on_machines)).rows}
    effects: list[tuple[str, Ad]] = []
    for slot in slots:
        if rules := changing.get(text_of(slot, "Machine")):
            now = situation_of(slot, slot, jobs.get(text_of(slot, "GlobalJobId"), {}))
            effects.append((_effect(now.under(rules), rules), now.job))
    counts = Counter(effect for effect, _ in effects)
    clauses = [
        words.format(counted(count, noun))
        for effect, noun, words in (
            ("evicted", "job", "evicts {}"),
            ("suspended", "job", "suspends {}"),
            ("continued", "job", "continues {}"),
            ("closed", "machine", "closes {} to new jobs"),
            ("opened", "machine", "opens {} to jobs"),
        )
        if (count := counts[effect])
    ]
    risk = work_at_risk.risk_of((job for effect, job in effects if effect == "evicted"), time.time())
    outcome = f"it {joined(clauses)}" if clauses else "no job is disturbed"
    return [f"As things stand, {outcome}.", *filter(None, [str(risk)])]


def _effect(now: Situation, rules: Mapping[str, Value]) -> str:
    slot = now.slot
    if slot.get("Reclaimed") or slot.get("Paused") or slot["State"] in ("Preempting", "Drained"):
        return ""
    if slot.get("JobId"):
        if now.holds(rules["PREEMPT"]):
            return "evicted"
        if slot["Activity"] == "Suspended":
            return "continued" * now.holds(rules["CONTINUE"])
        return "suspended" * (now.holds(rules["WANT_SUSPEND"]) and now.holds(rules["SUSPEND"]))
    owned = now.holds(rules["IS_OWNER"])
    if slot.get("SlotType") == "Dynamic" or owned == (slot["State"] == "Owner"):
        return ""
    return "closed" if owned else "opened"


def _named(machines: list[str]) -> str:
    names = in_ranges(machines)
    return names if len(names) <= _NAMED else counted(len(machines), "machine")
