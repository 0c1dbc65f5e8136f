"""Step 10: a real job on every execute host, and then the way into the new pool."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from rich.text import Text

from roost.display import counted
from roost.install import saved
from roost.install.plan import EXECUTE
from roost.install.results import Check
from roost.tui.screens.install.names import ranges
from roost.tui.screens.install.page import Report
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import plain, remark, signed, table, wrap


class VerifyPage(Report):
    label = "Verify"
    heading = "A real job on every execute host"
    onward = "Open the pool"

    @classmethod
    def summary(cls, session: Session) -> Text:
        checks = session.checks.value
        if checks is None:
            return signed("muted")
        failed = sum(not check.passed for check in checks)
        return (
            signed("bad", f"{counted(failed, 'host')} failed") if failed else signed("good", "the jobs ran")
        )

    @property
    def names(self) -> list[str]:
        checked = {check.host for check in self.session.checks.value or ()}
        return [host.name for host in self.plan.hosts if EXECUTE in host.roles or host.name in checked]

    def _check(self, name: str) -> Check | None:
        return next((check for check in self.session.checks.value or () if check.host == name), None)

    def _result(self, name: str) -> tuple[str, str]:
        outcome, checks = self.session.outcome.value, self.session.checks
        if outcome and name in outcome.failed:
            return "warning", f"Left out: {outcome.failed[name]}"
        if checks.value is None:
            return ("bad", checks.error) if checks.error else ("accent", "Running a job…")
        if check := self._check(name):
            return "good" if check.passed else "bad", check.text
        return "good", "It ran one before, and has not changed since."

    def table(self, width: int) -> Sequence[Text]:
        if not any(check.can_checkpoint is not None for check in self.session.checks.value or ()):
            return table(("Host", "Result"), [(n, signed(*self._result(n))) for n in self.names], width)
        rows = [(name, self._abilities(name), signed(*self._result(name))) for name in self.names]
        return table(("Host", "Checkpoints", "Result"), rows, width)

    def _abilities(self, name: str) -> Text:
        check = self._check(name)
        if check is None or check.can_checkpoint is None:
            return signed("warning", "see the note") if check and check.notes else Text()
        if not check.can_checkpoint:
            return signed("warning", "no")
        return signed("warning", "yes, with a note") if check.notes else signed("good", "yes")

    def about(self, width: int) -> Sequence[Text]:
        plan, (style, text) = self.plan, self._result(self.selected)
        check = self._check(self.selected)
        notes = [line for note in (check.notes if check else ()) for line in remark("warning", note, width)]
        self.detail.title("From here" if style == "good" and not notes else self.selected)
        if style != "good":
            return [*remark(style, text, width), *notes]
        name, file = plan.pool.name, shlex.quote(str(saved.path_of(plan.pool.name)))
        tips = {
            f"roost --pool {name}": f"opens the console, as {self.key('next_step')} does now.",
            "roost run --wait -- hostname": f"runs a job, for any user but root on {plan.entrance}.",
            f"roost install {file}": "applies the plan again, with no screen.",
        }
        return [*notes, *[Text()] * bool(notes)] + [
            line
            for command, effect in tips.items()
            for line in (*wrap(plain(command, "accent"), width), *wrap(effect, width, "  "))
        ]

    @property
    def ready(self) -> bool:
        return not self.session.checks.busy

    def status(self) -> Text:
        if self.session.checks.busy:
            return signed("accent", "Waiting for the jobs…")
        outcome = self.session.outcome.value
        unproven = [name for name in self.names if self._result(name)[0] != "good"]
        if lacking := [*(outcome.failed if outcome else ()), *unproven]:
            return signed("warning", f"{self.plan.pool.name} lacks {ranges(lacking)}.")
        return signed("good", f"{self.plan.pool.name} is ready.")

    def do_retry(self) -> None:
        self.session.checks.renew()
