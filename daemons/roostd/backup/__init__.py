"""Backups of what one host keeps: its queue, its history, users' priorities, usage and settings."""
