"""The views that log in to the pool's hosts: users, exec and doctor."""
