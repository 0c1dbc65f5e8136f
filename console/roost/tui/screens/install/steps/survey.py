"""Steps 2 and 3: two looks at one survey. Who answered, and what they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text

from roost.display import counted, safe
from roost.install.facts import Facts, Problem
from roost.install.operator import Stage
from roost.install.plan_rules import faults
from roost.install.results import Survey
from roost.tui.dialogs import Ask
from roost.tui.drawing import labelled
from roost.tui.screens.install.edits import suited_to, with_host, with_hosts
from roost.tui.screens.install.names import ranges
from roost.tui.screens.install.page import Confirmation, Report
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import plain, remark, sentence, severity, signed, table, wrap
from roostd.errors import RoostError
from roostd.lang.units import format_size


class _SurveyPage(Report):
    _seen: Survey | None = None

    def redraw(self) -> None:
        self.session.survey.want()
        if (survey := self.session.survey.value) and survey is not self._seen:
            self._seen, blocked = survey, survey.blocked
            self.rows.cursor = next((n for n, name in enumerate(self.names) if name in blocked), 0)
        self.detail.title(self.selected)
        super().redraw()

    def facts(self, name: str) -> Facts | None:
        survey = self.session.survey.value
        return survey.facts.get(name) if survey else None

    def suits(self, action: str) -> bool:
        if action == "leave_out":
            return len(self.names) > 1
        return super().suits(action)

    def do_retry(self) -> None:
        self.session.survey.renew()

    do_refresh = do_retry

    async def do_leave_out(self) -> None:
        name = self.selected
        if len(self.names) == 1:
            raise RoostError(f"{name} is the only host. Go back to name another.")
        if await self.app.confirm(f"Take {name} out of the plan?", "Nothing on it is changed.", "Take out"):
            self.session.edit(with_hosts(self.plan, [host for host in self.plan.hosts if host.name != name]))


class ConnectPage(_SurveyPage):
    label = "Connect"
    heading = "Logging in and becoming root"

    @classmethod
    def summary(cls, session: Session) -> Text:
        survey = session.last_survey
        if survey is None:
            return signed("muted", "not checked again yet")
        lost = sum(problem.kind == "connection" for problem in survey.problems)
        return signed("warning", f"{lost} not reached") if lost else signed("good", "all reached")

    def table(self, width: int) -> Sequence[Text]:
        return table(("Host", "State"), [(name, self._state(name)) for name in self.names], width)

    def _error(self, name: str) -> str:
        if survey := self.session.survey.value:
            return next((p.message for p in survey.problems if p[:2] == (name, "connection")), "")
        return self.session.survey.error

    def _state(self, name: str) -> Text:
        if facts := self.facts(name):
            return signed("good", f"Connected as {facts.login}{', with sudo' * (facts.login != 'root')}")
        if error := self._error(name):
            return signed("bad", error)
        if (news := self.session.progress.get(name)) and news.stage is Stage.FAILED:
            return signed("bad", news.text)
        return signed("accent", "Connecting…")

    def about(self, width: int) -> Sequence[Text]:
        name = self.selected
        lines = [labelled("SSH", safe(self.plan.ssh_address(self.plan.host(name)).removeprefix("ssh://")))]
        if facts := self.facts(name):
            lines.append(labelled("Address", safe(facts.address)))
        if fingerprint := self.session.interview.trusted.get(name):
            lines += [labelled("New key", "now trusted:"), *wrap(fingerprint, width)]
        if error := self._error(name):
            advice = f"{self.key('retry')} tries again, and {self.key('leave_out')} takes it out of the plan."
            lines += [Text(), *remark("bad", error, width), Text(), *wrap(plain(advice, "muted"), width)]
        return lines

    @property
    def _lost(self) -> list[str]:
        return [name for name in self.names if not self.facts(name)]

    @property
    def ready(self) -> bool:
        return len(self._lost) < len(self.names)

    def status(self) -> Text:
        session, total = self.session, len(self.names)
        if session.survey.value is None and not session.survey.error:
            done = sum(each.stage in (Stage.READING, Stage.FAILED) for each in session.progress.values())
            return signed("accent", f"Connecting: {done} of {total}")
        if not self.ready:
            return signed("bad", "No host was reached.")
        if self._lost:
            return signed("warning", f"{total - len(self._lost)} of {total} were reached.")
        return signed("good", "Every host was reached.")

    def confirmation(self) -> Confirmation | None:
        detail = "A host that is not reached stays in the plan, and joins when you install again."
        return Confirmation(f"Go on without {ranges(self._lost)}?", detail, "Go on") if self._lost else None


class FactsPage(_SurveyPage):
    label = "Facts"
    heading = "What the hosts are"

    @classmethod
    def summary(cls, session: Session) -> Text:
        survey = session.last_survey
        if survey is None:
            return signed("muted", "not checked again yet")
        if survey.blocked:
            return signed("bad", f"{counted(len(survey.blocked), 'host')} cannot join yet")
        if survey.problems:
            return signed("warning", f"{counted(len(survey.problems), 'note')}, nothing that blocks")
        return signed("good", "no problems")

    def _problems(self, name: str) -> list[Problem]:
        survey = self.session.survey.value
        found = [each for each in survey.problems if each.host == name] if survey else []
        return sorted(found, key=lambda each: not each.blocks)

    def table(self, width: int) -> Sequence[Text]:
        header = ("Host", "System", "Python", "Cores", "Memory", "Problems")
        return table(header, list(map(self._row, self.names)), width)

    def _row(self, name: str) -> Sequence[Text | str]:
        facts, problems = self.facts(name), self._problems(name)
        verdict = signed(severity(problems), ", ".join(dict.fromkeys(p.kind for p in problems)) or "none")
        if facts is None:
            return (name, "", "", "", "", verdict if problems else signed("accent", "Reading…"))
        system = facts.system.replace(" GNU/Linux", "").partition(" (")[0]
        return (name, system, facts.default_python, str(facts.cpus), format_size(facts.memory), verdict)

    def about(self, width: int) -> Sequence[Text]:
        lines: list[Text] = []
        for problem in self._problems(self.selected):
            lines += remark(severity([problem]), problem.message, width)
        if facts := self.facts(self.selected):
            lines += [Text()] * bool(lines)
            for label, value in _described(facts).items():
                lines += wrap(value, width, labelled(label))
        return lines

    @property
    def ready(self) -> bool:
        return any(map(self.facts, self.names))

    def status(self) -> Text:
        if self.session.survey.value is None:
            return signed("accent", "Reading the hosts…")
        summary = self.summary(self.session)
        return Text(f"{summary.plain[:2]}{summary.plain[2:].capitalize()}.", summary.style)

    def leave(self, first_time: bool) -> None:
        if first_time and (survey := self.session.survey.value):
            self.session.edit(suited_to(self.plan, survey.facts))

    async def do_edit_host(self) -> None:
        host = self.plan.host(self.selected)

        def check(text: str) -> None:
            for key, message in faults(with_host(self.plan, replace(host, address=text.strip()))):
                if key[-1] == "address":
                    raise RoostError(sentence(message))

        note = "The IP address at which the other hosts reach it. Empty: the one at which SSH did."
        text = await self.app.ask(Ask(f"Address of {host.name}", note, host.address, check=check))
        if text is not None:
            self.session.edit(with_host(self.plan, replace(host, address=text.strip())))


def _described(facts: Facts) -> dict[str, str]:
    people = [account.name for account in facts.accounts if account.is_person]
    skew = round(facts.clock_skew)
    return {
        "System": f"{facts.system}, {facts.architecture}",
        "Python": facts.default_python,
        "Hardware": f"{counted(facts.cpus, 'core')}, {format_size(facts.memory)} of memory",
        "Disk": ", ".join(f"{format_size(free)} free for {path}" for path, free in facts.free_disk.items()),
        "Clock": f"{abs(skew)} s {'ahead of' if skew > 0 else 'behind'} this computer's"
        if skew
        else "in step",
        "Address": facts.address,
        "Firewall": facts.firewall or "none",
        "CRIU": " ".join(facts.criu) if facts.criu else "none",
        "Boot": "systemd" if facts.systemd else "without systemd",
        "People": ", ".join(people[:8]) + (f" and {len(people) - 8} more" if people[8:] else "") or "none",
    }
