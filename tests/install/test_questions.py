"""Questions on their way from the threads that log in to the operator."""

import asyncio

import pytest

from roost.install.operator import Asking, Question
from roost.install.questions import Answers
from roost.pools.ssh.threads import in_thread
from roostd.errors import RoostError


class Leaving:
    """Its question is cancelled, as all tasks are before their loop closes."""

    def __init__(self):
        self.asked = []

    async def ask(self, question):
        self.asked.append(question.host)
        raise asyncio.CancelledError


async def test_hosts_that_wait_for_their_turn_ask_nothing_once_the_operator_has_left():
    answers = Answers(operator := Leaving())
    for host in ("node1", "node2"):
        with pytest.raises(RoostError, match=f"{host} asked for .* and got no answer"):
            await in_thread(answers.get, Question(host, Asking.SUDO, "Password: ", True, False), None, set())
    assert operator.asked == ["node1"]
