"""The installer's questions on the terminal, and its progress on stderr."""

from __future__ import annotations

import asyncio

from roost.cli.output import tell
from roost.install.operator import Choice, Failure, Operator, Progress, Question, Stage
from roost.pools.ssh.terminal import Asker
from roost.pools.ssh.threads import in_thread
from roostd.errors import RoostError

_CHOICES = {"retry": Choice.RETRY, "skip": Choice.SKIP, "back": Choice.ROLL_BACK, "": Choice.SKIP}


class TerminalOperator(Operator):
    """Use it in `with`. If `unattended`, it asks only what logging in needs."""

    def __init__(self, *, unattended: bool = False) -> None:
        self._unattended = unattended
        self._asker = Asker()
        self._turn = asyncio.Lock()
        self._held: list[str] = []  # progress that would scroll a question away

    def __enter__(self) -> TerminalOperator:
        return self

    def __exit__(self, *_: object) -> None:
        self._asker.restore_echo()

    @property
    def can_ask(self) -> bool:
        return self._asker.can_ask

    async def ask(self, question: Question) -> str | None:
        text = f"That was not accepted.\n{question.text}" if question.again else question.text
        return await self._ask(text, secret=question.secret)

    async def confirm(self, what: str) -> None:
        if not self.can_ask:
            raise RoostError("Nothing was changed. With no terminal to ask on, add --yes.")
        if (await self._ask(f"{what} (yes/no)? ")).strip().lower() not in ("yes", "y"):
            raise RoostError("Nothing was changed.")

    async def decide(self, failure: Failure) -> Choice:
        self._say(f"{failure.host}: failed: {failure.summary}\n" + _indented(failure.error))
        if self._unattended or not self.can_ask:
            return Choice.SKIP
        question = f"Retry, skip {failure.host}, or roll back this run on every host (retry/skip/back)? "
        while (answer := (await self._ask(question)).strip().lower()) not in _CHOICES:
            continue
        return _CHOICES[answer]

    def show(self, progress: Progress) -> None:
        if progress.stage is Stage.CHANGING:
            self._say(f"{progress.host}: [{progress.done + 1}/{progress.total}] {progress.text}")
        elif progress.stage is Stage.UNDOING:
            self._say(f"{progress.host}: Taking changes back")
        elif progress.stage is Stage.DONE and progress.text:
            self._say(f"{progress.host}: {progress.text}")

    async def _ask(self, text: str, *, secret: bool = False) -> str:
        async with self._turn:
            answer = await in_thread(self._asker.ask, text, secret=secret)
        held, self._held = self._held, []
        for line in held:
            tell(line)
        return answer

    def _say(self, line: str) -> None:
        if self._turn.locked():
            self._held.append(line)
        else:
            tell(line)


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.split("\n"))
