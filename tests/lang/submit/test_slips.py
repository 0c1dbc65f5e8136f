"""Each text comes after a first line, `executable = run.sh`."""

import re

import pytest

from roostd.errors import SourceError
from roostd.lang import submit
from tests.support.submitting import SCRIPT, job_ads

FILES = {
    "dos.sh": "#!/bin/sh\r\nexit 0\r\n",
    "lost.sh": "#!/no/such/sh\n",
    "lost-env.sh": "#!/usr/bin/env no-such-python\n",
    "logs/inner.sh": SCRIPT,
    "header.csv": "a,b\n1,2\n",
    "comment.txt": "\n# made today\nx\n",
    "semicolons.csv": "x;1\n",
    "spaces.csv": "Oslo,1\nNew York,8\n",
    "quoted.csv": '"x","1"\n',
    "short.csv": "x,1\ny\n",
}


@pytest.fixture(autouse=True)
def _files(folder):
    folder.write(FILES)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("ouput = o", "job.sub:2", "Did you mean output?"),
        ("memory = 2GB", "job.sub:2", "Did you mean request_memory?"),
        ("request_cpu = 2", "job.sub:2", "Did you mean request_cpus?"),
        ("flavour = long", "job.sub:2", "It has no effect"),
        ("output = o.$(Proces)", "job.sub:2", "Did you mean $(Process)?"),
        (
            "sample = 1\nname = $(smaple)$(sample)\narguments = $(name)",
            "job.sub:3",
            "Did you mean $(sample)?",
        ),
        ("arguments = $(HOME)", "job.sub:2", "write $ENV(HOME)"),
        ("arguments = $ENV(NOPE)", "job.sub:2", "not set"),
        ("arguments = $(n:-1)", "job.sub:2", "a default cannot hold `-`"),
        ("arguments = a # fast", "job.sub:2", "`# fast` is part of the value"),
        ("request_memory = 8", "job.sub:2", "means 8 MB. Write 8GB"),
        ("request_disk = 10", "job.sub:2", "means 10 KB"),
        ("arguments = -t 'a b'", "job.sub:2", "Write arguments = \"-t 'a b'\""),
        ("arguments = a > out", "job.sub:2", "gets `>` as a word"),
        ("arguments = \u2013n 3", "job.sub:2", "en dash"),
        ('environment = "PATH=$PATH:bin"', "job.sub:2", "$ENV(PATH)"),
        ("environment = A=1 B=2", "job.sub:2", 'in quotes: "A=1 B=2"'),
        ('environment = "A=1;B=2"', "job.sub:2", '"A=1 B=2"'),
        ('+Args = "a"', "job.sub:2", "Set `arguments`"),
        ("getenv = ture", "job.sub:2", "Did you mean true?"),
        ("+Project = optics", "job.sub:2", 'double quotes: "optics"'),
        ('requirements = "Memory > 1"', "job.sub:2", "never true"),
        ("periodic_hold = NumJobStart > 3", "job.sub:2", "Did you mean NumJobStarts?"),
        ("periodic_remove = Owner == mia", "job.sub:2", "put text in double quotes"),
        ("rank = TARGET.Memroy", "job.sub:2", "Did you mean Memory?"),
        ("on_exit_remove = exitstatus == 0", "job.sub:2", "Write ExitCode"),
        ("periodic_remove = TotalSuspensions > 9", "job.sub:2", "Roost does not keep"),
        ("notify_user = mia@lab.example", "job.sub:2", "notification = Complete"),
        ("universe = standard", "job.sub:2", "with no network"),
        ("transfer_checkpoint_files = state", "job.sub:2", "Add checkpoint_exit_code"),
        ('+SingularityImage = "a.sif"', "job.sub:2", "Write container_image"),
        ("executable = lost.sh", "job.sub:2", "is run by `/no/such/sh`"),
        ("executable = lost-env.sh", "job.sub:2", "is run by `no-such-python`"),
        ("transfer_input_files = osdf:///data/x", "job.sub:2", "has a URL"),
        ("output = o.txt\nqueue 1000", "job.sub:2", "Write output = o.$(Process).txt"),
        ("output = o\nqueue\nerror = ./o\noutput =\nqueue", "job.sub:4", "overwrite each other"),
        ("output = $(x).out\nqueue x in a b a a", "job.sub:2", "job 2: output = a.out is the same file"),
        ("transfer_output_files = r.csv\nqueue 2", "job.sub:2", '"r.csv = r.$(Process).csv"'),
        ('transfer_output_remaps = "a = r.csv"\nqueue 2', "job.sub:2", "r.$(Process).csv"),
        ("input = a.txt\noutput = a.txt", "job.sub:3", "also the job's input"),
        ("queue\npriority = 2", "job.sub:3", "after the last `queue`"),
        ("queue x in a b", "job.sub:2", "nothing uses $(x)"),
        ("queue 0", "job.sub:2", "makes no jobs"),
        ("if $(Process) > 1\nendif\nqueue 3", "job.sub:2", "read once"),
        ("arguments = $(a)\nqueue a matching *.txt *.dat", "job.sub:3", "matches *.dat"),
        ("arguments = $(a)\nqueue a from comment.txt", "comment.txt:2", "has no comments"),
        ("arguments = $(a)\nqueue a,b from header.csv", "header.csv:1", "`from [1:]`"),
        ("arguments = $(a)\nqueue a,b from semicolons.csv", "semicolons.csv:1", "not at `;`"),
        ("arguments = $(a)\nqueue a,b from spaces.csv", "spaces.csv:2", "a = `New`, b = `York,8`"),
        ("batch_name = $(a)\nqueue a,b from quoted.csv", "quoted.csv:1", "has quotes"),
        ("arguments = $(a)\nqueue a,b from (\nx 1\n\ny\n)", "job.sub:6", "too few values"),
    ],
)
def test_a_slip_gets_one_warning_with_its_line_and_the_fix(folder, text, place, words):
    [warning] = folder.warnings(text)
    assert warning.startswith(f"{place}: ")
    assert words in warning


