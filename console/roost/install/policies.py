"""The owner-policy presets: their rules, and the plain fields that tune them.

Each sets every rule, so that one can take another's place.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from roostd.errors import RoostError
from roostd.lang.classad import is_name
from roostd.options import OPTIONS

_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]{1,3})?")


class Field(NamedTuple):
    """A setting that reads as a sentence: the label, its value, and the unit."""

    setting: str
    default: str  # as it is stored
    label: str
    unit: str
    help: str
    span: tuple[float, float] | None = None  # of a number as it is shown; None for an attribute's name
    scale: int = 1  # stored units to one that is shown
    step: float = 1

    def shown(self, stored: str) -> str:
        return f"{float(stored) / self.scale:g}" if _NUMBER.fullmatch(stored) else stored

    def stored(self, typed: str) -> str:
        """Raises `RoostError` for what the field cannot hold."""
        typed = typed.strip()
        if self.span is None:
            if not is_name(name := typed.removeprefix("+")):
                raise RoostError("Write an attribute's name: letters, digits and underscores.")
            return name
        (least, most), whole = self.span, self.step >= 1
        if not (_NUMBER.fullmatch(typed) and least <= float(typed) <= most) or (whole and "." in typed):
            raise RoostError(f"Write a {'whole ' * whole}number from {least:g} to {most:g}.")
        return str(int(typed) * self.scale) if whole else f"{float(typed):g}"

    def checked(self, stored: str) -> str:
        """The same for a value in the setting's own unit, which may be finer than the field's steps."""
        if self.span is None:
            return self.stored(stored)
        most = self.span[1] * self.scale
        if not (_NUMBER.fullmatch(stored) and float(stored) <= most):
            raise RoostError(
                f"{self.setting} takes a number{' of seconds' * (self.scale > 1)} up to {most:,.0f}."
            )
        return stored

    def stepped(self, stored: str, steps: int) -> str:
        """Some steps up or down, within the span. What is no number stays as it is."""
        if self.span is None or not _NUMBER.fullmatch(stored):
            return stored
        moved = (round(float(stored) / self.scale / self.step) + steps) * self.step
        return self.stored(f"{round(min(max(moved, self.span[0]), self.span[1]), 3):g}")


class Preset(NamedTuple):
    name: str
    label: str
    meaning: str
    fields: tuple[Field, ...]
    rules: dict[str, str]  # with the macros that they are built from

    @property
    def settings(self) -> dict[str, str]:
        return {field.setting: field.default for field in self.fields} | self.rules


_MINUTES, _HOURS = 60, 3600
# fmt: off
_VACATE_TIME = Field("VACATE_TIME", "600", "Kill after", "minutes vacating",
                     "The time that an evicted job has to save its work and leave.", (1, 1440), _MINUTES)
_DESKTOP_FIELDS = (
    Field("START_IDLE_TIME", "900", "Start after", "minutes idle",
          "With no key or mouse for this long, a job may start.", (1, 1440), _MINUTES),
    Field("BACKGROUND_LOAD", "0.3", "Start up to", "cores of owner's load",
          "Cores that the owner's programs may keep busy while a job starts.", (0, 1024), step=0.1),
    Field("HIGH_LOAD", "0.5", "Suspend from", "cores of owner's load, or a key",
          "When the owner's programs keep this many cores busy, jobs stand still.", (0.1, 1024), step=0.1),
    Field("CONTINUE_IDLE_TIME", "300", "Continue after", "quiet minutes",
          "With no key or mouse for this long, a suspended job goes on.", (1, 1440), _MINUTES),
    Field("MAX_SUSPEND_TIME", "600", "Vacate after", "minutes suspended",
          "A job that has stood still for this long moves to another machine.", (0, 1440), _MINUTES),
    _VACATE_TIME,
    Field("CHECKPOINT_INTERVAL", "10800", "Checkpoint each", "hours",
          "The most work that a standard-universe job loses if its machine dies.", (1, 168), _HOURS),
)
_NIGHTS_FIELDS = (
    Field("OFFICE_OPENS", "8", "Office opens", "o'clock, Monday to Friday",
          "At this hour of the machine's own clock, jobs leave.", (0, 23)),
    Field("OFFICE_CLOSES", "18", "Office closes", "o'clock",
          "From this hour on, jobs may start.", (1, 24)),
)
_GROUP_FIELDS = (
    Field("GROUP_ATTRIBUTE", "InGroup", "Jobs that set", "= true come first",
          "The group's submit files have a line such as +InGroup = true."),
    Field("GROUP_RUN_TIME", "86400", "Theirs run for", "hours at most",
          "After this long, a job of the group is evicted.", (1, 8760), _HOURS),
    Field("GUEST_RUN_TIME", "43200", "Others run for", "hours at most",
          "After this long, any other job is evicted.", (1, 8760), _HOURS),
)
# fmt: on

# Every rule, in the order in which a job meets them, as the startd has it by default.
RULES = {
    name: OPTIONS[name].default
    for name in (
        *("START", "SUSPEND", "CONTINUE", "PREEMPT", "KILL", "PERIODIC_CHECKPOINT", "RANK"),
        *("IS_OWNER", "WANT_SUSPEND", "WANT_VACATE", "MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME"),
    )
}
# HTCondor asks PREEMPT of a running job only if it does not want to suspend it.
_NEVER_SUSPENDING = RULES | {"WANT_SUSPEND": "false"}
_KILLING = {
    "KILL": "time() - EnteredCurrentActivity > $(VACATE_TIME)",
    "MACHINEMAXVACATETIME": "$(VACATE_TIME)",
}

_DESKTOP = RULES | {
    "OWNER_LOAD": "(LoadAvg - CondorLoadAvg)",
    "START": "KeyboardIdle > $(START_IDLE_TIME) && $(OWNER_LOAD) <= $(BACKGROUND_LOAD) && "
    'KeyboardSource =!= ""',
    "SUSPEND": "KeyboardIdle < 60 || $(OWNER_LOAD) >= $(HIGH_LOAD)",
    "CONTINUE": "KeyboardIdle > $(CONTINUE_IDLE_TIME) && $(OWNER_LOAD) <= $(BACKGROUND_LOAD)",
    "PREEMPT": 'Activity == "Suspended" && time() - EnteredCurrentActivity > $(MAX_SUSPEND_TIME)',
    **_KILLING,
    "PERIODIC_CHECKPOINT": "time() - LastPeriodicCheckpoint > $(CHECKPOINT_INTERVAL)",
}
_NIGHTS = _NEVER_SUSPENDING | {
    "OFFICE_HOURS": "(ClockDay >= 1 && ClockDay <= 5 && "
    "ClockMin >= 60 * $(OFFICE_OPENS) && ClockMin < 60 * $(OFFICE_CLOSES))",
    "START": "!$(OFFICE_HOURS)",
    "PREEMPT": "$(OFFICE_HOURS)",
    "VACATE_TIME": _VACATE_TIME.default,
    **_KILLING,
}
_GROUP = _NEVER_SUSPENDING | {
    "IN_GROUP": "(TARGET.$(GROUP_ATTRIBUTE) =?= true)",
    "RANK": "$(IN_GROUP)",
    "PREEMPT": "time() - JobStart > ifThenElse($(IN_GROUP), $(GROUP_RUN_TIME), $(GUEST_RUN_TIME))",
}

CHOICES = {
    preset.name: preset
    for preset in (
        Preset(
            "desktop",
            "Desktop",
            "While the owner is away. A key suspends the job, which later moves on.",
            _DESKTOP_FIELDS,
            _DESKTOP,
        ),
        Preset("nights", "Nights", "Outside office hours, and at weekends.", _NIGHTS_FIELDS, _NIGHTS),
        Preset("always", "Always", "At any time: nobody sits at these.", (), RULES),
        Preset(
            "group",
            "Group first",
            "At any time, but one group's jobs push out the rest, and may run longer.",
            _GROUP_FIELDS,
            _GROUP,
        ),
    )
}
PRESETS = {name: preset.settings for name, preset in CHOICES.items()}
FIELDS = {field.setting: field for preset in CHOICES.values() for field in preset.fields}

_ASCENDING = (
    ("OFFICE_OPENS", "OFFICE_CLOSES", "The office must close after it opens."),
    ("BACKGROUND_LOAD", "HIGH_LOAD", "The load that suspends a job must be above the one that starts it."),
)


def contradictions(values: Mapping[str, str]) -> dict[str, str]:
    """What is wrong among these fields' stored values, by the setting to put right."""
    numbers = {name: float(value) for name, value in values.items() if _NUMBER.fullmatch(value)}
    return {
        high: message
        for low, high, message in _ASCENDING
        if low in numbers and high in numbers and numbers[low] >= numbers[high]
    }
