"""Roost: a batch pool made of idle workstations, and its console."""
