"""Reading PBS scripts, and starting them with a real shell."""

import os
import subprocess

import pytest

from roostd.errors import SourceError
from roostd.lang.arguments import split_arguments, split_environment
from roostd.lang.pbs import is_script
from roostd.lang.pbs.job import describe
from roostd.schedd.activation import filled_in


@pytest.fixture
def read(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "home").mkdir()
    environ = {"HOME": str(tmp_path / "home"), "PATH": os.defpath, "COLOUR": "red", "PBS_ARRAYID": "77"}

    def read(directives, *options, body="true", definitions=(), first="#!/bin/sh"):
        lines = [first, *(f"#PBS {line}" for line in directives.splitlines()), body]
        description = describe(
            "\n".join(lines), "job.pbs", options, definitions, cwd=tmp_path, environ=environ
        )
        shared, jobs = description.expand(12)
        ads = [shared | job | {"ProcId": proc} for proc, job in enumerate(jobs)]
        return ads, [str(notice) for notice in description.warnings]

    return read


@pytest.fixture
def run(tmp_path):
    def run(job, folder=None, **variables):
        """As a starter would, with the least that HTCondor gives a job."""
        job = job | filled_in(job, {})
        env = {"HOME": str(tmp_path / "home"), "_CONDOR_SCRATCH_DIR": str(tmp_path), **variables}
        return subprocess.run(
            [job["Cmd"], *split_arguments(job["Arguments"])],
            env=split_environment(job["Environment"]) | env,
            cwd=folder or job["Iwd"],
            capture_output=True,
            encoding="utf-8",
        )

    return run


@pytest.mark.parametrize(
    ("directives", "expected"),
    [
        ("", {"JobBatchName": "job.pbs", "Out": "job.pbs.o12", "Err": "job.pbs.e12", "RequestCpus": 1}),
        ("-N fit -j oe", {"JobBatchName": "fit", "Out": "fit.o12", "Err": "fit.o12"}),
        ("-j eo -o a -e b", {"Out": "b", "Err": "b"}),
        ("-N fit -o logs -e logs/", {"Out": "logs/fit.o12", "Err": "logs/fit.e12"}),
        ("-o '$PBS_JOBNAME ${PBS_JOBID}.$COLOUR'", {"Out": "job.pbs 12.roost.red"}),
        ("-o $(Process)", {"Out": "$(Process)"}),
        ("-l walltime=1:02:03", {"AllowedExecuteDuration": 3723}),
        ("-l walltime=10:30", {"AllowedExecuteDuration": 630}),
        ("-l WallTime=2:00:00:00  # Ana's limit", {"AllowedExecuteDuration": 172800}),
        ("-l mem=2GB -lfile=1gb", {"RequestMemory": 2048, "RequestDisk": 1 << 20}),
        ("-l mem=1mw", {"RequestMemory": 8}),
        ("-l pmem=500mb\n-l nodes=1:ppn=4", {"RequestMemory": 2000, "RequestCpus": 4, "JobUniverse": 5}),
        ("-l nodes=3:ppn=2, mem=3gb", {"JobUniverse": 11, "MinHosts": 3, "RequestMemory": 1024}),
        ("-l select=2:ncpus=4:mpiprocs=4:mem=3gb", {"MaxHosts": 2, "RequestCpus": 4, "RequestMemory": 3072}),
        ("-l nodes=2,ncpus=8", {"MinHosts": 2, "RequestCpus": 4}),
        ("-l select=ncpus=8:ngpus=1", {"JobUniverse": 5, "RequestCpus": 8, "RequestGPUs": 1}),
        ("-l ncpus=2,\\\n mem=1gb", {"RequestCpus": 2, "RequestMemory": 1024}),
        ("-Vh -p -5 -r y", {"JobStatus": 5, "JobPrio": -5}),
        ("-m e -M ana@example.org, ben", {"JobNotification": 2, "NotifyUser": "ana@example.org,ben"}),
        ("-m bea", {"JobNotification": 1, "NotifyOnStart": True}),
        ("-W depend=afterok:1\n-W depend=afterany:2", {"JobDependencies": "afterok:1,afterany:2"}),
        ("-M ana", {"JobNotification": 3}),
        ("-m n -M ana", {"JobNotification": 0}),
        (
            "-W depend=afterok:3.head.example.org:4.1,afteranyarray:5[].roost",
            {"JobDependencies": "afterok:3,afterok:4.1,afterany:5"},
        ),
    ],
)
def test_directives_become_attributes(read, directives, expected):
    (job,), warnings = read(directives)
    assert ({name: job.get(name) for name in expected}, warnings) == (expected, [])


