"""The starter: a small process that runs the jobs of one claim, one after another.

It is the subreaper of everything that a job starts, so nothing can leave its tree. It does without
asyncio, which would double its size and its time to start.
"""

from roostd.startd.starter.process import main

__all__ = ["main"]
