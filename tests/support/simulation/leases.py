"""The startd's real keeper of leases, on simulated time and links."""

import types
from functools import partial
from unittest import mock

from roostd.startd import leases


class Deadline:
    def __init__(self, engine, at):
        self._engine, self._at = engine, at

    def __iter__(self):
        yield self._at

    def left(self):
        return self._at - self._engine.time

    def later(self, seconds):
        return Deadline(self._engine, self._at + seconds)


class Pacer:
    def __init__(self, process, chore):
        self._process, self._chore = process, chore

    def soon(self):
        self.within(0)

    def within(self, seconds):
        self._process.within(max(seconds, 0) + 1e-6, self._chore)  # a real timer is never early


class Leases(leases.Leases):
    def __init__(self, startd, uplinks, starters, lease, on_overdue):
        self._engine, self._asking = startd.engine, []
        self.uplinks = _Uplinks(uplinks)
        starters = types.SimpleNamespace(by_claim=starters)
        with mock.patch.object(leases, "Pacer", partial(Pacer, startd)):
            super().__init__(startd.core.slots, self, starters, lease, self._ask, on_overdue)

    def answered(self, request, lease):
        try:
            self._asking[request].send({"lease": lease})
        except StopIteration:
            self._asking[request] = None

    def _ask(self, renewal):
        uplink = renewal.send(None)
        uplink.notify("renew", request=len(self._asking))
        self._asking.append(renewal)

    def _moment(self, schedd):
        return Deadline(self._engine, self._engine.time)


class _Uplinks:
    def __init__(self, uplinks):
        self._uplinks = uplinks

    def __getitem__(self, schedd):
        return _Awaited(self._uplinks[schedd])


class _Awaited:
    """An uplink whose `call` hands itself to whoever is driving the coroutine."""

    def __init__(self, uplink):
        self._uplink, self.connected = uplink, uplink.connected

    async def link(self):
        return self

    @types.coroutine
    def call(self, op):
        return (yield self._uplink)
