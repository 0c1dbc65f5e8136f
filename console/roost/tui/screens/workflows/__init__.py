"""The workflows, and each one's graph."""
