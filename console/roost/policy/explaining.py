"""Why a machine is in its state, and what will happen next."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from roost.display import counted, machine_state, safe
from roost.install.policies import RULES
from roost.policy.clauses import about, joined, reasons
from roost.policy.situation import Situation
from roostd.ads import integer_of, number_of, text_of
from roostd.ckpt.images import takes_orders
from roostd.jobs import JobStatus
from roostd.lang.classad import Expr, Value, references

_NO_LOAD: dict[str, Value] = dict.fromkeys(
    ("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg"), 0
)


class Account(NamedTuple):
    why: str
    next: str


_WHATEVER_THE_POLICY = {
    "Silent": Account("It has stopped reporting.", "It takes part again when its startd is heard from."),
    "Unapproved": Account("No administrator has approved it yet.", "It takes jobs once it is approved."),
    "Reclaimed": Account("Its owner has reclaimed it.", "It takes no job until it is lent again."),
    "Paused": Account("It was paused.", "Its jobs stand still, and it takes no more, until it is resumed."),
    "Set aside": Account(
        "Jobs fail on it that succeed elsewhere.", "It is tried again later, or when resumed."
    ),
    "Drained": Account("It was drained.", "Its jobs run to their end. It takes no more until it is resumed."),
}


def explain(now: Situation) -> Account:
    """By the rules that the machine advertises, since its settings may have changed unread."""
    state, rules = machine_state(now.machine), now.rules
    if state == "Reclaimed" and now.slot.get("JobId"):
        return Account(
            "Its owner has reclaimed it.", "Its jobs are leaving. It takes no more until it is lent."
        )
    if state in _WHATEVER_THE_POLICY:
        return _WHATEVER_THE_POLICY[state]
    if rules.keys() != RULES.keys():
        return _from_start_alone(now, rules)
    if state == "Owner":
        return _with_owner(now, rules)
    if not now.slot.get("JobId"):
        return _free(now, rules)
    if now.slot["State"] == "Preempting":
        return _leaving(now, rules)
    if now.slot["Activity"] == "Retiring":
        return _retiring(now, rules)
    return _suspended(now, rules) if now.slot["Activity"] == "Suspended" else _busy(now, rules)


def _from_start_alone(now: Situation, rules: dict[str, Value]) -> Account:
    if now.slot.get("JobId"):
        why = f"It holds {_job(now)}."
    elif "START" not in rules:
        why = "It holds no job."
    elif now.value(rules["START"]) is False:
        why = _because("It starts no job", "START", rules, now)
    else:
        why = "It holds no job, and START does not rule one out."
    return Account(why, "That depends on rules which it does not advertise.")


def _with_owner(now: Situation, rules: dict[str, Value]) -> Account:
    def is_lent(then: Situation) -> bool:
        return not then.holds(rules["IS_OWNER"])

    if is_lent(now):
        return Account("It was its owner's when it last reported.", "It takes jobs in a moment.")
    rule = "START" if now.value(rules["START"]) is False else "IS_OWNER"
    why = _because("It is its owner's", rule, rules, now)
    if now.slot.get("KeyboardSource") == "" and is_lent(_sensed(now)):
        problem = safe(text_of(now.slot, "KeyboardProblem"))
        return Account(
            f"{why} {problem}".strip(), "Under this policy it starts no job until that is put right."
        )
    if (wait := now.seconds_until(is_lent)) is not None:
        return Account(why, f"{_if_left_alone(rules[rule])} takes jobs {_when(now, wait)}.")
    if (wait := now.supposing(**_NO_LOAD).seconds_until(is_lent)) is not None:
        soonest = f", and {_when(now, wait)} at the soonest" * bool(wait)
        return Account(why, f"It takes jobs once the owner's load has fallen{soonest}.")
    return Account(why, "Time alone will not change that.")


def _free(now: Situation, rules: dict[str, Value]) -> Account:
    if now.machine["State"] != "Unclaimed":
        return Account("It has been matched with a queue's jobs.", "One starts in a moment.")
    if now.slot["Activity"] == "Benchmarking":
        return Account("It is measuring its speed, as RUNBENCHMARKS asks.", "It takes jobs in a few seconds.")
    if now.holds(rules["START"]):
        why = _because("It is free for any job", "START", rules, now)
    else:
        why = _because("It is free, but only for jobs that START accepts", "START", rules, now)
    until = ""
    if isinstance(rules["START"], Expr) or now.holds(rules["IS_OWNER"]):
        wait = now.seconds_until(lambda then: then.holds(rules["IS_OWNER"]))
        if wait is not None:
            until = f" It is its owner's again {_when(now, wait)}."
        elif _typing(now).holds(rules["IS_OWNER"]):
            until = " A key makes it its owner's again."
    return Account(why, f"It runs the next waiting job that it suits.{until}")


def _busy(now: Situation, rules: dict[str, Value]) -> Account:
    def suspends(then: Situation) -> bool:
        return then.holds(rules["WANT_SUSPEND"]) and then.holds(rules["SUSPEND"])

    jobs = integer_of(now.machine, "RunningJobs", 1)
    why = f"It runs {_job(now) if jobs <= 1 else counted(jobs, 'job')}"
    calm = reasons(rules["SUSPEND"], now) if not suspends(now) and now.holds(rules["WANT_SUSPEND"]) else []
    why += f", undisturbed because {joined(calm)}." if calm else "."
    ends = _event(now, "is suspended", rules["WANT_SUSPEND"], rules["SUSPEND"]) + _eviction(now, rules)
    coming = sorted(ends)[:1]
    if takes_orders(now.job):
        saves = _event(now, "is checkpointed", rules["PERIODIC_CHECKPOINT"])
        coming = [save for save in saves if not coming or save < coming[0]] + coming
    sentences = [f"{_job(now).capitalize()} {_in_turn(now, coming)}."] if coming else []
    if not now.holds(rules["PREEMPT"]) and _typing(now).holds(rules["PREEMPT"]):
        sentences.append("A key would evict its jobs.")
    elif not suspends(now) and suspends(_typing(now)):
        sentences.append("A key would suspend its jobs.")
    if isinstance(rules["RANK"], Expr):
        sentences.append("A job that RANK prefers would take the place of one that it does not.")
    return Account(why, " ".join(sentences) or "This policy lets its jobs run to their end.")


def _suspended(now: Situation, rules: dict[str, Value]) -> Account:
    job = _job(now).capitalize()
    goes_on = _event(now, "goes on", rules["CONTINUE"])
    if now.holds(rules["SUSPEND"]):
        why = _because(f"{job} is suspended", "SUSPEND", rules, now)
    elif not now.holds(rules["CONTINUE"]):
        why = _because(f"{job} stays suspended", "CONTINUE", rules, now)
    else:
        why = f"{job} was suspended, and the policy does not hold it back."
        if now.job.get("JobStatus") == JobStatus.SUSPENDED:
            return Account(why, "If a person suspended it, it goes on when they continue it.")
    eviction = _eviction(now, rules)
    if goes_on and not (eviction and eviction[0] < goes_on[0]):
        otherwise = f" Otherwise it {_in_turn(now, eviction)}." if eviction else ""
        return Account(why, f"{_if_left_alone(rules['CONTINUE'])} {_in_turn(now, goes_on)}.{otherwise}")
    if eviction:
        return Account(why, f"It {_in_turn(now, eviction)}, unless CONTINUE holds before then.")
    return Account(why, "It goes on when CONTINUE holds. Time alone will not bring that about.")


def _retiring(now: Situation, rules: dict[str, Value]) -> Account:
    why = f"{_job(now).capitalize()} has to leave, but may first use up its retirement time."
    return Account(why, f"It is evicted {_when(now, _retirement_left(now, rules))}, if it has not ended.")


def _leaving(now: Situation, rules: dict[str, Value]) -> Account:
    job = _job(now).capitalize()
    if now.slot["Activity"] == "Killing":
        return Account(f"{job} is being killed.", "Its slot is free in a moment.")
    why = f"{job} was told to leave, and is saving its work."
    if now.holds(rules["PREEMPT"]):
        why = _because(f"{job} is leaving", "PREEMPT", rules, now)
    spent = number_of(now.slot, "CurrentTime") - number_of(now.slot, "EnteredCurrentActivity")
    left = int(_seconds(now, rules["MACHINEMAXVACATETIME"]) - spent)
    wait = min([left, *(wait for wait, _ in _event(now, "is killed", rules["KILL"]))])
    return Account(why, f"It is killed {_when(now, wait)} at the latest.")


_Event = tuple[int, str]  # seconds from the readings, and what the job then does


def _event(now: Situation, what: str, *rules: Value) -> list[_Event]:
    """One, if all of the rules come to hold."""
    if not all(isinstance(rule, Expr) or now.holds(rule) for rule in rules):
        return []
    wait = now.seconds_until(lambda then: all(map(then.holds, rules)))
    return [] if wait is None else [(wait, what)]


def _eviction(now: Situation, rules: dict[str, Value]) -> list[_Event]:
    events = _event(now, "is evicted", rules["PREEMPT"])
    return [(max(wait, _retirement_left(now, rules)), what) for wait, what in events]


def _retirement_left(now: Situation, rules: dict[str, Value]) -> int:
    offered = _seconds(now, rules["MAXJOBRETIREMENTTIME"])
    usual = 0 if now.job.get("NiceUser") is True else offered
    granted = min(offered, number_of(now.job, "MaxJobRetirementTime", usual))
    return int(number_of(now.slot, "JobStart") + granted - number_of(now.slot, "CurrentTime"))


def _seconds(now: Situation, rule: Value) -> float:
    return number_of({"Seconds": now.value(rule)}, "Seconds")


def _typing(now: Situation) -> Situation:
    return now.supposing(KeyboardIdle=0, ConsoleIdle=0)


def _sensed(now: Situation) -> Situation:
    """As it would be if it could tell that its owner is long gone."""
    return now.supposing(KeyboardSource="a sensor", KeyboardIdle=10**7, ConsoleIdle=10**7, **_NO_LOAD)


def _job(now: Situation) -> str:
    return f"job {safe(text_of(now.slot, 'JobId'))}"


def _because(claim: str, rule: str, rules: dict[str, Value], now: Situation) -> str:
    constant = f"{rule} is {'true' if now.holds(rules[rule]) else 'false'}"
    return f"{claim}, because {joined(reasons(rules[rule], now) or [constant])}."


def _if_left_alone(rule: Value) -> str:
    return "If nobody touches a key, it" if references(rule) & {"keyboardidle", "consoleidle"} else "It"


def _in_turn(now: Situation, events: Sequence[_Event]) -> str:
    return ", and ".join(f"{what} {_when(now, wait)}" for wait, what in events)


def _when(now: Situation, wait: int) -> str:
    left = wait - now.age
    if left < 2:
        return "in a moment"
    if left < 60:
        return f"in {about(left)}"
    clock = time.strftime("%H:%M" if left < 12 * 3600 else "%a %H:%M", time.localtime(time.time() + left))
    return f"in {about(left)} ({clock})"
