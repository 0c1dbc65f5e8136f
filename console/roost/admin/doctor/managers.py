"""Whether the pool could lose its manager just now, and what it lacks once it has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from roost.admin.doctor.findings import Finding, failed, passed, warning
from roost.admin.managers import leadership

if TYPE_CHECKING:
    from roostd.lang.classad import Ad


def check_managers(daemons: Sequence[Ad]) -> Iterator[Finding]:
    if (found := leadership(daemons)) is None:
        return
    leader, other = found.leader, found.other
    if found.has_failed_over:
        text = (
            f"The standby leads, in place of {other}. While that host is down, no host can be added or "
            "removed, and no certificate is renewed."
        )
        fix = f"Bring back {other}, with its collector and negotiator. It then takes the lead by itself."
        yield warning("managers", leader, text, "" if found.in_step else fix)
    elif found.in_step:
        # With its host, so that it stands beside what the plan leaves uncovered.
        yield passed("managers", f"It leads, and its standby, {other}, is in step.")._replace(hosts=(leader,))
    else:
        text = f"The standby is not in step with {leader}, so it would take over with old news or not at all."
        fix = f"See `roost daemon list {other}`, and `roost daemon log collector@{leader}`."
        yield failed("managers", other, text, fix)