def test_a_script_with_no_execute_bit_is_only_warned_of(folder):
    (folder.path / "run.sh").chmod(0o644)
    assert folder.warnings("") == [
        "job.sub:1: executable = run.sh has no execute bit. Run `chmod +x run.sh`."
    ]


def test_a_definition_that_the_file_replaces_is_warned_of(folder):
    [warning] = folder.warnings("n = 1\narguments = $(n)", ["n=5"])
    assert "write `n = $(n:1)`" in warning
    assert folder.warnings("n = $(n:1)\narguments = $(n)", ["n=5"]) == []


def test_a_misspelt_command_is_pointed_out_when_it_causes_a_refusal(folder):
    description = folder.parse("executable = remote\ntransfer_exectuable = false")
    with pytest.raises(SourceError):
        description.expand(1)
    assert "Did you mean transfer_executable?" in description.warnings[0].message


def test_warnings_stop_at_a_hundred(folder):
    warnings = folder.warnings("".join(f"unused_{n} = 1\n" for n in range(150)))
    assert (len(warnings), warnings[-1]) == (101, "job.sub: only the first 100 warnings are shown.")


@pytest.mark.parametrize(
    "text",
    [
        "output = logs/$(Cluster).$(Process).out\nerror = $(output)\nlog = logs/all.log\nqueue 3",
        "output = /dev/null\nerror = /dev/null\nqueue 3",
        "initialdir = $(d)\noutput = out\ntransfer_output_files = r.csv\nqueue d in logs .",
        'transfer_output_files = r.csv, plots\ntransfer_output_remaps = "r.csv = r$(Process).csv"\nqueue 2',
        "arguments = \"-c 'echo $HOME > a # b' it#s\"",
        "arguments = --it's 5' $$(Memory) $(extra:)",
        "executable = tool.$$(OpSys)",
        "big = 4GB\nif defined large\nrequest_memory = $(big)\nendif",
        "mem_a = 1GB\nmem_b = 2GB\nrequest_memory = $(mem_$(x))\nqueue x in a",
        "arguments = $(a)\nqueue a,unneeded from [1:] header.csv",
        "arguments = $(a) $(b)\nqueue a,b from (\nx, -n 3, -v\ny,\n)",
        "queue arguments in a b",
        "notification = Start",
        '+Cap = 3\nperiodic_hold = MY.NumJobStarts > cap && CurrentTime && Owner != "Cap2"\nrank = IsFast',
        "nice_user = False\nrun_as_owner = True\nlog_xml = false\nrequest_memory = 20MB",
        '+JobFlavour = "workday"\n+Copy = JobFlavour\n+Mine = RequestCpus\nNotification = Never',
    ],
)
def test_a_good_file_gets_no_warning(folder, text):
    assert folder.warnings(text) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("transfer_input_files = http://a/x, http://a/b/x?v=2", "would all arrive as x"),
        ("request_memory = 2 gigs", 'request_memory = "2 gigs" is not a size. Write 2GB or 2048 (MB).'),
        ("request_memory = 2 * 1GB", "leave out units"),
        ("request_memory = -1", "not an amount"),
        ("request_cpus = 2 # two", "`# two` is part of the value"),
        ("priority = high", "not a whole number"),
        ("hold = maybe", "neither true nor false"),
        ("universe = vanila", "Did you mean vanilla?"),
        ("when_to_transfer_output = later", "Write one of: ON_EXIT"),
        ("kill_sig = 99", "not a signal"),
        ("universe = standard\nshould_transfer_files = NO", "runs in a sandbox"),
        ("universe = standard\ntransfer_files = NEVER", "runs in a sandbox"),
        ("universe = standard\nrequest_gpus = 1", "GPU's state cannot be saved"),
        ("universe = standard\ncheckpoint_exit_code = 85", "makes its own checkpoints"),
        ("checkpoint_exit_code = 300", "not an exit code"),
        ("checkpoint_exit_code = 0", "could never end"),
        ("success_exit_code = 3\ncheckpoint_exit_code = 3", "could never end"),
        ("checkpoint_exit_code = 85\ntransfer_checkpoint_files = a, ../b", "../b, which is outside"),
        ("checkpoint_sig = USR1", "needs a checkpoint_exit_code"),
        ("checkpoint_exit_code = 85\ncheckpoint_sig = KILL", "no program can catch"),
        ("checkpoint_interval = 60", "needs universe = standard"),
        ("universe = standard\ncheckpoint_interval = 10m", "number of seconds"),
        ("universe = standard\ncheckpoint_interval = 0", "number of seconds"),
        ("allowed_execute_duration = 2h", "number of seconds"),
        ("concurrency_limits = a-b", "not a list of limits"),
        ("requirements = OpSys == \u201cLINUX\u201d", "\u201c (left double quotation mark)"),
        ("+Project = deep field", 'double quotes: "deep field"'),
        ('arguments = -t "a b"', "Write arguments = \"-t 'a b'\""),
        ('arguments = "a" "b c"', "Write arguments = \"a 'b c'\""),
        ('arguments = "say \\"hi\\""', 'Write arguments = "say ""hi"""'),
        ('arguments = "it\'s ok"', "Write arguments = \"'it''s' ok\""),
        ('+Environment = "x"', "not NAME=value"),
        ("env = production", "`env` is short for `environment`"),
        ("executable = dos.sh", "CRLF"),
        ("executable = rn.sh", "Did you mean run.sh?"),
        ("executable = a.txt", "empty file"),
        ("executable = logs", "is a folder"),
        ("executable = sh", "bin/sh`"),
        ("executable = run.sh -n 3", "`arguments = -n 3`"),
        ("executable = inner.sh\ninitialdir = logs", "not in initialdir"),
        ("exectuable = run.sh\nexecutable =", "Is `exectuable` meant"),
        ("initialdir = log", "Did you mean logs?"),
        ("input = ~/a.txt", "$ENV(HOME)"),
        ("input = a.txt, b.txt", "transfer_input_files"),
        ("transfer_input_files = a.txt b.txt", "needs commas"),
        ("transfer_input_files = a.txt, gone", "gone"),
        ("transfer_input_files = *.txt", "Patterns are not expanded"),
        ("output = nowhere/o.$(Process)\nqueue 2", "folder that does not exist"),
        ("log = nowhere/job.log", "folder that does not exist"),
        ("output = osdf:///results/o", "is a URL"),
        ("input = https://example.org/in", "is a URL"),
        ("log = file:///logs/job.log", "is a URL"),
        ("error = logs", "is a folder"),
        ("output: o", "Write `output = o`"),
        ("qeueu 2", "Did you mean `queue 2`?"),
        ("queue = 2", "Write `queue 2`"),
        ("queue n", "Write `queue $(n)`"),
        ("queue a in [::-1] (x)", "step of a slice"),
        ("queue from table(sep=;) a.txt", "Write one of: table, table(csv)"),
        ("queue a from false |", "exit status 1"),
        ("queue 2000001", "limit of 2,000,000 jobs"),
        ("queue 1000000 a in x y z", "limit of 2,000,000 jobs"),
        pytest.param("queue 99999" + "9" * 5000, "limit of 2,000,000 jobs", id="endless number"),
        pytest.param("arguments = " + "$(Process)" * 1001 + "\nqueue 2", "1,000 times", id="per-job macros"),
        pytest.param("queue a from (\n" + "x" * 200_000 + "\n)", "limit of 128 KB", id="long item"),
    ],
)
def test_a_fault_is_refused_with_its_line_and_the_fix(folder, text, words):
    with pytest.raises(SourceError) as refusal:
        folder.jobs(text)
    second_line_is_at_fault = "128 KB" in words or re.match(r"(universe|\w+_exit_code) = .*\n", text)
    assert (refusal.value.source, refusal.value.line) == ("job.sub", 3 if second_line_is_at_fault else 2)
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("executable = /bin/sh", "no `queue` line"),
        ("\n", "the file is empty"),
        ("executable = /bin/sh\n" + "queue\n" * 200_001, "200,000 `queue` lines"),
        ("executable = /bin/sh\n" + "  Queue 11\n" * 190_000, "limit of 2,000,000 jobs"),
        ("executable = /bin/sh\narguments = $(Process)" + "x" * 9999 + "\nqueue 1000000", "limit of 4 GB"),
        ("executable = /bin/sh\na = $(b$(x))\nb1 = $(a)\narguments = $(a)\nqueue x in 1 1", "in a loop"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_file_that_cannot_make_its_jobs_is_refused(text, words):
    with pytest.raises(SourceError) as refusal:
        job_ads(submit.parse(text))
    assert words in refusal.value.message


def test_files_are_not_looked_for_when_they_are_elsewhere(folder):
    text = "executable = gone\ninitialdir = far\ninput = in\noutput = x/o\ntransfer_input_files = a b"
    assert folder.jobs(text, check_files=False) == folder.jobs(f"{text}\nskip_filechecks = true")


def test_a_log_for_each_node_is_refused(folder):
    with pytest.raises(SourceError, match=r"job\.sub:4: .*a job has one log"):
        folder.warnings("universe = parallel\nmachine_count = 2\nlog = log.$(Node)")
