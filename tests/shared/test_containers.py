"""Containers under real runtimes, URLs and the JVM, with the rights of a job's owner."""

import json
import os
import shutil

import pytest

from roost.folders import bundled
from roostd.containers import NO_IMAGE
from roostd.jobs import HoldCode, JobStatus
from tests.support.hosts import running_hosts
from tests.support.pools import wait_until
from tests.support.shared import STATE, SharedPool

pytestmark = pytest.mark.slow

ANA, BOB = "ana@node1", "bob@node1"
APPTAINER = os.environ.get("ROOST_TEST_APPTAINER") or shutil.which("apptainer")
IMAGE = "localhost/roost-sample"
PODMAN, FOLDER = f"docker_image = {IMAGE}", "container_image = /home/image"
# crun wants it there. From a namespace, mounting leaves this machine's cgroup options as they are.
CGROUPS = "unshare --cgroup mount -t cgroup2 -o ro none /sys/fs/cgroup"
TICKING = "while :; do echo >>ticks; sleep 0.05; done"
needs_apptainer = pytest.mark.skipif(not APPTAINER, reason="needs apptainer, or ROOST_TEST_APPTAINER")

# Podman's own service, run by root, stands in for Docker's daemon: its containers too are not the starter's.
DOCKER = """
    setsid -f podman --root /run/engine --storage-driver vfs --cgroup-manager cgroupfs \
        system service --time 0 unix:///run/engine.sock </dev/null >/dev/null 2>&1
    cat >/srv/docker <<'END'
#!/bin/sh
test "$1" != run || { shift; set -- run --cgroups=disabled "$@"; }
exec podman --remote --url unix:///run/engine.sock "$@"
END
    chmod 755 /srv/docker
    timeout 60 sh -c 'until /srv/docker load --quiet --input /srv/image.tar; do sleep 0.1; done'
    chown ana /run/engine.sock
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """node2 has the runtimes, and node1 none. Of the users, only ana has subordinate IDs."""
    for program in ("podman", "crun", "newuidmap", "busybox"):
        if not shutil.which(program):
            pytest.skip("needs the packages podman, crun, uidmap and busybox-static")
    with running_hosts(tmp_path_factory.mktemp("hosts"), 2) as hosts:
        lab = SharedPool(hosts)
        lab.prepare("node1", "node2")
        shutil.copytree(bundled("sample_pool") / "jobs" / "container", hosts.homes / "ana" / "sample")
        lab.root("node2", CGROUPS)
        lab.root("node2", "sed -i /^bob:/d /etc/subuid /etc/subgid")
        lab.root("node2", "chown -R ana: /home/ana; chmod 1777 /srv; install -d -o ana /home/image")
        build = f"""
            cd sample; cp /bin/busybox .; podman build --quiet --network none --tag roost-sample .
            podman save --quiet {IMAGE} >/srv/image.tar; mkdir -p /home/image/bin
            cp busybox /home/image/bin; cd /home/image/bin
            for name in $(./busybox --list); do test -e $name || ln -s busybox $name; done
        """
        lab.sh("ana@node2", build)
        lab.sh("bob@node2", "podman load --quiet --input /srv/image.tar")
        for user in ("ana", "bob"):  # a user who is not logged in has none of Podman's helpers
            lab.sh(f"{user}@node2", "kill -9 $(cat /tmp/podman-run-$(id -u)/libpod/tmp/pause.pid)")
        for node, roles in {"node1": ("manager", "submit", "execute"), "node2": ("execute",)}.items():
            lab.certify(node, *roles)
            runtimes = f"{APPTAINER or ''} podman" if node == "node2" else ""
            lab.root(node, "cat >>/etc/roost/local.conf", f"CONTAINER_RUNTIME = {runtimes}\nNUM_CPUS = 4\n")
            lab.start(node)
        lab.rows_when("machines", "HasContainer isnt undefined", 2)
        yield lab
        lab.assert_no_tracebacks("node1", "node2")


def ended(lab, cluster, who=ANA):
    """The job's ad, once it has left the queue or is held."""
    lab.sh(who, f"roost wait {cluster} --timeout 60 || test $? = 1")
    return (lab.rows("history", f"ClusterId == {cluster}") or lab.rows("jobs", f"ClusterId == {cluster}"))[0]


def states(lab, word="ticks"):
    """Of node2's processes that have the word in their command line and are not a runtime's."""
    lines = lab.root("node2", "ps -eo state,args").splitlines()
    return {line[0] for line in lines if word in line and line[2:].startswith("/bin/sh")}


def assert_nothing_is_left(lab, engine="podman"):
    assert states(lab) == set() and not {"podman", "conmon"} & set(
        lab.root("node2", "ps -o comm -u ana || :").split()
    )
    assert lab.root("node2", f"find {STATE}/execute -mindepth 3 ! -name '*processes*'") == ""
    # Its helper would be in the way of the next test, which starts as a user who is not logged in.
    helper = "kill -9 $(cat /tmp/podman-run-2001/libpod/tmp/pause.pid 2>&-) 2>&- || :"
    assert lab.sh("ana@node2", f"{engine} ps --all --quiet 2>&-; {helper}") == ""


