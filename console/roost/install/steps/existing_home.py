"""A home that the admin has shared already. There is nothing to change, but it must be so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from roost.install.changes import Change
from roost.install.facts import Facts, Problem
from roost.install.step import Site, Step


class ExistingHome(Step):
    name = "existing home"

    def applies(self, site: Site) -> bool:
        return site.plan.home.kind == "existing"

    def problems(self, site: Site) -> Iterator[Problem]:
        path = site.plan.home.path
        advice = 'Mount it there, or write kind = "nfs" or "none" under [home].'
        if not site.facts.home_mark:
            yield site.problem("home", f"{path} is missing or does not answer. {advice}", blocks=True)
            return
        # The folder that most hosts see. It can be on the root disk of one alone: the others are its clones.
        hosts = sorted(site.everyone, key=lambda name: name != site.plan.manager)
        marks = Counter(mark for name in hosts if (mark := site.everyone[name].home_mark))
        sharing = [name for name in hosts if site.everyone[name].home_mark == marks.most_common(1)[0][0]]
        clones = [name for name in sharing if _is_on_root_disk(site.everyone[name], path)][1:]
        if site.name not in sharing or site.name in clones:
            yield site.problem(
                "home", f"{path} is not the folder that {sharing[0]} has. {advice}", blocks=True
            )

    def changes(self, site: Site) -> list[Change]:
        return []


def _is_on_root_disk(facts: Facts, path: str) -> bool:
    mount = facts.mount_of(path)
    return mount is None or mount.path == "/"
