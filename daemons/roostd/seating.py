"""How many nodes of a wide job a machine has room for."""

from __future__ import annotations

from collections.abc import Iterable

from roostd.ads import integer_of
from roostd.lang.classad import Ad
from roostd.matching import RESOURCES, Request, matches, requested

_FREE = tuple(resource.free for resource in RESOURCES)


def seats_on(room: Ad, job: Ad) -> int:
    """How many of the job's nodes the room has space for."""
    if (request := node_request(room, job)) is None:
        return 0
    seats = min(integer_of(room, name) // each for name, each in zip(_FREE, request, strict=True) if each)
    while seats > 1 and not matches(job, less(room, (wanted * (seats - 1) for wanted in request))):
        seats -= 1  # its requirements ask for more to be free than it takes
    return seats


def node_request(room: Ad, job: Ad) -> Request | None:
    """What one more node would take, if it can go here."""
    request = requested(job, room) if integer_of(room, "Cpus") > 0 and matches(job, room) else None
    return request and request._replace(cpus=max(request.cpus, 1))


def less(room: Ad, taken: Iterable[int]) -> Ad:
    """Amounts are in the order of a `Request`, and one below zero is given back."""
    left = room.copy()
    for name, amount in zip(_FREE, taken, strict=True):
        if amount:
            had = free if type(free := room.get(name)) is int else integer_of(room, name)
            left[name] = had - amount if had > amount else 0
    return left
