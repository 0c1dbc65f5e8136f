"""The policy editor: a policy, what it does to a machine now, and what it would have yielded."""