@pytest.mark.parametrize(
    ("directives", "outputs"),
    [
        ("-N a -t 1,4-5,4", ["a.o12-1", "a.o12-4", "a.o12-5"]),
        ("-N a -J 2-7:2", ["a.o12.2", "a.o12.4", "a.o12.6"]),
        ("-t 0 -o out", ["out-0"]),
        ("-J 1-2 -o ^array_index^.txt", ["1.txt", "2.txt"]),
        ("-t 1-2 -o /dev/null", ["/dev/null", "/dev/null"]),
    ],
)
def test_each_job_of_an_array_has_its_own_output(read, directives, outputs):
    jobs, warnings = read(directives)
    assert ([job["Out"] for job in jobs], warnings) == (outputs, [])


def test_an_array_shares_its_script_and_environment_and_keeps_its_limit(tmp_path):
    shared, jobs = describe("#PBS -V -t 5-7%2\ntrue", "a.pbs", cwd=tmp_path).expand(1)
    assert (shared["JobMaterializeLimit"], "Environment" in shared) == (2, True)
    assert [job["PbsArrayIndex"] for job in jobs] == [5, 6, 7]


def test_the_command_line_wins_over_the_script_resource_by_resource(read):
    script = "-N old -l nodes=2:ppn=2,mem=1gb,walltime=60"
    (job,), _ = read(
        script, "-N new -l select=1:ncpus=3", "-l walltime=90", definitions=["RequestMemory=2GB"]
    )
    names = ("JobBatchName", "JobUniverse", "RequestCpus", "AllowedExecuteDuration", "RequestMemory")
    assert [job[name] for name in names] == ["new", 5, 3, 90, 2048]


@pytest.mark.parametrize(
    ("directives", "words"),
    [
        ("-q long", "`-q long` is not honoured: a pool has no named queues"),
        ("-Y some thing -N a", "`-Y some thing` is not honoured"),
        ("-l waltime=1:00", "Did you mean walltime?"),
        ("-l nodes=1:ppn=2:walltime=60", "Put a comma before it"),
        ("-l nodes=1:ppn=2:infiniband", "`infiniband` is not honoured"),
        ("-l mem=4000", "means 3.9 KB"),
        ("-l nodes=1:ppn=2+1:ppn=4", "several sizes"),
        ("-l select=2:ncpus=4:mpiprocs=2", "a line for each core"),
        ("-W umask=022,depend=afterok:1", "`-W umask=022` is not honoured"),
        ("-v A=x,y", "names y, which is not set here"),
    ],
)
def test_what_is_not_honoured_is_named_with_its_line(read, directives, words):
    _, (warning,) = read(directives)
    assert warning.startswith("job.pbs:2: ") and words in warning


@pytest.mark.parametrize(
    ("directives", "words"),
    [
        ("-l walltime=2h", "hours:minutes:seconds"),
        ("-l mem=lots", "is not a size"),
        ("-l mem=1,5gb", "Commas separate"),
        ("-l walltime = 60", "is not one of qsub's options"),
        ("-l nodes=0", "1 or more"),
        ("-l nodes=2:ppn=", "whole number"),
        ("\u2013l mem=1gb", "pasted"),
        ("-N", "needs a value"),
        ("-N a/b", "file's name"),
        ("-N 'a", "quote is not closed"),
        ("-t 5-1", "upwards"),
        ("-t 1-3%0", "list of indexes"),
        ("-J 1-999999999999", "over the limit"),
        ("-t 1-2 -l nodes=2", "several nodes"),
        ("-j yes", "oe, eo or n"),
        ("-m x", "choice of mail"),
        ("-M 'a@b\tBcc: c@d'", "list of addresses"),
        ("-p 5000", "-1024 to 1023"),
        ("-S bash", "whole path"),
        ("-o missing/out", "does not exist"),
        ("-o $NOTHING/out", "has no value"),
        ("-d missing", "does not exist"),
        ("-v 1=2", "variable's name"),
        ("-W depend=before:3", "afterok, afternotok, afterany"),
        ("-W depend=afterok:", "lacks a job's ID"),
        ("-W depend=afterok:$FIRST", "--qsub"),
        ("-W depend=afterok:3[4]", "PbsArrayIndex == 4"),
        ("-W depends=afterok:3", "is not a dependency"),
        ("-I", "roost shell"),
    ],
)
def test_a_bad_directive_is_refused_with_its_line(read, directives, words):
    with pytest.raises(SourceError, match=r"^job\.pbs:2: ") as refusal:
        read(directives)
    assert words in str(refusal.value)


def test_directives_end_at_the_first_command(read):
    (job,), warnings = read("-N a", body="\n # note\n##PBS -h\n  #PBS -p 3\n#pbs -h\nset -e\n#PBS -N b\n")
    assert (job["JobBatchName"], job["JobPrio"], job["JobStatus"]) == ("a", 3, 1)
    assert [warning.split()[0] for warning in warnings] == ["job.pbs:7:", "job.pbs:9:"]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("echo", "JOB.PBS", True),
        ("#PBS -N a\nqueue=long\n", "job.sub", True),
        ("#!/bin/sh\n#PBS -N a\nqueue 3\n", "job.sh", True),
        ("#PBS -N a\nexecutable = a\nqueue\n", "job.sub", False),
        ("#!/bin/sh\necho '#PBS'\n", "job.sh", False),
    ],
)
def test_a_script_is_known_by_its_name_or_its_directives(text, name, expected):
    assert is_script(text, name) is expected


