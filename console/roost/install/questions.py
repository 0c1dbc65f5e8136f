"""Carries questions from the threads that log in to the operator, who is asked each thing once."""

from __future__ import annotations

import asyncio
import re
from concurrent.futures import CancelledError
from threading import Lock

from roost.install.operator import Asking, Operator, Question
from roost.pools.ssh.terminal import Asker
from roostd.errors import RoostError


class Answers:
    """What the operator has said so far. It is held in memory only."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._loop = asyncio.get_running_loop()
        self._turn = Lock()
        self._latest: dict[str, str] = {}
        self._operator_left = False

    def get(self, question: Question, topic: str | None, refused: set[str]) -> str:
        """The latest answer on this topic unless it was refused, else a new one. Blocks."""
        with self._turn:
            known = self._latest.get(topic) if topic else None
            if known is not None and known not in refused:
                return known
            answer = self._ask(question)
            if answer is None:
                raise RoostError(f"{question.host} asked for a {question.kind.value}, and got no answer.")
            if topic:
                self._latest[topic] = answer
            return answer

    def _ask(self, question: Question) -> str | None:
        if self._operator_left or self._loop.is_closed():  # while this host waited for its turn
            return None
        try:
            return asyncio.run_coroutine_threadsafe(self.operator.ask(question), self._loop).result()
        except CancelledError:
            self._operator_left = True  # the loop is about to close, and would never run another question
            return None


class HostAsker(Asker):
    """For one attempt to reach one host. Being asked the same thing again means that the answer was wrong."""

    def __init__(self, host: str, alias: str, answers: Answers) -> None:
        super().__init__()
        self._host = host
        self._alias = alias  # what SSH calls it
        self._answers = answers
        self._given: dict[str, set[str]] = {}

    @property
    def can_ask(self) -> bool:
        return self._answers.operator.can_ask

    def ask(self, question: str, *, secret: bool = False) -> str:
        if not secret:
            is_key = question.endswith("(yes/no)? ") and "is not a known host" in question
            kind, topic = (Asking.HOST_KEY, question) if is_key else (Asking.OTHER, None)
        elif question.startswith("Passphrase for "):
            kind, topic = Asking.PASSPHRASE, question
        elif found := re.search(r"^Password of (\S+)@(\S+): $|^\((\S+)@(\S+)\) Password: ?$", question, re.M):
            user, host = filter(None, found.groups())
            # A jump host is not one of the pool's, so its password is its own.
            kind, topic = Asking.PASSWORD, user if host == self._alias else f"{user}@{host}"
        else:
            kind, topic = Asking.OTHER, None
        return self._answer(kind, question, secret, topic)

    def sudo_password(self, user: str) -> str:
        return self._answer(Asking.SUDO, f"Password of {user} for sudo on {self._host}: ", True, user)

    def _answer(self, kind: Asking, text: str, secret: bool, topic: str | None) -> str:
        given = self._given.setdefault(text, set())
        answer = self._answers.get(Question(self._host, kind, text, secret, bool(given)), topic, given)
        given.add(answer)
        return answer
