"""The engine for real HTCondor pools. It runs HTCondor's own tools, here or over SSH."""
