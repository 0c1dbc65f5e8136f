"""Made-up owners, whose keys and load go through the collector's own recorder."""

import random

from roostd.collector.recorder import Recorder
from roostd.presence import day_and_minute


def office_readings(seed, start, end, every=60):
    """Yields times and ads of someone who types through most office hours, and now and then compiles."""
    chance, last_key, typing, load = random.Random(seed), start - 5000, False, 0.0
    for now in range(start, end + 1, every):
        day, minute = day_and_minute(0, now)
        at_work = 1 <= day <= 5 and 9 * 60 <= minute < 17 * 60
        typing = at_work and typing != (chance.random() < 0.05)
        last_key = now if typing else last_key
        if chance.random() < (0.2 if load else 0.004):
            load = 0.0 if load else 1.0
        idle = dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), now - last_key)
        yield now, {**idle, "LoadAvg": load, "CondorLoadAvg": 0, "ClockDay": day, "ClockMin": minute}


def office_spells(seed, start, end):
    recorder = Recorder()
    for now, ad in office_readings(seed, start, end):
        recorder.observe("desk", ad, now)
    return [spell for _, spell in recorder.take_unsaved()]
