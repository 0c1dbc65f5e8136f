"""How much an expression may ask for. `docs/classads.md` states these figures."""

MAX_CHARACTERS = 1_000_000
MAX_TOKENS = 20_000
MAX_NESTING = 100

# One evaluation. A step is an operator, a name, a list item or a few characters of text.
MAX_STEPS = 100_000
CHARACTERS_PER_STEP = 16
MAX_DEPTH = 500  # Python frames, through all the attributes that refer to each other

# What is left to an evaluation that looks like one that ran out of steps before.
SUSPECT_STEPS = 100


class OverBudget(Exception):
    """Ends an evaluation that asked for too much. Its result is ERROR."""