def test_the_sample_runs_in_its_image_on_the_machine_that_has_a_runtime(lab):
    said = lab.sh(ANA, "cd sample; roost submit look.sub --wait; cat look.out")
    assert "runs as uid 2001" in said and " usr " not in said
    [job] = lab.rows("history", f'DockerImage == "{IMAGE}" && regexp("look.sh", Cmd)')
    assert job["LastRemoteHost"].endswith("@node2")
    [machine] = lab.rows("machines", "HasDocker")
    assert "podman " in machine["ContainerRuntimes"]
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(
    ("user", "image", "transfer", "uid"),
    [
        ("ana", PODMAN, "NO", "2001"),
        ("bob", PODMAN, "YES", "0"),
        pytest.param("ana", FOLDER, "NO", "2001", marks=needs_apptainer),
        pytest.param("bob", "container_image = ../a.sif", "YES", "2002", marks=needs_apptainer),
    ],
)
def test_a_job_has_its_folder_input_environment_and_exit_code(lab, user, image, transfer, uid):
    who, folder = f"{user}@node1", "'in, a:folder'"
    lab.sh(who, f"mkdir -p {folder}; cd {folder}; rm -f made; echo typed >in")
    if ".sif" in image:
        lab.sh(who, f"PATH=$PATH:$(dirname {APPTAINER}) apptainer --silent build a.sif /home/image")
    script = 'id -u 2>/dev/null; cat; echo "$A"; echo "$B"; echo oh >&2; '
    script += "test -e /usr/bin/env || echo apart >made; exit 126"
    commands = f"{image}\nshould_transfer_files = {transfer}\ninput = in\n"
    commands += "environment = \"A='a, `b` $(DOLLAR)c' B='1$(NEWLINE)2'\""
    job = ended(lab, cluster := lab.submit(who, script, commands, folder), who)
    assert (job["JobStatus"], job.get("ExitCode")) == (JobStatus.COMPLETED, 126), job.get("HoldReason")
    said = lab.sh(who, f"cd {folder}; cat {cluster}.out {cluster}.err made; stat -c %U made")
    assert said.splitlines() == [uid, "typed", "a, `b` $c", "1", "2", "oh", "apart", user]


@pytest.mark.parametrize("image", [PODMAN, pytest.param(FOLDER, marks=needs_apptainer)])
def test_a_container_is_suspended_vacated_and_removed(lab, image):
    suspend_vacate_and_remove(lab, image)
    assert_nothing_is_left(lab)


def suspend_vacate_and_remove(lab, image):
    lab.sh(ANA, "rm -f ticks told")
    ticks, told = (lab.hosts.homes / "ana" / name for name in ("ticks", "told"))
    # It catches its kill_sig only in its first run.
    script = f"test -e told || trap 'rm ticks; echo >told; exit' TERM; {TICKING}"
    cluster = lab.submit(ANA, script, f"{image}\njob_max_vacate_time = 1000")
    wait_until(ticks.exists)
    lab.sh(ANA, f"roost suspend {cluster}")
    wait_until(lambda: "T" in states(lab) and states(lab) <= {"T", "D"})  # D: it waits for a stopped child
    size = ticks.stat().st_size
    lab.sh(ANA, f"roost continue {cluster}")
    wait_until(lambda: ticks.stat().st_size > size)
    lab.sh(ANA, f"roost vacate {cluster}")
    wait_until(lambda: told.exists() and ticks.exists())
    lab.sh(ANA, f"roost rm {cluster}")
    lab.rows_when("history", f"ClusterId == {cluster}")


def test_one_users_containers_come_and_go_side_by_side(lab):
    text = f"{PODMAN}\nshell = exit $(Process)\nqueue 6\n"
    cluster = json.loads(lab.sh(ANA, "cat >job.sub; roost submit job.sub --json", text))["cluster"]
    jobs = lab.rows_when("history", f"ClusterId == {cluster}", 6)
    assert all(job["ExitCode"] == job["ProcId"] for job in jobs)
    assert_nothing_is_left(lab)


def test_a_container_that_outgrows_its_memory_is_held(lab):
    script = "big=$(DOLLAR)(yes | head -c 30000000); while :; do sleep 1; done"
    job = ended(lab, lab.submit(ANA, script, f"{PODMAN}\nrequest_memory = 20MB"))
    assert job["HoldReasonCode"] == HoldCode.OUT_OF_MEMORY
    assert ended(lab, lab.submit(ANA, "sleep 0.2", f"{PODMAN}\nrequest_memory = 20MB"))["ExitCode"] == 0


