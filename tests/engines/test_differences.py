"""The same submit files, run on both engines, come to the same end."""

import re

import pytest

pytestmark = pytest.mark.slow

SHOW = '#!/bin/sh\nfor word; do echo "[$word]"; done; echo "$ONE|$TWO"; cat\n'
SANDBOX = "should_transfer_files = YES\n"
# A script, and the rest of its submit file.
CASES = {
    "old arguments": (SHOW, 'arguments = a  b\\"c $(Process)\nenvironment = ONE=1;TWO=two words\nqueue 2'),
    "new arguments": (SHOW, """arguments = "'a b' ""c"" '' 'it''s'"\nenvironment = "ONE='x y'"\nqueue"""),
    "items and input": (SHOW, "input = data\narguments = $(a) $(b)\nqueue a, b from (\n1, x y\n2, z,w\n)"),
    "macros": (
        SHOW,
        "n = $(Process) * 3\narguments = $INT(n,%03d) $Fn(p) $(DOLLAR)(x) $$(OpSys)\np = a/b.c\nqueue 2",
    ),
    "two queues": (SHOW, "arguments = first\nqueue\narguments = second\nqueue 2"),
    "exit codes": ("#!/bin/sh\necho no >&2; exit $1\n", "arguments = $(code)\nqueue code in 0 3 255"),
    "a signal": ("#!/bin/sh\nkill -KILL $$\n", "queue"),
    "files": (
        "#!/bin/sh\ntr a-z A-Z <data >made; touch litter\n",
        f"{SANDBOX}transfer_input_files = data\ntransfer_output_files = made\n"
        'transfer_output_remaps = "made = result"\nqueue',
    ),
    "retries": ("#!/bin/sh\nexit 4\n", "max_retries = 1\nqueue"),
    "a hold on exit": ("#!/bin/sh\nexit 4\n", "on_exit_hold = ExitCode == 4\nqueue"),
    "a missing output": ("#!/bin/sh\n", f"{SANDBOX}transfer_output_files = never\nqueue"),
}
# Sizes, transfers and a shadow's own troubles are logged by HTCondor alone.
COMPARED = {0, 1, 5, 9, 12, 13}


def outcome(site, script, commands):
    site.write("job.sh", script)
    site.write("data", "some data\n")
    usual = "executable = job.sh\noutput = out.$(Process)\nerror = err.$(Process)\nlog = log\n"
    site.write("job.sub", f"{usual}{commands}\n")
    cluster = site.json("submit", "job.sub")["cluster"]
    status = site.run("wait", cluster, "--timeout", 100).returncode
    ended = sorted(site.json("history", cluster), key=lambda job: job["ProcId"])
    events = re.findall(r"^(\d{3}) \(\d+\.(\d+)", site.read("log"), re.M)
    return {
        "status": status,
        "ended": [[job.get(name) for name in ("JobStatus", "ExitCode", "ExitSignal")] for job in ended],
        "held": [(job["JobStatus"], job["HoldReasonCode"]) for job in site.json("q", cluster)],
        "events": sorted(
            [(int(proc), int(code)) for code, proc in events if int(code) in COMPARED], key=lambda e: e[0]
        ),
        "files": {
            path.name: path.read_text()
            for path in site.folder.iterdir()
            if path.name != "log" and path.stat().st_size
        },
    }


@pytest.mark.parametrize("case", CASES)
def test_both_engines_give_the_same_outputs_statuses_and_events(site_of, case):
    ours, theirs = (outcome(site_of(engine), *CASES[case]) for engine in ("builtin", "htcondor"))
    assert ours["status"] in (0, 1) and ours["events"]
    assert ours == theirs
