"""How a workflow's time and memory grow, from 10,000 nodes to 100,000. Each node is a real job."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.measure import Result, at_most, check
from tests.benchmarks.pools import ROOST, RoostPool

NODE = "executable = /bin/true\narguments = $(part)\nshould_transfer_files = NO\nqueue\n"
WIDTH = 100
ABOUT_TEN = at_most(13)


def run(bench):
    few, many = (100, 1000) if bench.short else (10_000, 100_000)
    (small_time, small_memory), (time_taken, memory) = _trial(bench, few), _trial(bench, many)
    rival, target = f"{few:,} nodes", None if bench.short else ABOUT_TEN
    yield Result(f"workflow of {many:,} nodes, time", "s", time_taken, rival, small_time, target)
    yield Result(f"workflow of {many:,} nodes, runner's memory", "MiB", memory, rival, small_memory, target)


def _lines(nodes):
    """Layers of 100, in which each node has a variable and follows two of the layer before."""
    for node in range(nodes):
        yield f'JOB n{node} node.sub\nVARS n{node} part="{node}"\n'
        if node >= WIDTH:
            neighbour = node - node % WIDTH - WIDTH + (node + 1) % WIDTH
            yield f"PARENT n{node - WIDTH} n{neighbour} CHILD n{node}\n"


def _trial(bench, nodes):
    with RoostPool(bench) as pool:
        (pool.work / "node.sub").write_text(NODE)
        (pool.work / "layers.dag").write_text("".join(_lines(nodes)))
        schedd, peak, start = psutil.Process(pool.schedd_pid()), 0, time.perf_counter()
        argv = [ROOST, "dag", "submit", "layers.dag", "--wait"]
        with subprocess.Popen(argv, env=pool.env, cwd=pool.work, stdout=subprocess.DEVNULL) as waiting:
            while waiting.returncode is None:
                peak = max(peak, _runners_peak(schedd))
                with suppress(subprocess.TimeoutExpired):
                    waiting.wait(0.02 if bench.short else 1)
        taken = time.perf_counter() - start
        (done,) = json.loads(pool.run("history", "1", "--json"))
        check(done.get("DAG_NodesDone") == nodes and peak, f"the workflow of {nodes:,} nodes failed")
    return taken, peak / 1024


def _runners_peak(schedd):
    """In KiB."""
    for process in schedd.children(recursive=True):
        with suppress(psutil.Error, OSError, IndexError):  # it has just ended
            if process.cmdline()[-1] == "dagman":
                return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0
