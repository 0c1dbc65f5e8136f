#!/usr/bin/env python3
"""A submit filter: no job may ask for over 16 GB, and each gets a run-time limit of at most a day.

roost config set SUBMIT_FILTER /path/to/limits.py
"""

import json
import sys
from collections import ChainMap
from collections.abc import Mapping

ACCEPT, CHANGE, REJECT = 0, 1, 2
MOST_MEMORY_MB = 16 * 1024
MOST_SECONDS = 24 * 60 * 60
SCHEDULER_UNIVERSE = 7


def is_within(value: object, most: int) -> bool:
    """An expression comes as a text, and could be worth anything."""
    return isinstance(value, (int, float)) and 0 < value <= most


def is_workflow(job: Mapping[str, object]) -> bool:
    """A workflow's own job lasts as long as all of its nodes, which are filtered one by one."""
    return job.get("JobUniverse") == SCHEDULER_UNIVERSE and "DAG_File" in job


def main() -> int:
    submission = json.load(sys.stdin)
    if submission["version"] != 1:
        print("This filter reads only version 1 of its input. Tell the administrator.", file=sys.stderr)
        return REJECT
    jobs = [ChainMap(job, submission["shared"]) for job in submission["jobs"]]

    if not all(is_within(job.get("RequestMemory"), MOST_MEMORY_MB) for job in jobs):
        print("Memory must be a number, and at most 16 GB a job.", file=sys.stderr)
        return REJECT

    too_long = [
        n
        for n, job in enumerate(jobs)
        if not (is_workflow(job) or is_within(job.get("AllowedExecuteDuration"), MOST_SECONDS))
    ]
    if not too_long:
        return ACCEPT
    limit = {"AllowedExecuteDuration": MOST_SECONDS}
    changes = {"set": limit} if len(too_long) == len(jobs) else {"jobs": dict.fromkeys(too_long, limit)}
    print(json.dumps(changes))
    print("Jobs here run for at most 24 hours, so that is now their limit.", file=sys.stderr)
    return CHANGE


if __name__ == "__main__":
    sys.exit(main())
