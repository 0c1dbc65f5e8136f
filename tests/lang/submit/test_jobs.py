"""What the commands put in a job's ad."""

import pytest

from roostd.lang import classad
from roostd.lang.submit.commands import CONSEQUENCES
from tests.support.submitting import ENVIRON


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        (
            "requirements = Memory > 1\nrank = Mips",
            {"Requirements": "/Expr(Memory > 1)/", "Rank": "/Expr(Mips)/"},
        ),
        ("", {"Requirements": None, "RequestMemory": None, "RequestDisk": None}),
        ("request_memory = 2GiB\nrequest_disk = 1\xa0GB", {"RequestMemory": 2048, "RequestDisk": 1024**2}),
        ("request_memory = MemoryUsage * 2", {"RequestMemory": "/Expr(MemoryUsage * 2)/"}),
        ("request_memory = undefined\nrequest_gpus = 2", {"RequestMemory": None, "RequestGPUs": 2}),
        ("hold = yes", {"JobStatus": 5, "HoldReasonCode": 15}),
        ("priority = 1 + 2\nprio = 9", {"JobPrio": 3}),
        ("coresize = 1M\nmax_idle = 5", {"CoreSize": 1024**2, "JobMaterializeMaxIdle": 5}),
        ("remove_kill_sig = 2\nhold_kill_sig = usr1", {"RemoveKillSig": "SIGINT", "HoldKillSig": "SIGUSR1"}),
        ("kill_sig_timeout = 4", {"JobMaxVacateTime": 4}),
        ("concurrency_limits = B:2, a sw.X", {"ConcurrencyLimits": "a,b:2,sw.x"}),
        ("allowed_execute_duration = 60", {"AllowedExecuteDuration": 60}),
        (
            'periodic_hold = true\nperiodic_hold_reason = "late"',
            {"PeriodicHold": True, "PeriodicHoldReason": "late"},
        ),
        ("on_exit_remove = false", {"OnExitRemove": False, "JobMaxRetries": None}),
        ("stream_output = true\nstream_error = no", {"StreamOut": True, "StreamErr": False}),
        ("transfer_input_files = a.txt , logs/,", {"TransferInput": "a.txt,logs/"}),
        (
            "transfer_files = ALWAYS",
            {"ShouldTransferFiles": "YES", "WhenToTransferOutput": "ON_EXIT_OR_EVICT"},
        ),
        ("should_transfer_files = Never", {"ShouldTransferFiles": "NO"}),
        ("should_transfer_files = ALWAYS", {"ShouldTransferFiles": "YES", "WhenToTransferOutput": "ON_EXIT"}),
        ("executable = tool\ntransfer_executable = false # installed", {"TransferExecutable": False}),
        ("RequestCpus = 4\narguments = -j $(request_cpus)", {"Argv": ["-j", "4"]}),
        ("WhenToTransferOutput = OnExit", {"WhenToTransferOutput": "ON_EXIT"}),
        ("executable = tool\ntransfer_executable = false", {"Cmd": "tool", "TransferExecutable": False}),
        ("executable =\nshell = echo 'a b' > c", {"Cmd": "/bin/sh", "Argv": ["-c", "echo 'a b' > c"]}),
        ('arguments = a \\"b\\" c\\d', {"Argv": ["a", '"b"', "c\\d"]}),
        ("environment = |A=1;2|B=3", {"Environ": {"A": "1;2", "B": "3"}}),
        ("Universe = Standard", {"JobUniverse": 1, "ShouldTransferFiles": "YES"}),
        ("universe = standard\ncheckpoint_interval = 90", {"CheckpointInterval": 90}),
        (
            "checkpoint_exit_code = 85\ncheckpoint_sig = usr1\ntransfer_checkpoint_files = a , b/",
            {"SuccessCheckpointExitCode": 85, "CheckpointSig": "SIGUSR1", "TransferCheckpoint": "a,b/"},
        ),
        ("+requestmemory = 5\nrequest_memory = 700", {"RequestMemory": 5}),
        ("+A = 1\nMY.a = 2", {"a": 2, "A": None}),
        ('+Owner = "root"', {"Owner": None}),
        ("nice_user = yes\nmax_job_retirement_time = 60", {"NiceUser": True, "MaxJobRetirementTime": 60}),
        ("accounting_group = optics", {"AcctGroup": "optics"}),
        ("batch_name = $(SUBMIT_FILE) $(JobId) $(IsWindows)", {"JobBatchName": "job.sub 1.0 0"}),
    ],
)
def test_a_command_sets_its_attributes(folder, text, attributes):
    [job] = folder.jobs(text)
    assert {name: job.get(name) for name in attributes} == attributes


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ("true", list(ENVIRON)),
        ("False", []),
        ("HOME, path", ["HOME", "PATH"]),
        ("LAB_* !*_B", ["LAB_A"]),
        ("!LAB*", ["HOME", "PATH"]),
    ],
)
def test_getenv_takes_the_variables_that_it_names(folder, value, names):
    assert set(folder.values("Environ", f"getenv = {value}")[0]) == set(names)


