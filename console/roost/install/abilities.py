"""What an installed pool says of its checkpoints and of sensing owners, to go with the verifying jobs."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from typing import Any

from roost.install import places
from roost.install.plan import CHECKPOINT, Plan
from roost.install.remote import Remote
from roost.install.results import Check
from roostd.errors import RoostError

_PATIENCE = 60  # for daemons that have just started to probe CRIU and to report
_PAUSE = 0.5
_LAYERS = ("owners", "checkpoints")


def with_abilities(plan: Plan, entrance: Remote, checks: Mapping[str, Check]) -> dict[str, Check]:
    """A checkpoint server that is down fails its host. It blocks."""
    deadline = time.monotonic() + _PATIENCE
    ran = [name for name, check in checks.items() if check.passed]
    while True:
        slots = _ask(plan, entrance, "status", "--attrs", "Machine,HasCheckpointing")
        able = {slot["Machine"]: slot.get("HasCheckpointing") for slot in slots}
        findings = [each for each in _ask(plan, entrance, "doctor", "--no-ssh") if each["Layer"] in _LAYERS]
        is_starting = any(each["Level"] == "failed" and set(each["Hosts"]) & set(ran) for each in findings)
        if time.monotonic() > deadline or not is_starting:
            break
        time.sleep(_PAUSE)
    judged = {name: check._replace(can_checkpoint=able.get(name)) for name, check in checks.items()}
    for name in dict.fromkeys([*checks, *plan.having(CHECKPOINT)]):
        for finding in (each for each in findings if name in each["Hosts"] and each["Level"] != "ok"):
            check = judged.get(name) or Check(name, True, "Its checkpoint server answers.")
            said = f"{finding['Text']} {finding['Fix']}".strip()
            if finding["Level"] == "failed" and check.passed:
                judged[name] = check._replace(passed=False, text=said)
            else:
                judged[name] = check._replace(notes=(*check.notes, said))
    return judged


def _ask(plan: Plan, entrance: Remote, *words: str) -> list[dict[str, Any]]:
    done = entrance.execute(*places.roost(plan), "--pool", "installed", *words, "--json")
    try:
        return list(json.loads(done.out))
    except ValueError:
        raise RoostError(done.err.strip()) from None
