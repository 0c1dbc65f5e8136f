"""Step 9: the changes as they are made, and the choice when one fails."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from roost.display import counted
from roost.install.operator import Choice, Failure, Progress, Stage
from roost.tui.drawing import meter
from roost.tui.screens.install.page import Report
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import plain, remark, signed, table, wrap
from roost.tui.widgets.canvas import clickable

_CHOICES = {
    "retry": ("Retry", "once you have put it right"),
    "leave_out": ("Skip this host", "a later run goes on from here"),
    "roll_back": ("Roll back", "all of this run, on every host"),
}


class ApplyPage(Report):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    .-narrow ApplyPage > .main.failing { max-height: 34%; }
    """
    label = "Apply"
    heading = "Installing"
    onward = "Verify"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._pointed_at: Failure | None = None

    @classmethod
    def summary(cls, session: Session) -> Text:
        outcome = session.outcome.value
        if outcome is None:
            return signed("bad", "failed") if session.outcome.error else signed("muted")
        if outcome.rolled_back:
            return signed("bad", "rolled back")
        if outcome.failed:
            return signed("warning", f"{counted(len(outcome.failed), 'host')} left out")
        return signed("good", f"{counted(len(outcome.made), 'change')} made")

    def redraw(self) -> None:
        failure = self.session.failure
        if failure and failure is not self._pointed_at:
            self._pointed_at, self.rows.cursor = failure, self.names.index(failure.host)
            self.detail.rewind()
        self.rows.set_class(failure is not None, "failing")
        self.detail.title(signed("bad", f"{failure.host} failed") if failure else self.selected)
        super().redraw()

    def table(self, width: int) -> Sequence[Text]:
        rows = [(name, self._meter(name, max(width // 6, 8)), self._state(name)) for name in self.names]
        return table(("Host", "Progress", "Now"), rows, width)

    def _news(self, name: str) -> list[Progress]:
        return self.session.journal.get(name, [])

    def _reason(self, name: str) -> str:
        """Why a host was left out, before or during the work."""
        outcome, review = self.session.outcome.value, self.session.review.latest
        if outcome:
            return outcome.failed.get(name, "")
        return next((p.message for p in review.problems if p.host == name and p.blocks), "") if review else ""

    def _undone(self, name: str) -> bool:
        return any(each.stage is Stage.UNDOING for each in self._news(name))

    def _meter(self, name: str, width: int) -> Text:
        news = self._news(name)
        if not news or self._undone(name):
            return meter(0, 1, width)
        if news[-1].stage is Stage.DONE:
            return meter(1, 1, width, "good")
        done, total = max((each.done, each.total) for each in news)
        return meter(done, total or 1, width, "bad" if news[-1].stage is Stage.FAILED else "accent")

    def _state(self, name: str) -> Text:
        news = self._news(name)
        if not news:
            reason = self._reason(name)
            return signed("bad", f"Left out: {reason}") if reason else signed("muted", "Waiting")
        match news[-1].stage:
            case Stage.DONE if self._undone(name):
                return signed("muted", "Rolled back")
            case Stage.DONE:
                return signed("good", "Done" if news[-1].total else "Nothing to change")
            case Stage.FAILED:
                return signed("bad", news[-1].text)
            case Stage.WAITING:
                return signed("muted", news[-1].text)
            case Stage.UNDOING:
                return signed("accent", "Rolling back…")
        return signed("accent", news[-1].text or "Connecting…")

    def about(self, width: int) -> Sequence[Text]:
        session, name = self.session, self.selected
        if session.failure:
            return self._failure(session.failure, width)
        if session.outcome.error:
            return remark("bad", session.outcome.error, width)
        outcome = session.outcome.value
        lines = [
            line for each in (outcome.remarks if outcome else ()) for line in remark("warning", each, width)
        ]
        if reason := self._reason(name):
            lines += remark("bad", reason, width)
        if self._undone(name):
            return [*lines, self._state(name)]
        news = self._news(name)
        made = {
            this.text: "accent" if after is None else "bad" if after.stage is Stage.FAILED else "good"
            for this, after in zip(news, [*news[1:], None], strict=False)
            if this.stage is Stage.CHANGING
        }
        # The newest first, so that what happens now is always in sight.
        return [*lines, *(line for text in reversed(made) for line in remark(made[text], text, width))]

    def _failure(self, failure: Failure, width: int) -> list[Text]:
        choices = []
        for action, (verb, meaning) in _CHOICES.items():
            line = Text.assemble((f"{self.key(action)}  ", "key"), f"{verb:<16}", (meaning, "muted"))
            choices.append(clickable(line, partial(self.app.keyboard.invoke, action), self.detail.targets))
        said = [*wrap(plain(failure.summary, "bold"), width), *wrap(plain(failure.error, "bad"), width)]
        both_fit = len(said) + len(choices) < self.detail.size.height
        return [*said, Text(), *choices] if both_fit else [*choices, Text(), *said]

    @property
    def ready(self) -> bool:
        return self.session.installed

    def status(self) -> Text:
        session, outcome = self.session, self.session.outcome.value
        if session.failure:
            return signed("bad", f"{session.failure.host} waits for your choice.")
        if session.outcome.busy:
            done = sum(news[-1].stage in (Stage.DONE, Stage.FAILED) for news in session.journal.values())
            undoing = any(map(self._undone, self.names))
            return signed(
                "accent", "Rolling back…" if undoing else f"Installing: {done} of {len(session.journal)} done"
            )
        if outcome and outcome.rolled_back:
            return signed("bad", "This run was rolled back.")
        if not session.installed:
            return signed("bad", "The manager was not installed.")
        summary = self.summary(session)
        return Text(f"{summary.plain}.", summary.style)

    def suits(self, action: str) -> bool:
        return self.session.failure is not None if action in _CHOICES else super().suits(action)

    def leave(self, first_time: bool) -> None:
        self.session.checks.want()

    def do_retry(self) -> None:
        self.session.choose(Choice.RETRY)

    def do_leave_out(self) -> None:
        self.session.choose(Choice.SKIP)

    async def do_roll_back(self) -> None:
        detail = "Every host loses what this run did to it. What was there before is restored."
        if self.session.failure and await self.app.confirm("Roll back this run?", detail, "Roll back"):
            self.session.choose(Choice.ROLL_BACK)
