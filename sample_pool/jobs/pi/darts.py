#!/usr/bin/env python3
"""darts.py throw SEED DARTS prints hits and darts. darts.py estimate FOLDER adds up such outputs."""

import random
import sys
from pathlib import Path


def throw(seed, darts):
    if seed == "3" and Path("broken").exists():
        sys.exit("The third board is broken. Remove the file `broken`.")
    chance = random.Random(seed).random
    print(sum(chance() ** 2 + chance() ** 2 < 1 for _ in range(int(darts))), darts)


def estimate(folder):
    counts = [path.read_text().split() for path in Path(folder).glob("*.out")]
    print(f"{4 * sum(int(hits) for hits, _ in counts) / sum(int(darts) for _, darts in counts):.4f}")


if __name__ == "__main__":
    {"throw": throw, "estimate": estimate}[sys.argv[1]](*sys.argv[2:])