def test_the_script_arrives_exactly_and_gives_its_exit_status(read, run):
    awkward = "a'b\"c \\n \\\\ \\c $$(Cpus) $(Cluster) $ENV(HOME) %s é\t`x` #;\\\n" * 3000
    (job,), _ = read("", body=f"cat <<'END'\n{awkward}END\nexit 7")
    done = run(job)
    assert (done.stdout, done.returncode) == (awkward, 7)


def test_a_windows_file_runs_like_a_clean_one(tmp_path, run):
    text = "\ufeff#!/bin/sh\r\n\r\n#PBS -N\u00a0a\r\necho $PBS_JOBNAME"
    (job,) = describe(text, "a.pbs", cwd=tmp_path).whole_ads(1)
    assert run(job).stdout == "a\n"


def test_the_job_has_the_variables_of_pbs_and_those_it_asked_for(read, run, tmp_path):
    directives = """-N fit -t 8-9 -l nodes=1:ppn=2 -v A="x, y",COLOUR, "B='1,2'",C='$$(Cpus)'"""
    jobs, _ = read(directives, body='env; echo NODES=$(wc -l <"$PBS_NODEFILE")')
    found = dict(line.split("=", 1) for line in run(jobs[1]).stdout.splitlines())
    expected = {
        "A": "x, y",
        "B": "1,2",
        "C": "$$(Cpus)",
        "COLOUR": "red",
        "PBS_NP": "2",
        "NODES": "2",
        "PBS_JOBID": "12[9].roost",
        "ROOST_JOB_ID": "12.1",
        "PBS_JOBNAME": "fit-9",
        "PBS_ARRAYID": "9",
        "PBS_ARRAY_INDEX": "9",
        "PBS_O_HOST": os.uname().nodename,
        "PBS_O_WORKDIR": str(tmp_path),
        "PWD": str(tmp_path / "home"),
        "ROOST_PBS": None,
    }
    assert {name: found.get(name) for name in expected} == expected


def test_all_variables_are_passed_only_when_asked_and_never_those_of_another_job(read, run):
    body = 'echo "$COLOUR/$PBS_ARRAYID"'
    assert [run(read(each, body=body)[0][0]).stdout for each in ("", "-V")] == ["/\n", "red/\n"]


def test_a_script_starts_whatever_path_it_is_given(read, run):
    (job,), _ = read("-v PATH=/opt/bin", body="echo $PATH")
    done = run(job)
    assert (done.stdout, done.stderr) == ("/opt/bin\n", "")


def test_a_job_starts_where_d_says_and_stays_in_a_sandbox(read, run, tmp_path):
    body = 'echo "$PWD $PBS_O_WORKDIR"'
    (job,), _ = read("-d logs", body=body)
    assert (run(job).stdout, job["Out"]) == (f"{tmp_path}/logs {tmp_path}\n", f"{tmp_path}/job.pbs.o12")
    (job,), _ = read("", body=body)
    assert run(job, tmp_path / "logs").stdout == f"{tmp_path}/logs {tmp_path}/logs\n"


def test_the_first_line_chooses_the_interpreter_unless_s_does(read, run):
    (job,), _ = read("", first="#!/usr/bin/env cat", body="echo hi")
    assert run(job).stdout == "#!/usr/bin/env cat\necho hi"
    (job,), _ = read("""-S /bin/false@far,/bin/sh -F "a 'b c'" """, first="#!/bin/false", body='echo "$2"')
    assert run(job).stdout == "b c\n"


def test_only_the_first_node_runs_the_script(read, run, tmp_path):
    (tmp_path / "nodes").write_text("a\nb\n")
    (job,), _ = read("-l nodes=2", body='cat "$PBS_NODEFILE"')
    outputs = [run(job, _CONDOR_PROCNO=node, ROOST_NODEFILE=f"{tmp_path}/nodes").stdout for node in "01"]
    assert outputs == ["a\nb\n", ""]


def test_the_files_that_a_script_names_go_with_it(read, tmp_path):
    for name in ("sim", "logs/in.txt", "old.out", "notes", "unnamed"):
        (tmp_path / name).touch()
    body = '"$PBS_O_WORKDIR"/sim --from=./logs/in.txt /notes >old.out  # see notes'
    assert read("", body=body)[0][0]["TransferInput"] == "sim,logs/in.txt"
    assert "TransferInput" not in read("", body=body, definitions=["should_transfer_files=NO"])[0][0]
