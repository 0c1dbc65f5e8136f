"""A built-in pool on another host, reached through SSH."""