def test_the_container_of_a_starter_that_is_killed_is_removed(lab):
    lab.sh(ANA, "rm -f ticks")
    cluster = lab.submit(ANA, f"test -e ticks && exit; {TICKING}", PODMAN)
    wait_until((lab.hosts.homes / "ana" / "ticks").exists)
    starter = lab.root("node2", f"dirname {STATE}/execute/*/*/{cluster}.0").strip().rpartition("/")[2]
    lab.root("node2", f"kill -9 {starter}")
    assert ended(lab, cluster)["ExitCode"] == 0
    wait_until(lambda: "roostd.startd.engines" not in lab.root("node2", "ps -eo args"))
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(
    ("commands", "code", "words"),
    [
        (
            "docker_image = nowhere\nexecutable = /bin/true",
            NO_IMAGE,
            "nowhere: node2 lacks it, and cannot pull",
        ),
        (f'{PODMAN}\n+DockerImage = "--privileged"', NO_IMAGE, "not the name of an image"),
        (f"{PODMAN}\nexecutable = /bin/gcc", HoldCode.CANNOT_START, "/bin/gcc"),
        pytest.param(
            "container_image = /srv/gone.sif\ntransfer_container = false",
            *(NO_IMAGE, "node2 has no /srv/gone.sif"),
            marks=needs_apptainer,
        ),
        pytest.param(
            f"{FOLDER}\nexecutable = /bin/gcc", HoldCode.CANNOT_START, "/bin/gcc", marks=needs_apptainer
        ),
    ],
)
def test_a_missing_image_or_program_holds_the_job(lab, commands, code, words):
    submitted = lab.sh(ANA, "cat >job.sub; roost submit job.sub --json 2>&-", f"{commands}\nqueue\n")
    job = ended(lab, cluster := json.loads(submitted)["cluster"])
    assert (job["JobStatus"], job.get("HoldReasonCode")) == (JobStatus.HELD, code)
    assert words in " ".join(lab.sh(ANA, f"roost why {cluster}; roost rm {cluster}").split())


def test_a_machine_on_which_no_container_starts_sends_the_job_back(lab):
    lab.root("node2", "umount /sys/fs/cgroup")
    try:
        lab.sh("admin2@node2", "podman load --quiet --input /srv/image.tar")
        cluster = lab.submit("admin2@node1", "true", PODMAN)
        [machine] = lab.rows_when("machines", "size(Problems) == 1")
        assert "no containers of admin2" in machine["Problems"][0] and "cgroup" in machine["Problems"][0]
        lab.rows_when("jobs", f"ClusterId == {cluster} && JobStatus == 1 && NumShadowStarts == 1")
        lab.sh("admin2@node1", f"roost rm {cluster}")
    finally:
        lab.root("node2", CGROUPS)


def test_a_url_is_fetched_with_its_owners_rights_and_keys(lab):
    lab.root("node2", "echo for root >/srv/private; chmod 600 /srv/private")
    on_node2 = 'requirements = Machine == "node2"\ntransfer_input_files = '
    job = ended(lab, lab.submit(ANA, "cat private", f"{on_node2}file:///srv/private"))
    assert "Cannot fetch file:///srv/private: Permission denied." in job["HoldReason"]

    lab.root("node1", "echo from node1 >/srv/data; chmod 644 /srv/data")
    keys = "mkdir .ssh; cd .ssh; ssh-keygen -qt ed25519 -N '' -f id_ed25519; cp *.pub authorized_keys"
    lab.root("node1", "usermod -p '*' ana")
    lab.sh(ANA, f"{keys}; cat >known_hosts", lab.hosts.known_hosts.read_text())
    assert lab.run(ANA, "cat data", f"{on_node2}sftp://node1/srv/data") == "from node1"
    job = ended(lab, lab.submit(BOB, "cat data", f"{on_node2}sftp://ana@node1/srv/data"), BOB)
    assert "Host key verification failed" in job["HoldReason"]


def test_under_a_daemon_a_job_is_steered_alike_and_one_whose_owner_may_not_use_it_waits(lab):
    lab.root("node2", DOCKER)
    lab.set("CONTAINER_RUNTIME", "/srv/docker", "node2")
    lab.rows_when("machines", 'regexp("^docker ", ContainerRuntimes)')
    assert lab.run(ANA, "id -u", PODMAN) == "2001"
    suspend_vacate_and_remove(lab, PODMAN)
    assert_nothing_is_left(lab, "/srv/docker")

    cluster = lab.submit(BOB, "true", PODMAN)
    lab.rows_when("machines", 'regexp("no containers of bob: .*permission denied", join(Problems))')
    lab.rows_when("jobs", f"ClusterId == {cluster} && JobStatus == 1 && NumShadowStarts == 1")
    assert lab.run(BOB, "echo plain", 'requirements = Machine == "node2"') == "plain"
    assert "no containers of bob" in " ".join(lab.sh(BOB, f"roost why {cluster}").split())
    cluster = lab.submit(ANA, "true", FOLDER)
    assert "no machine has Apptainer or Singularity" in " ".join(lab.sh(ANA, f"roost why {cluster}").split())


@pytest.mark.skipif(not shutil.which("java"), reason="needs a JVM")
def test_a_jvm_that_only_root_can_run_is_not_offered(lab):
    lab.root("node1", """printf '#!/bin/sh\\nexec java "$@"\\n' >/srv/java; chmod 700 /srv/java""")
    lab.set("JAVA", "/srv/java", "node1")
    lab.rows_when("machines", 'JavaProblem == "/srv/java does not work: Permission denied"')
    lab.root("node1", "chmod 755 /srv/java")
    lab.rows_when("machines", "HasJava")
