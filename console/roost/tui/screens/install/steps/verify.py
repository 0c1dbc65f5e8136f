"""Step 10: a real job on every execute host, and then the way into the new pool."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from rich.text import Text

from roost.display import counted
from roost.install import saved
from roost.install.plan import EXECUTE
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
            signed("bad", f"{counted(failed, 'host')} ran no job")
            if failed
            else signed("good", "the jobs ran")
        )

    @property
    def names(self) -> list[str]:
        return self.plan.having(EXECUTE)

    def _result(self, name: str) -> tuple[str, str]:
        outcome, checks = self.session.outcome.value, self.session.checks
        if outcome and name in outcome.failed:
            return "warning", f"Left out: {outcome.failed[name]}"
        if checks.value is None:
            return ("bad", checks.error) if checks.error else ("accent", "Running a job…")
        for check in checks.value:
            if check.host == name:
                return "good" if check.passed else "bad", check.text
        return "good", "It ran one before, and has not changed since."

    def table(self, width: int) -> Sequence[Text]:
        return table(("Host", "Result"), [(name, signed(*self._result(name))) for name in self.names], width)

    def about(self, width: int) -> Sequence[Text]:
        plan, (style, text) = self.plan, self._result(self.selected)
        if style != "good":
            self.detail.title(self.selected)
            return remark(style, text, width)
        self.detail.title("From here")
        name, file = plan.pool.name, shlex.quote(str(saved.path_of(plan.pool.name)))
        tips = {
            f"roost --pool {name}": f"opens the console, as {self.key('next_step')} does now.",
            "roost run --wait -- hostname": f"runs a job, for any user but root on {plan.entrance}.",
            f"roost install {file}": "applies the plan again, with no screen.",
        }
        return [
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
