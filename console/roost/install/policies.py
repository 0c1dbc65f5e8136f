"""The owner-policy presets, as settings. Each sets every rule, so that one can take another's place."""

from __future__ import annotations

_ALWAYS = {
    "START": "true",
    "SUSPEND": "false",
    "CONTINUE": "true",
    "PREEMPT": "false",
    "KILL": "false",
}
_KILL_AFTER_VACATING = {"VACATE_TIME": "600", "KILL": "time() - EnteredCurrentActivity > $(VACATE_TIME)"}

PRESETS: dict[str, dict[str, str]] = {
    "always": _ALWAYS,
    "desktop": {
        "START_IDLE_TIME": "900",
        "CONTINUE_IDLE_TIME": "300",
        "MAX_SUSPEND_TIME": "600",
        "BACKGROUND_LOAD": "0.3",
        "HIGH_LOAD": "0.5",
        "OWNER_LOAD": "(LoadAvg - CondorLoadAvg)",
        "START": "KeyboardIdle > $(START_IDLE_TIME) && $(OWNER_LOAD) <= $(BACKGROUND_LOAD)",
        "SUSPEND": "KeyboardIdle < 60 || $(OWNER_LOAD) >= $(HIGH_LOAD)",
        "CONTINUE": "KeyboardIdle > $(CONTINUE_IDLE_TIME) && $(OWNER_LOAD) <= $(BACKGROUND_LOAD)",
        "PREEMPT": 'Activity == "Suspended" && time() - EnteredCurrentActivity > $(MAX_SUSPEND_TIME)',
        **_KILL_AFTER_VACATING,
    },
    "nights": {
        "OFFICE_OPENS": "8",
        "OFFICE_CLOSES": "18",
        "OFFICE_HOURS": "(ClockDay >= 1 && ClockDay <= 5 && "
        "ClockMin >= 60 * $(OFFICE_OPENS) && ClockMin < 60 * $(OFFICE_CLOSES))",
        **_ALWAYS,
        "START": "!$(OFFICE_HOURS)",
        "PREEMPT": "$(OFFICE_HOURS)",
        **_KILL_AFTER_VACATING,
    },
}
