"""Step 8: every change on every host. What is alike on several hosts is said once."""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from roost.display import counted
from roost.install.changes import Change, Run
from roost.install.operator import Stage
from roost.install.results import Review
from roost.install.steps import STEPS
from roost.tui.screens.install.names import ranges
from roost.tui.screens.install.page import Confirmation, Report
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import diff, plain, remark, severity, signed, table, wrap


class _Item(NamedTuple):
    style: str  # of a problem; empty for a change
    text: str
    diffs: dict[str, str]  # by host


def _items(review: Review, only: str) -> list[_Item]:
    """The problems, worst first, and then the changes in the order of work."""
    order = {step.name: place for place, step in enumerate(STEPS)}
    problems = sorted(review.problems, key=lambda each: not each.blocks)
    pending = sorted(review.pending, key=lambda each: order[each.step])
    entries = [(each.host, severity([each]), each.message, "") for each in problems]
    shared = Counter(_for_any_host(host, change.summary) for host, _, change in pending if not only)
    for host, _, change in pending:
        general = _for_any_host(host, change.summary)
        entries.append((host, "", general if shared[general] > 1 else change.summary, _spelt_out(change)))
    grouped: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for host, style, text, difference in entries:
        if only in ("", host):
            grouped[style, text][host] = grouped[style, text].get(host, "") + difference
    return [_Item(style, text, diffs) for (style, text), diffs in grouped.items()]


def _for_any_host(host: str, summary: str) -> str:
    """Thirty lines that differ only in their own host's name are one."""
    return re.sub(rf"(?<= as ){re.escape(host)}\b", "HOST", summary)


def _spelt_out(change: Change) -> str:
    commands = (shlex.join(action.argv) for action in change.do if isinstance(action, Run))
    return change.diff + "".join("$ " + command.replace("\n", "\n> ") + "\n" for command in commands)


def _amount(review: Review) -> str:
    hosts = {each.host for each in review.pending}
    return f"{counted(len(review.pending), 'change')} on {counted(len(hosts), 'host')}"


class ReviewPage(Report):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    .-narrow ReviewPage > .main { height: 48%; }
    .-wide ReviewPage > .about.panel { width: 50%; }
    """
    label = "Review"
    heading = "What will change"
    onward = "Apply"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._only = ""
        self._items: list[_Item] = []

    @classmethod
    def summary(cls, session: Session) -> Text:
        review = session.review.latest
        return signed("warning" if review.blocked else "good", _amount(review)) if review else signed("muted")

    def redraw(self) -> None:
        self.session.review.want()
        review = self.session.review.value
        self._items = _items(review, self._only) if review else []
        self.rows.title(f"{self.heading} · ← {self._only or 'all hosts'} →")
        super().redraw()

    def table(self, width: int) -> Sequence[Text]:
        if not self._items:
            done = self.session.review.value is not None
            return [signed("good", "There is nothing to change.") if done else self.status()]
        rows = []
        for style, text, diffs in self._items:
            everywhere = len(diffs) == len(self.names) > 2
            hosts = plain(f"all {len(diffs)}" if everywhere else ranges(diffs), "muted")
            hosts.truncate(max(width // 4, 12), overflow="ellipsis")
            rows.append((hosts, signed(style, text) if style else text))
        return table(("Hosts", "Change"), rows, width)

    def about(self, width: int) -> Sequence[Text]:
        if not self._items:
            error = self.session.review.error
            return remark("bad", error, width) if error else []
        style, text, diffs = self._items[min(self.rows.cursor, len(self._items) - 1)]
        self.detail.title({"": "Change", "bad": "Problem", "warning": "Note"}[style])
        lines = remark(style, text, width) if style else wrap(plain(text, "bold"), width)
        alike: dict[str, list[str]] = defaultdict(list)
        for host, difference in diffs.items():
            alike[difference].append(host)
        for index, (difference, hosts) in enumerate(alike.items()):
            version = f" · {index + 1} of {len(alike)} versions" if len(alike) > 1 else ""
            where = Text.assemble((f"On {ranges(hosts)}", "accent"), (version, "muted"))
            lines += [Text()] * bool(index) + wrap(where, width)
            lines += diff(difference, width) if difference else []
        return lines

    @property
    def ready(self) -> bool:
        review = self.session.review.value
        return review is not None and not review.stopped

    def status(self) -> Text:
        review, total = self.session.review.value, len(self.names)
        if self.session.review.error:
            return signed("bad", "The review failed.")
        if review is None:
            done = sum(each.stage in (Stage.READY, Stage.FAILED) for each in self.session.progress.values())
            return signed("accent", f"Comparing with the plan: {done} of {total}")
        if review.stopped:
            return signed("bad", f"The others need {ranges(sorted(review.blocked & self.plan.servers))}.")
        if review.blocked:
            return signed(
                "warning", f"{counted(len(review.pending), 'change')}; {len(review.blocked)} left out."
            )
        if notes := len({each.message for each in review.problems}):
            return signed(
                "warning", f"{counted(len(review.pending), 'change')}, and {counted(notes, 'note')}."
            )
        return signed("good", f"{_amount(review)}.")

    def confirmation(self) -> Confirmation | None:
        review = self.session.review.value
        if review is None or not review.pending:
            return None
        left_out = ranges(name for name in self.names if name in review.blocked)
        detail = "Changed files are backed up, and `roost uninstall` restores them."
        return Confirmation(
            f"Make {_amount(review)}?", detail + f" Left out: {left_out}." * bool(left_out), "Apply"
        )

    def suits(self, action: str) -> bool:
        return action == "describe" or super().suits(action)

    def leave(self, first_time: bool) -> None:
        self.session.outcome.renew()

    def do_retry(self) -> None:
        self.session.review.renew()

    do_refresh = do_retry

    def do_left(self) -> None:
        self._turn(-1)

    def do_right(self) -> None:
        self._turn(1)

    def _turn(self, by: int) -> None:
        choices = ["", *self.names]
        self._only = choices[(choices.index(self._only) + by) % len(choices)]
        self.rows.point_at(0)
