"""What DAGMan tells a node's scripts and its submit description."""

from __future__ import annotations

from itertools import islice

from roostd.dagman.core import Core
from roostd.dagman.progress import REMOVED, State
from roostd.lang.dag import Script

_PARENTS_NAMED = 100
_COUNTED = (State.DONE, State.FAILED, State.FUTILE, State.QUEUED)
_ATTRIBUTES = {
    **{state: state.value for state in (*_COUNTED, State.READY)},
    State.WAITING: "Unready",
    State.PRE: "Prerun",
    State.POST: "Postrun",
}


def script_words(core: Core, node: int, script: Script, workflow: int) -> list[str]:
    """A macro is a whole word, in any letter case. Any other word is left as it is."""
    spec, progress = core.workflow.nodes[node], core.progress[node]
    values: dict[str, object] = {
        "$JOB": spec.name,
        "$NODE": spec.name,
        "$RETRY": progress.attempt,
        "$MAX_RETRIES": spec.retries,
        "$DAGID": workflow,
        "$DAG_STATUS": core.status.value,
        "$NODE_COUNT": len(core.progress),
        **{f"${state.name}_COUNT": core.counts[state] for state in _COUNTED},
    }
    if progress.state is State.POST:
        codes = {int(code): jobs for code, jobs in (progress.codes or {}).items()}
        codes[0] = progress.jobs - sum(codes.values())
        exits = sorted((code, jobs) for code, jobs in codes.items() if jobs and code != REMOVED)
        values |= {
            "$JOBID": f"{progress.cluster}.{max(progress.jobs - 1, 0)}",
            "$CLUSTERID": progress.cluster,
            "$JOB_COUNT": progress.jobs,
            "$JOB_ABORT_COUNT": codes.get(REMOVED, 0),
            "$RETURN": progress.result,
            "$SUCCESS": not progress.result,
            "$PRE_SCRIPT_RETURN": 0 if spec.pre else -1,
            "$EXIT_CODES": ",".join(str(code) for code, _ in exits),
            "$EXIT_CODE_COUNTS": ",".join(f"{code}:{jobs}" for code, jobs in exits),
        }
    return [script.words[0], *(str(values.get(word.upper(), word)) for word in script.words[1:])]


def description_macros(core: Core, node: int, workflow: int) -> dict[str, str]:
    parents = dict.fromkeys(islice(core.workflow.parents(node), _PARENTS_NAMED))
    return {
        "RETRY": str(core.progress[node].attempt),
        "DAG_STATUS": str(core.status.value),
        "FAILED_COUNT": str(core.counts[State.FAILED]),
        "DAGManJobId": str(workflow),
        "DAG_PARENT_NAMES": ",".join(core.workflow.nodes[parent].name for parent in parents),
    }


def counts(core: Core) -> dict[str, int]:
    """The attributes of the runner's own job."""
    return {
        "DAG_Status": core.status.value,
        "DAG_NodesTotal": len(core.progress),
        **{f"DAG_Nodes{word}": core.counts[state] for state, word in _ATTRIBUTES.items()},
    }
