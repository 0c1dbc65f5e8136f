"""The commands of the parallel and java universes, containers and URLs."""

import pytest

from roostd.errors import SourceError

PARALLEL = "universe = parallel\nmachine_count = 2\n"
JAVA = "universe = java\nexecutable = a.txt\n"
NODE = "#pArAlLeLnOdE#"


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("universe = mpi\nmachine_count = 4", {"MinHosts": 4, "MaxHosts": 4}),
        ("universe = parallel\nmachine_count = 2..8", {"MinHosts": 2, "MaxHosts": 8}),
        ("universe = parallel\nmachine_count = 2-8", {"MinHosts": 2, "MaxHosts": 8}),
        ("universe = parallel\nmachine_count = 8 - 2", {"MinHosts": 6, "MaxHosts": 6}),
        (
            PARALLEL + "whole_machines = true",
            {
                "RequiresWholeMachine": True,
                "RequestCpus": "/Expr(TARGET.TotalCpus)/",
                "RequestMemory": "/Expr(TARGET.TotalMemory)/",
            },
        ),
        (PARALLEL + "request_memory = 1GB\nwhole_machines = true", {"RequestMemory": 1024}),
        (PARALLEL + "whole_machines = false", {"RequiresWholeMachine": None, "RequestCpus": 1}),
        (PARALLEL + "parallel_shutdown_policy = wait_for_all", {"ParallelShutdownPolicy": "WAIT_FOR_ALL"}),
        (PARALLEL + "input = in.$(Node)\narguments = -n $(Node)", {"In": f"in.{NODE}", "Argv": ["-n", NODE]}),
        ("universe = $(u)\nmachine_count = 2\nerror = e$(Node)\nqueue u in 11", {"Err": f"e{NODE}"}),
        (PARALLEL + "queue output from (\no.$(Node)\n)", {"Out": f"o.{NODE}"}),
        ("output = o$(Node)", {"Out": "o"}),
        (
            JAVA + "arguments = lab.Main 1\njar_files = a.txt b.txt\njava_vm_args = -Da='b",
            {"JobUniverse": 10, "JarFiles": "a.txt,b.txt", "JavaVMArguments": "'-Da=''b'"},
        ),
        ("docker_image = docker://debian:12", {"DockerImage": "debian:12", "TransferExecutable": None}),
        ("universe = docker\ndocker_image = a\nexecutable =", {"Cmd": "", "WantDocker": True}),
        (
            "container_image = logs\nexecutable = /opt/x",
            {"ContainerImage": "logs", "TransferExecutable": False},
        ),
        ("docker_image = a\nexecutable = $Ff(x)\nx = run.sh", {"TransferExecutable": None}),
        ("container_image = /a.sif\ntransfer_container = false", {"TransferContainer": False}),
        ("container_image = oras://lab/tool:1", {"ContainerImage": "oras://lab/tool:1"}),
        ("transfer_input_files = sftp://mia@lab/~/a, a.txt", {"TransferInput": "sftp://mia@lab/~/a,a.txt"}),
    ],
)
def test_a_command_sets_its_attributes_with_no_warning(folder, text, attributes):
    [job] = folder.jobs(text)
    assert {name: job.get(name) for name in attributes} == attributes
    assert folder.warnings(text) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("machine_count = 2..4", "add universe = parallel"),
        ("parallel_shutdown_policy = WAIT_FOR_ALL", "without universe = parallel"),
        ("whole_machines = true\nrequest_cpus = 4", "TotalCpus >= 4"),
        ("jar_files = a.txt", "without universe = java"),
        ("transfer_input_files = https://mia:secret@lab/a", '"https://mia:***@lab/a" has a password'),
    ],
)
def test_a_slip_is_warned_of_at_its_line(folder, text, words):
    [warning] = folder.warnings(text)
    assert warning.startswith(f"job.sub:{len(text.splitlines()) + 1}: ") and words in warning


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("universe = parallel", "needs a machine_count"),
        ("universe = parallel\nmachine_count = 0", "1 or more"),
        ("universe = parallel\nmachine_count = 0..4", "1 or more"),
        ("universe = parallel\nmachine_count = 8..2", "Write 2..8"),
        ("universe = parallel\nmachine_count = 2..10001", "limit of 10,000"),
        ("universe = parallel\nmachine_count = a few", "Write 4, or 2..8"),
        (PARALLEL + "parallel_shutdown_policy = WAIT_FOR_NODE_0", "Did you mean WAIT_FOR_NODE0?"),
        (PARALLEL + "output = nowhere/o $(Node)", '"nowhere/o $(Node)" is in a folder that does not exist'),
        ("executable = a.txt\nuniverse = java", "needs the name of the main class"),
        (JAVA + "arguments = -n 3", "does not start with the name of the main class"),
        (JAVA + "arguments = Main\njar_files = gone.jar", "does not exist"),
        ("universe = container", "needs a container_image"),
        ("container_image = debian:12", "write docker://debian:12"),
        ("container_image = gone.sif", "transfer_container = false"),
        ("docker_image = --privileged", "not the name of an image"),
        ("docker_image = a.sif", "Write container_image = a.sif"),
        ("docker_image = a\ncontainer_image = logs", "docker_image is set"),
        ("universe = local\ndocker_image = a", "cannot be used with universe = local"),
        ("docker_image = a\nexecutable = python3", "If the image has it"),
        ("transfer_input_files = https://lab/data/", "does not end in a file's name"),
        ("universe = local\ntransfer_input_files = https://lab/a", "runs in place"),
    ],
)
def test_a_fault_is_refused_at_its_line(folder, text, words):
    with pytest.raises(SourceError) as refusal:
        folder.jobs(text)
    assert refusal.value.line == len(text.splitlines()) + 1
    assert words in refusal.value.message
