"""Checkpoints: taking images of jobs, and keeping them."""
