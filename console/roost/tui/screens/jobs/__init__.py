"""The queue and the history, and what they share."""
