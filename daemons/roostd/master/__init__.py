"""The master: runs the other daemons, and holds the settings."""
