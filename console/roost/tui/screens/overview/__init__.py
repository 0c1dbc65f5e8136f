"""The pool at a glance."""
