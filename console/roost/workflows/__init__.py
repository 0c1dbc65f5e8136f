"""Workflows as the command line and the console see them, on either engine."""
