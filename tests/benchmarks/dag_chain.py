"""A chain of nodes that each run /bin/true, from the submit command to the workflow's end."""

from tests.benchmarks.measure import Result, at_least, check, seconds
from tests.benchmarks.pools import CondorPool, RoostPool
from tests.support.workflows import chain

NODE = "executable = /bin/true\nshould_transfer_files = NO\nqueue\n"


def run(bench):
    nodes = 3 if bench.short else 30
    with RoostPool(bench) as ours, CondorPool(bench) as theirs:
        for pool in (ours, theirs):
            pool.run_jobs(1)
            (pool.work / "node.sub").write_text(NODE)
            (pool.work / "chain.dag").write_text(chain(f"n{number}" for number in range(nodes)))
        (our_time,) = bench.medians(lambda: seconds(ours.run, "dag", "submit", "chain.dag", "--wait"))
        their_time = seconds(_run_dagman, theirs)  # once, since its time is that of its timers
    yield Result(f"chain of {nodes} nodes, time", "s", our_time, "DAGMan", their_time)
    target = None if bench.short else at_least(20)
    yield Result(
        f"chain of {nodes} nodes, rate", "nodes/s", nodes / our_time, "DAGMan", nodes / their_time, target
    )


def _run_dagman(pool):
    pool.env["_CONDOR_DAGMAN_USE_STRICT"] = "0"  # or it would refuse a scratch folder in /tmp
    pool.run("condor_submit_dag", "chain.dag")
    pool.run("condor_wait", "-wait", "600", "chain.dag.dagman.log")
    check("(return value 0)" in (pool.work / "chain.dag.dagman.log").read_text(), "DAGMan's workflow failed")
