"""Machines: as a table, as a grid, and one in full."""
