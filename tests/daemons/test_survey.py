"""A large pool is judged in bulk, and must come out as it would machine by machine."""

import random

import pytest

from roostd.lang.classad import Expr
from roostd.matching import matches, whole_machine
from roostd.negotiator import line, placing
from roostd.negotiator.survey import Survey
from tests.support.cores import matchmaker, negotiate, result_of

REQUIREMENTS = (
    *("true", "Mips > 500", "TARGET.Mips <= 300", "500 < Mips", "Mips >= Least", "Mips > Mips / 2 + 200"),
    *("Odd =?= 1", "Odd =?= true", "Odd > 0", "isReal(Odd)", "Odd is undefined", "ROOM == Wish", "Wish"),
    *('member("fast", Tags)', "Fancy", "Cpus >= 2", "Cpus == 1", "Memory > 2 * RequestMemory", "time() > 0"),
    *('eval("Mi" + "ps") > 1 || Mips > 700', 'Machine != "m7"', "Mips > 900 || Room == Wish", "Nested"),
)
RANKS = ("0", "Mips", "-Mips", "Memory", "-Cpus", "Room == Wish", "Fancy", "Odd", 'eval("Mips")')
POLICIES = ("true", "true", "Mips > 200", 'TARGET.Owner != "u1"', "TARGET.Least < Mips", "Cpus > 1", "Nested")
TASTES = (0, 0, 0, 2, Expr('TARGET.Owner == "u2"'), Expr("TARGET.Wish == Room"))


def machine_ad(dice, name):
    cores = dice.choice([1, 2, 4])
    ad = {"Machine": name, "State": "Unclaimed", "Activity": "Idle", "Mips": dice.randrange(1000)}
    ad |= {"Cpus": cores, "TotalCpus": cores, "Memory": 1000 * cores, "TotalMemory": 1000 * cores}
    ad |= {"Requirements": Expr("Start"), "Start": Expr(dice.choice(POLICIES)), "Rank": dice.choice(TASTES)}
    ad |= {dice.choice(["Room", "room"]): dice.choice("abc"), "Tags": dice.sample(["fast", "new", "big"], 2)}
    ad["Fancy"] = dice.choice([True, False, Expr("Mips > 600"), Expr("TARGET.Least > 400")])
    return ad | dice.choice([{}, {"Odd": 1}, {"Odd": 1.0}, {"Odd": True}, {"Odd": "1"}, {"Odd": None}])


def job_ad(dice, requirements=REQUIREMENTS):
    return {
        "Owner": f"u{dice.randrange(4)}",
        "Requirements": Expr(" && ".join(f"({each})" for each in dice.sample(requirements, 2))),
        "Rank": Expr(dice.choice(RANKS)),
        "RequestCpus": dice.choice([1, 1, 2, Expr("TARGET.TotalCpus")]),
        "RequestMemory": dice.choice([100, 900, 1500]),
        "Least": dice.randrange(1000),
        "Wish": dice.choice("abc"),
        "Nested": Expr(dice.choice(["Mips > Least", "Fancy", "true"])),
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_survey_rules_out_most_machines_that_do_not_match_and_none_that_does(seed):
    dice = random.Random(seed)
    rooms = {f"m{n}": machine_ad(dice, f"m{n}") | {"Cpus": 1, "Memory": 1000} for n in range(150)}
    survey, found, misfits = Survey(rooms), 0, 0
    for job in (job_ad(dice) for _ in range(50)):
        ruled_out = result_of(survey.misfits(job))
        fitting = {name for name, room in rooms.items() if matches(job, room)}
        assert not ruled_out & fitting, job
        for name in result_of(survey.misfits(job, as_if_empty=True)):
            assert name not in fitting and not matches(job, whole_machine(rooms[name])), job
        found, misfits = found + len(ruled_out), misfits + len(rooms) - len(fitting)
    assert found > 0.8 * misfits


def decisions(seed):
    """For a pool of which some cores are free, and others long held."""
    dice, maker = random.Random(seed), matchmaker()
    for name in (f"m{n}" for n in range(250)):
        ad = machine_ad(dice, name)
        held = dice.choice([0, ad["Cpus"]])
        claims = [
            {"ClaimId": f"{name}.{n}", "RemoteOwner": dice.choice(["u0", "hog"]), "Cpus": 1, "Memory": 1000}
            | {"EnteredCurrentState": dice.choice([0, 9000])}
            for n in range(held)
        ]
        left = {"Cpus": ad["Cpus"] - held, "Memory": ad["Memory"] - 1000 * held}
        maker.machine_reported(name, ad | left, claims, [], 10_000)
    # A machine that comes to fit only by being carved may have to report first, with a survey or without.
    jobs = [job_ad(dice, [each for each in REQUIREMENTS if each != "Cpus == 1"]) for _ in range(16)]
    groups = {f"g{n}": {"ad": job, "idle": dice.choice([3, 60]), "order": [n]} for n, job in enumerate(jobs)}
    maker.groups_reported(groups, 10_000)
    return negotiate(maker, 10_000)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_the_same_matches_are_made_with_a_survey_as_without(seed, monkeypatch):
    made = []
    for few in (5, 10_000):
        for module in (line, placing):
            monkeypatch.setattr(module, "WORTH_A_SURVEY", few)
        made.append(decisions(seed))
    assert made[0] == made[1] and len(made[0][0]) > 50
