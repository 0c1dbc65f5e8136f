"""Freezing a program into a file and going on from it, with no pool. Linux only."""
