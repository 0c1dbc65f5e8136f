"""Freezing unmodified programs with CRIU, and thawing them. For the starter, and for a user with no pool."""
