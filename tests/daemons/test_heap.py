import subprocess
import sys

# Cycles that hold buffers, between small blocks that stay, so that malloc cannot just shrink its heap.
PROGRAM = """
import gc, psutil
from roostd.shell.heap import Heap
gc.disable()
heap, kept, resident = Heap(), [], lambda: psutil.Process().memory_info().rss >> 20
before = resident()
for _ in range(500):
    cycle = [b"x" * 100_000]
    cycle.append(cycle)
    kept.append(b"y" * 1000 + bytes(1 + len(kept)))
grown = resident()
heap.tidy()
print(grown - before, resident() - before)
"""


def test_the_buffers_of_dead_cycles_go_back_to_the_system():
    said = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stdout
    grown, left = map(int, said.split())
    assert grown > 40 and left < grown / 4
