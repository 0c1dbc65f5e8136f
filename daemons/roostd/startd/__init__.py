"""The startd: offers one machine to the pool, on its owner's terms, and runs jobs on it."""
