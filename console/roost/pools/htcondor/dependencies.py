"""Dependencies, which HTCondor has only within a DAG.

The jobs are idle and require that `WaitingForJobs` be undefined. A gate, which is a few lines of sh in the
scheduler universe, watches the jobs that they wait for, and then undefines it or removes them.
"""

from __future__ import annotations

from roost.pools.base import Pool
from roost.pools.htcondor.submit_file import CannotCarry, Commands, SubmitFile, commands_of, custom
from roostd.ads import integer_of
from roostd.jobs import SCHEDULER
from roostd.lang.arguments import join_arguments, join_environment
from roostd.lang.classad import Ad, lookup
from roostd.lang.dependencies import ASKED, WAITING, parse, text_in, unknown_job, written
from roostd.query import Query, Table

_IS_FREE = f"({WAITING} =?= undefined || {ASKED} =?= undefined)"  # its owner may set it free by the second
# From lines of: the job's number, whether it succeeded, completed, and started, and its cluster's size.
# It prints what `Dependency.obstacle` would. Jobs that were removed before they were made leave no line.
_OBSTACLE = """
NF == 5 && !seen[$1]++ { jobs++; ok += $2 == "true"; done += $3 == "true"; ran += $4 == "true"; all = $5 + 0 }
END {
    if (index(id, ".") || all < jobs) all = jobs;
    if (!jobs) print "is no longer in the history";
    else if (kind == "afterok") { if (ok < all) print (done > ok ? "failed" : "was removed") }
    else if (!done && !ran) print "was removed before it ran";
    else if (kind == "afternotok" && ok == all) print "succeeded"
}
"""
# It keeps nothing, so the schedd may start it afresh at any time. A tool's complaint counts as "not yet".
_GATE = """
any() { [ "$(condor_q -allusers "$@" -limit 1 -af ClusterId 2>&1 || echo lost)" ]; };
facts() {
    "$@" -af ProcId 'JobStatus == 4 && ExitBySignal =!= true && ExitCode =?= 0' 'JobStatus == 4'
        'NumJobStarts > 0' TotalSubmitProcs;
};
cluster=$1 left=$2 ours=$3 pause=1;
while any -factory -constraint "$ours" || any -constraint "$ours"; do
    before=$left left=;
    for each in $(echo "$before" | tr , ' '); do
        kind=${each%:*} id=${each#*:};
        case $id in
            *.*) theirs="ClusterId == ${id%.*} && ProcId == ${id#*.}"
                unmade="ClusterId == ${id%.*} && JobMaterializeNextProcId <= ${id#*.}";;
            *) theirs="ClusterId == $id" unmade=$theirs;;
        esac;
        if any -factory -constraint "$unmade" || any -constraint "$theirs && JobStatus != 3 && JobStatus != 4"
            || ! ended=$(facts condor_q -allusers "$id" && facts condor_history "$id"); then
            left=${left:+$left,}$each;
        elif why=$(echo "$ended" | awk -v kind="$kind" -v id="$id" "$OBSTACLE") || exit; [ "$why" ]; then
            exec condor_rm -constraint "$ours"
                -reason "its dependency $each can never be met, because job $id $why";
        fi;
    done;
    [ "$left" ] || exec condor_qedit "$cluster" WaitingForJobs undefined;
    [ "$left" = "$before" ] || condor_qedit -constraint "$ours" WaitingForJobs "\\"$left\\"";
    sleep $((pause / 10 + 1));
    [ $pause -ge 290 ] || pause=$((pause + pause / 10 + 1));
done
"""


class Gate:
    """What the jobs of one cluster wait for."""

    def __init__(self) -> None:
        self._asked: str | None = None
        self.waiting = ""

    def commands_for(self, job: Ad, commands: Commands) -> Commands:
        """`commands`, with what keeps the job from starting."""
        asked = text_in(lookup(job, ASKED))
        if self._asked is None:
            self._asked, self.waiting = asked, written(parse(asked))
        elif asked != self._asked:
            problem = (
                f"{ASKED} does not carry over: on HTCondor, it must be the same for all of a submit's jobs."
            )
            raise CannotCarry(f"+{ASKED}", problem)
        if not self.waiting:
            return commands
        # A copy of an earlier job has its requirements as an attribute.
        name = "MY.Requirements" if "MY.Requirements" in commands else "requirements"
        needs = commands.get(name, "")
        needs = f"({needs}) && {_IS_FREE}" if needs else _IS_FREE
        return commands | custom(WAITING, self.waiting) | {name: needs}

    async def check(self, pool: Pool) -> None:
        """By each cluster's size, since the schedd may not have made its later jobs yet."""
        sizes: dict[int, int] = {}
        for dependency in parse(self.waiting):
            cluster, proc, _ = dependency.job
            if cluster not in sizes:
                sizes[cluster] = await _size_of(pool, cluster)
            if (proc or 0) >= sizes[cluster]:
                raise unknown_job(dependency)

    def submit_file(self, cluster: int) -> SubmitFile:
        programs = {"GATE": " ".join(_GATE.split()), "OBSTACLE": " ".join(_OBSTACLE.split())}
        ours = f"ClusterId == {cluster} && !{_IS_FREE}"
        job: Ad = {
            "JobUniverse": SCHEDULER,
            "Cmd": "/bin/sh",
            "TransferExecutable": False,
            "Arguments": join_arguments(["-c", 'eval "$GATE"', "gate", str(cluster), self.waiting, ours]),
            "Environment": join_environment(programs),
            "JobBatchName": f"gate of {cluster}",
        }
        file = SubmitFile()
        file.add(
            commands_of(job, {})
            | {"getenv": "PATH, CONDOR_CONFIG", "description": f"lets {cluster} start {self.waiting}"}
            | {"on_exit_remove": "ExitCode =?= 0 || NumJobStarts >= 100", "notification": "Never"}
            # Without their gate, the jobs would wait for ever.
            | custom("OtherJobRemoveRequirements", ours)
        )
        return file


async def _size_of(pool: Pool, cluster: int) -> int:
    one = Query((str(cluster),), attrs=("TotalSubmitProcs",), limit=1)
    for table in (Table.JOBS, Table.HISTORY):
        for job in (await pool.query(table, one)).rows:
            return integer_of(job, "TotalSubmitProcs", 1)
    return 0
