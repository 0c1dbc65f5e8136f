"""Running a pool, for the command line and the console alike.

Through the pool's own daemons:  `nodes`, `daemons`.
As root over SSH, by the pool's plan:  `membership`, `users`, `commands`.
By both:  `doctor`.
"""
