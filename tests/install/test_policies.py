import pytest

from roost.install.policies import PRESETS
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
        ("nights", {"ClockDay": 1, "ClockMin": 479}, "START", True),
        ("nights", {"ClockDay": 1, "ClockMin": 480}, "START", False),
        ("nights", {"ClockDay": 5, "ClockMin": 1079}, "PREEMPT", True),
        ("nights", {"ClockDay": 5, "ClockMin": 1080}, "PREEMPT", False),
        ("nights", {"ClockDay": 0, "ClockMin": 720}, "START", True),
        ("always", {"KeyboardIdle": 0}, "START", True),
    ],
)
def test_a_preset_means_what_the_manual_says(tmp_path, policy, machine, rule, holds):
    """Each is read over the others, as a host's own policy is over the pool's."""
    layers = [*PRESETS.values(), PRESETS[policy]]
    (tmp_path / "conf").write_text("".join(f"{k} = {v}\n" for layer in layers for k, v in layer.items()))
    expression = classad.parse(config.Config.load(tmp_path / "conf").get(rule))
    assert classad.evaluate(expression, machine) is holds
