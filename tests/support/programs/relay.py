#!/usr/bin/python3
"""relay.py LINES MEGABYTES GATE: as orbit.c, but each line passes through three threads."""

import hashlib
import os
import queue
import random
import sys
import threading
import time

lines, memory, gate = int(sys.argv[1]), random.Random(1).randbytes(int(sys.argv[2]) << 20), sys.argv[3]
belts = [queue.Queue(2) for _ in range(4)]


def feed():
    for line in range(1, lines + 1):
        if not os.path.exists(gate):
            time.sleep(0.02)
        while line == lines and not os.path.exists(gate):
            time.sleep(0.02)
        belts[0].put(line)


def stir(stage):
    digest = hashlib.sha256(memory[stage::997])
    for _ in range(lines):
        item = belts[stage].get()
        digest.update(str(item).encode())
        belts[stage + 1].put(f"{item} {digest.hexdigest()[:6]}")


with open(f"{gate}.starts", "a") as starts:
    print("start", file=starts)
for thread in [threading.Thread(target=feed), *(threading.Thread(target=stir, args=(n,)) for n in range(3))]:
    thread.start()
with open("journal", "a") as journal:
    for line in range(1, lines + 1):
        print(belts[3].get(), flush=line % 3 == 0)
        print(line, file=journal, flush=True)
