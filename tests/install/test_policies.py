import pytest

from roost.install.policies import FIELDS, PRESETS, RULES, contradictions
from roostd.errors import RoostError
from roostd.lang import classad, config

AWAY = {"KeyboardIdle": 1000, "LoadAvg": 2.1, "CondorLoadAvg": 2.0, "Activity": "Busy"}
LONG_AGO = {"EnteredCurrentActivity": 0}


@pytest.mark.parametrize(
    ("policy", "machine", "rule", "holds"),
    [
        ("desktop", AWAY, "START", True),
        ("desktop", AWAY | {"KeyboardIdle": 800}, "START", False),
        ("desktop", AWAY | {"LoadAvg": 2.4}, "START", False),
        ("desktop", AWAY, "SUSPEND", False),
        ("desktop", AWAY | {"KeyboardIdle": 2}, "SUSPEND", True),
        ("desktop", AWAY | {"LoadAvg": 2.6}, "SUSPEND", True),
        ("desktop", AWAY | {"KeyboardIdle": 200}, "CONTINUE", False),
        ("desktop", AWAY | {"KeyboardIdle": 400}, "CONTINUE", True),
        ("desktop", AWAY | LONG_AGO, "PREEMPT", False),
        ("desktop", AWAY | LONG_AGO | {"Activity": "Suspended"}, "PREEMPT", True),
        ("desktop", AWAY | {"KeyboardSource": ""}, "START", False),
        ("desktop", {"CurrentTime": 10801, "LastPeriodicCheckpoint": 0}, "PERIODIC_CHECKPOINT", True),
        ("desktop", {"CurrentTime": 10799, "LastPeriodicCheckpoint": 0}, "PERIODIC_CHECKPOINT", False),
        ("nights", {"ClockDay": 1, "ClockMin": 479}, "START", True),
        ("nights", {"ClockDay": 1, "ClockMin": 480}, "START", False),
        ("nights", {"ClockDay": 5, "ClockMin": 1079}, "PREEMPT", True),
        ("nights", {"ClockDay": 5, "ClockMin": 1080}, "PREEMPT", False),
        ("nights", {"ClockDay": 0, "ClockMin": 720}, "START", True),
        ("always", {"KeyboardIdle": 0}, "START", True),
    ],
)
def test_a_preset_means_what_the_manual_says(tmp_path, policy, machine, rule, holds):
    assert classad.evaluate(expression(tmp_path, policy, rule), machine) is holds


def expression(folder, policy, rule):
    """Each is read over the others, as a host's own policy is over the pool's."""
    layers = [*PRESETS.values(), PRESETS[policy]]
    (folder / "conf").write_text("".join(f"{k} = {v}\n" for layer in layers for k, v in layer.items()))
    return classad.parse(config.Config.load(folder / "conf").get(rule))


@pytest.mark.parametrize(
    ("job", "first", "hours"),
    [({"InGroup": True}, True, 24), ({"InGroup": False}, False, 12), ({}, False, 12)],
)
def test_the_group_ranks_first_and_runs_longer(tmp_path, job, first, hours):
    assert classad.evaluate(expression(tmp_path, "group", "RANK"), {}, job) is first
    preempt = expression(tmp_path, "group", "PREEMPT")
    ads = [{"JobStart": 0, "CurrentTime": hours * 3600 + late} for late in (0, 1)]
    assert [classad.evaluate(preempt, ad, job) for ad in ads] == [False, True]


def test_every_preset_sets_every_rule():
    assert all(RULES.keys() <= preset.keys() for preset in PRESETS.values())


@pytest.mark.parametrize(
    ("setting", "typed", "stored"),
    [
        ("START_IDLE_TIME", "20", "1200"),
        ("HIGH_LOAD", "1.50", "1.5"),
        ("GROUP_ATTRIBUTE", "+Physics", "Physics"),
    ],
)
def test_a_field_stores_what_is_typed_in_the_settings_own_unit(setting, typed, stored):
    assert FIELDS[setting].stored(typed) == stored
    assert FIELDS[setting].stored(FIELDS[setting].shown(stored)) == stored


@pytest.mark.parametrize(
    ("setting", "typed"),
    [("START_IDLE_TIME", "1.5"), ("OFFICE_OPENS", "24"), ("HIGH_LOAD", "nan"), ("GROUP_ATTRIBUTE", "a || b")],
)
def test_a_field_refuses_what_it_cannot_hold(setting, typed):
    with pytest.raises(RoostError, match="Write a"):
        FIELDS[setting].stored(typed)


def test_a_field_steps_within_its_span():
    load, idle = FIELDS["BACKGROUND_LOAD"], FIELDS["START_IDLE_TIME"]
    assert [load.stepped("0.3", 1), load.stepped("0.1", -5), idle.stepped("900", -1)] == ["0.4", "0", "840"]
    assert idle.stepped("15 * $(MINUTE)", 1) == "15 * $(MINUTE)"


def test_fields_that_contradict_each_other_are_named():
    assert list(contradictions({"BACKGROUND_LOAD": "0.5", "HIGH_LOAD": "0.5"})) == ["HIGH_LOAD"]
    assert not any(map(contradictions, PRESETS.values()))
