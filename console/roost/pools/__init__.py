"""The `Pool` interface, its engines, and the ways to reach them."""
