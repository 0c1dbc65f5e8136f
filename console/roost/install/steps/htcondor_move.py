"""The end of a built-in pool that moves to HTCondor. Its files stay, so that the move can be rolled back."""

from __future__ import annotations

import re
from collections.abc import Iterator

from roost.install import places, services
from roost.install.changes import Change, run
from roost.install.facts import Problem
from roost.install.htcondor import history, host
from roost.install.plan import HTCONDOR
from roost.install.step import Site, Step
from roost.install.steps import daemons

_SET_BY_HAND = (f"{places.SETTINGS}/pool.conf", f"{places.SETTINGS}/set.conf")
_SETTING = re.compile(r"^(?!ROOST_|REVOKED_|APPROVED_)([\w.]+)\s*=", re.M)
_SECONDS = 3600


class HtcondorMove(Step):
    name = "move"
    engine = HTCONDOR
    files = (daemons.UNIT_FILE, daemons.INIT_SCRIPT, places.ENGINE_FILE, *_SET_BY_HAND)

    def applies(self, site: Site) -> bool:
        return super().applies(site) and site.read.file(_starter(site)).exists

    def problems(self, site: Site) -> Iterator[Problem]:
        names = sorted(
            {name for path in _SET_BY_HAND for name in _SETTING.findall(site.read.file(path).text)}
        )
        if names and not site.read.file(places.ENGINE_FILE).exists:
            message = (
                f"What `roost config set` stored is not carried over: {', '.join(names)}. "
                "Put what still counts under [settings]."
            )
            yield site.problem("settings", message)

    def changes(self, site: Site) -> Iterator[Change]:
        facts, plan = site.facts, site.plan
        carry_over = run(
            places.python(plan), "-I", "-m", history.__name__, plan.folders.state, timeout=_SECONDS
        )
        yield from site.ensure(
            "Stop the built-in daemons for good, and hand their history to HTCondor",
            host.CHOSEN,
            then=[
                *services.stop(facts, daemons.SERVICE),
                carry_over,
                *services.disable(facts, daemons.SERVICE),
            ],
            needed=site.runs(services.ROOST),
            undo=services.enable(facts, daemons.SERVICE),
            after_undo=[services.resume(facts, daemons.SERVICE, _starter(site))],
            all_or_nothing=True,
        )


def _starter(site: Site) -> str:
    return daemons.UNIT_FILE if site.facts.systemd else daemons.INIT_SCRIPT