def test_environment_wins_over_getenv_whose_values_stay_text(folder):
    environs = folder.values("Environ", 'getenv = LAB_*\nenvironment = "LAB_A=$(Process)"\nqueue 2')
    assert environs == [{"LAB_A": number, "LAB_B": "$$(DOLLARDOLLAR)(x)\n"} for number in "01"]


@pytest.mark.parametrize(
    ("text", "code", "runs", "leaves"),
    [
        ("max_retries = 2", 1, 2, False),
        ("max_retries = 2", 1, 3, True),
        ("max_retries = 2", 0, 1, True),
        ("success_exit_code = 4", 0, 1, False),
        ("success_exit_code = 4", 4, 1, True),
        ("retry_until = 7", 7, 1, True),
        ("retry_until = ExitCode > 5 ? true : false", 6, 1, True),
        ("retry_until = ExitCode > 5", 5, 1, False),
        ("max_retries = 9\non_exit_remove = ExitCode == 3", 3, 1, True),
    ],
)
def test_retries_decide_when_a_job_leaves_the_queue(folder, text, code, runs, leaves):
    job = {**folder.parse(text).expand(1).shared, "ExitCode": code, "NumJobCompletions": runs}
    assert classad.attribute(job, "OnExitRemove") is leaves


@pytest.mark.parametrize(
    ("expression", "kept", "value"),
    [
        ("ImageSize", {}, 1),
        ("imagesize / 1024", {"ResidentSetSize": 4096}, 4),
        ("JobRunCount < 3", {"NumShadowStarts": 2}, True),
        ("NumSystemHolds + NumRestarts", {"NumHolds": 2}, 2),
    ],
)
def test_htcondors_attributes_are_supplied_when_an_expression_reads_them(folder, expression, kept, value):
    assert classad.attribute(folder.parse(f"rank = {expression}").expand(1).shared | kept, "Rank") == value
    assert folder.parse("rank = Mips").expand(1).shared.keys().isdisjoint({"ImageSize", "JobRunCount"})


@pytest.mark.parametrize("command", [*CONSEQUENCES, "ec2_ami_id", "box_oauth_permissions", "request_fpgas"])
def test_a_command_that_is_not_honoured_is_warned_of_by_name(folder, command):
    [warning] = folder.warnings(f"{command} = other")
    assert warning.startswith(f"job.sub:2: {command} = other is not honoured")


def test_f_makes_a_path_absolute_from_each_jobs_initialdir(folder):
    text = "initialdir = $(d)\nf = x.dat\narguments = $Ff(f)\nqueue d in logs /tmp"
    assert folder.values("Argv", text) == [[f"{folder.path}/logs/x.dat"], ["/tmp/x.dat"]]


def test_expanding_makes_no_file(folder):
    before = set(folder.path.rglob("*"))
    folder.jobs("output = o.$(Process)\nerror = logs/e.$(Process)\nlog = job.log\nqueue 2")
    assert set(folder.path.rglob("*")) == before
