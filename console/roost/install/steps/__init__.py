"""The steps, in the order of work."""

from roost.install.step import Step

STEPS: list[Step] = []
