"""Targets for the files that describe work and pools: submit, configuration, DAG, rescue and PBS."""

from itertools import islice
from pathlib import Path

from roostd.lang import dag, submit
from roostd.lang.config import Config
from roostd.lang.dag import rescue, translation
from roostd.lang.dag.checks import Checker
from roostd.lang.pbs import is_script
from roostd.lang.pbs.job import describe
from roostd.lang.submit.commands import SPELLINGS
from roostd.wire import codec
from tests.fuzz.target import ENVIRON, Target, conformance, file_text, refusable, samples, write_parts

_JOBS_MADE = 20  # each later one takes the same path
_MACROS = (
    "$( $$( $ENV( $INT( $REAL( $CHOICE( $SUBSTR( $RANDOM_INTEGER( $RANDOM_CHOICE( $Fpnxq( $EVAL( $STRING( "
    "$BASENAME( $DIRNAME( $(DOLLAR) @=end @end include ifexist command into other if elif else endif defined "
    "version error: warning: %d %s %.2f 9223372036854775807 1e999 \\ |"
)
_DAG = """\
JOB A a.sub DIR . NOOP
NODE B {
  executable = run.sh
}
SUBMIT-DESCRIPTION d @=end
executable = run.sh
@end
JOB C d DONE
SUBDAG EXTERNAL S other
SPLICE P other DIR .
FINAL F a.sub
VARS A APPEND x="1 \\"2\\"" +y="$(JOB)"
SCRIPT DEFER 4 10 PRE A run.sh $JOB $RETRY
SCRIPT POST ALL_NODES run.sh $RETURN
PRE_SKIP A 3
RETRY B 3 UNLESS-EXIT 2
ABORT-DAG-ON C 5 RETURN 1
PRIORITY A -2
CATEGORY A big
MAXJOBS big 2
PARENT A B CHILD C P
\fJOB X a.sub
JOB Y a.sub
PARENT X CHILD Y
"""
_SCRIPT = """\
#!/bin/sh
#PBS -N name -j oe -o logs/$PBS_JOBID.out -m abe -M mia@lab -p 5 -S /bin/sh -V -h
#PBS -l nodes=1:ppn=2,walltime=1:02:03,mem=2gb -v A=1,B="x y",LAB -F "a b"
#PBS -t 1-9:2,12%3 -W depend=afterok:12.host:13[],umask=022 -d logs
./run.sh $PBS_ARRAYID
"""
_WIDE_SCRIPT = "#PBS -l select=2:ncpus=4:mem=1gb:ngpus=1+1:host=node1\nrun.sh\n"


def make_jobs(description):
    for check_files in (False, True):
        expansion = description.expand(1, check_files=check_files)
        codec.dumps([expansion.shared, *islice(expansion.jobs, _JOBS_MADE)])
    return [str(notice) for notice in description.warnings]


def check_submit(data):
    make_jobs(submit.read(write_parts(data, "job.sub", "other"), environ=ENVIRON))


def check_config(data):
    config = Config.load(write_parts(data, "config", "other"), environ=ENVIRON)
    for name in config.names()[:_JOBS_MADE]:
        with refusable():
            config.get(name, ("startd",))


def check_dag(data):
    folder = str(write_parts(data, "flow.dag", "other").parent)
    workflow = dag.read("flow.dag", dag.files_in(folder))
    translation.translate("flow.dag", dag.files_in(folder), "")
    Checker(ENVIRON, allow_missing=False, for_dagman=False).check(workflow, folder)


def check_rescue(data):
    workflow = dag.read("flow.dag", lambda _: "JOB A a.sub\nJOB B a.sub\nFINAL F a.sub\n")
    done, _ = rescue.read_rescue(file_text(data), "flow.dag.rescue001", workflow)
    text = rescue.rescue_text("flow.dag", 3, [workflow.nodes[place].name for place in done], [])
    assert rescue.read_rescue(text, "again", workflow)[0] == done


def check_script(data):
    text = file_text(data)
    is_script(text, "job.sub")
    make_jobs(describe(text, "job.pbs", cwd=Path.cwd(), environ=ENVIRON))


def _submit_files():
    own = ["executable = run.sh\ninclude : other\nqueue x, y from a.txt\n\farguments = $(x) $INT(x,%03d)\n"]
    return own + samples("*.sub") + [case["submit"] for case in conformance("submit.jsonl")]


def _configurations():
    own = ["LOCAL_CONFIG_FILE = other\nLOCAL_CONFIG_DIR = logs\ninclude command : A = 1;B = 2\n\fC = $(A)\n"]
    return (
        own + samples("*.conf") + ["\f".join(case["files"].values()) for case in conformance("config.jsonl")]
    )


TARGETS = {
    "submit": Target(
        check_submit,
        _submit_files,
        f"{_MACROS} queue from in matching files dirs table(csv) [1:] $(Process) {' '.join(SPELLINGS)}",
    ),
    "config": Target(check_config, _configurations, f"{_MACROS} LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"),
    "dag": Target(
        check_dag,
        lambda: [_DAG, "INCLUDE other\nJOB Z a.sub\n\fJOB X a.sub\n", *samples("*.dag")],
        "SERVICE PROVISIONER CONFIG DOT ENV NODE_STATUS_FILE HOLD DEBUG PREPEND STORK DATA TRANSFER file://",
    ),
    "rescue": Target(
        check_rescue, lambda: [rescue.rescue_text("flow.dag", 3, ["A", "F", "Z"], ["B"]) + "RETRY B 2\n"]
    ),
    "pbs": Target(
        check_script,
        lambda: [_SCRIPT, "#PBS -J 1-4 -l ncpus=2 -e logs/\nrun.sh\n", _WIDE_SCRIPT, *samples("*.pbs")],
        "#PBS pmem= vmem= cput= file= procs= mpiprocs= gpus= place= afterany: stagein= ^array_index^ 1e999",
    ),
}
