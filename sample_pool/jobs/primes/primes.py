#!/usr/bin/env python3
"""Count primes, slowly enough to watch.

It knows nothing of checkpoints unless it is given --state. Then SIGUSR1 makes it write that file and exit
with 85, and it goes on from the file when it next starts.
"""

from __future__ import annotations

import argparse
import math
import signal
import sys
import time
from pathlib import Path

STRETCH = 10_000
SAVED = 85


def primes_between(low: int, high: int) -> int:
    candidates = set(range(max(low, 2), high))
    for factor in range(2, math.isqrt(high) + 1):
        candidates -= set(range(max(factor, low // factor) * factor, high, factor))
    return len(candidates)


def count(limit: int, state: Path | None) -> None:
    reached, found = map(int, state.read_text().split()) if state and state.exists() else (0, 0)
    while reached < limit:
        if state and signal.SIGUSR1 in signal.sigpending():
            state.write_text(f"{reached} {found}\n")
            sys.exit(SAVED)
        found += primes_between(reached, reached + STRETCH)
        reached += STRETCH
        print(f"{found:,} primes below {reached:,}", flush=True)
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("limit", type=int, help=f"it takes a second for each {STRETCH:,}")
    parser.add_argument("--state", type=Path, help="where to save its progress")
    options = parser.parse_args()
    if options.state:  # the signal waits until the loop is at a point where it can save
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    count(options.limit, options.state)


if __name__ == "__main__":
    main()
