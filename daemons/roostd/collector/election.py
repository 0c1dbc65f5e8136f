"""Which of a pool's two managers leads. Each decides for itself, from what it last heard of the other.

Two cannot tell a dead partner from a cut cable, so both lead while they are apart. That costs fairness and
never a job, since a machine has the last word on a match, and a queue on a claim.
"""

from __future__ import annotations

from typing import NamedTuple

BEATS_A_TIMEOUT = 5


class Standing(NamedTuple):
    leads: bool
    fit: bool  # its negotiator answers


class Election:
    """The fit one has the better right to lead, and between equals the first manager has."""

    def __init__(self, is_first: bool, timeout: float, now: float, leads: bool = False) -> None:
        self.is_first, self.timeout, self.leads = is_first, timeout, leads
        self.other: Standing | None = None  # while the two are in touch
        self._in_step = False
        # The moments below count only time in which this one was listening. One that was frozen itself
        # has not found the other silent.
        self._awake, self._clock = 0.0, now
        self._led_at = self._heard_at = self._met_at = self._negotiator_at = 0.0

    @property
    def beat(self) -> float:
        """The most seconds between two calls of `decide`, and between two words to the other."""
        return self.timeout / BEATS_A_TIMEOUT

    @property
    def standing(self) -> Standing:
        return Standing(self.leads, self._awake - self._negotiator_at < self.timeout)

    def negotiator_answered(self, now: float) -> None:
        self._negotiator_at = self._advance(now)

    def heard(self, other: Standing, in_step: bool, now: float) -> None:
        """`in_step`: each has the other's settings and priorities."""
        self._heard_at = self._advance(now)
        if self.other is None:
            self._met_at = self._awake
        if other.leads:
            self._led_at = self._awake
        self.other, self._in_step = other, in_step

    def lost_touch(self) -> None:
        self.other, self._in_step = None, False

    def decide(self, now: float) -> bool:
        """Whether this one leads from now on."""
        if self._advance(now) - self._heard_at >= self.timeout:
            self.lost_touch()
        if self.leads:
            self._led_at = self._awake
        self.leads = not self._should_yield() if self.leads else self._should_take_over()
        return self.leads

    def _should_take_over(self) -> bool:
        leaderless_for = self._awake - self._led_at
        if self.other and not self.other.leads and self._outranks(self.other):
            return self._in_step or not self.other.fit or leaderless_for >= self.timeout / 2
        return leaderless_for >= self.timeout

    def _should_yield(self) -> bool:
        if self.other is None or self._outranks(self.other):
            return False
        has_stayed = self._awake - self._met_at >= self.timeout
        if self.other.leads:
            return self._in_step or has_stayed
        # One that has just come back may be about to go again.
        return (self._in_step and has_stayed) or (self.other.fit and not self.standing.fit)

    def _outranks(self, other: Standing) -> bool:
        return (self.standing.fit, self.is_first) > (other.fit, not self.is_first)

    def _advance(self, now: float) -> float:
        self._awake += min(max(now - self._clock, 0), 2 * self.beat)
        self._clock = now
        return self._awake
