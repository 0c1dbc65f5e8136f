"""The pool's use over time, as the console's graphs, `roost report` and `roost stats` all show it."""
