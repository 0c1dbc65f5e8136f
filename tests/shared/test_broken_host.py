"""A host that really lacks something, among hosts that have it."""

import json

from tests.support.pools import wait_until
from tests.support.shared import STATE

JOBS = 40
# As after a bad upgrade. Nothing but the jobs uses this copy of a program, or its library.
INSTALL = """
    mkdir -p /opt/sim; cp /bin/sleep /opt/sim/simulate; cp /bin/sh /opt/sim/interpreter
    printf '#!/opt/sim/interpreter\\nexec sleep 0.2\\n' >/opt/sim/script; chmod -R a+rX,a+x /opt/sim
"""
LOSE_THE_LIBRARY = "sed -i 's/libc\\.so\\.6/libX.so.6/' /opt/sim/simulate"


def sweep(lab, who, program, jobs=JOBS):
    """Returns the finished jobs."""
    text = f"executable = /opt/sim/{program}\narguments = 0.2\nerror = $(Process).err\nqueue {jobs}\n"
    cluster = json.loads(lab.sh(who, "cat >sweep.sub; roost submit sweep.sub --json 2>&-", text))["cluster"]
    return lab.rows_when("history", f"ClusterId == {cluster}", jobs)


def sweeps_until_set_aside(lab, who, program):
    """On a loaded computer, one sweep may be over before node3 has had its turns."""
    jobs = []
    wait_until(lambda: jobs.extend(sweep(lab, who, program)) or lab.rows("machines", "isString(SetAside)"))
    assert [machine["Name"] for machine in lab.rows("machines", "isString(SetAside)")] == ["node3"]
    return jobs


def install(lab):
    for node in ("node1", "node2", "node3"):
        lab.root(node, INSTALL)


def resume(lab):
    lab.sh("root@node1", "roost node resume node3")
    lab.rows_when("machines", "isString(SetAside) || isString(Doubts)", 0)


def warm_up(lab, who, program):
    """The other hosts have run such jobs, so it does not matter which is the quickest to take the next."""
    lab.set("DRAIN", "true", "node3")
    lab.rows_when("machines", 'State == "Drained"')
    sweep(lab, who, program, 4)
    resume(lab)


def test_a_host_that_lacks_a_library_is_set_aside_for_all_to_see_until_it_is_resumed(lab):
    install(lab)
    warm_up(lab, "ana@node1", "simulate")
    lab.root("node3", LOSE_THE_LIBRARY)
    failed = [job for job in sweeps_until_set_aside(lab, "ana@node1", "simulate") if job["ExitCode"]]
    assert 3 <= len(failed) < JOBS / 2 and all(job["LastRemoteHost"].endswith("@node3") for job in failed)

    for command in ("status", "node list"):
        assert "Set aside" in lab.sh("bob@node2", f"roost {command}")
    why = "roost why {ClusterId}.{ProcId}".format(**failed[0])
    said = wait_until(lambda: "may be at fault" in (text := lab.sh("ana@node1", why)) and text)
    assert "libX.so.6" in said
    there = 'requirements = Machine == "node3"'
    waiting = lab.submit("ana@node1", "/opt/sim/simulate 0", there)
    assert "set aside for jobs of ana" in " ".join(lab.sh("ana@node1", f"roost why {waiting}").split())
    assert lab.run("bob@node1", "hostname", there) == "node3"

    install(lab)
    resume(lab)
    lab.sh("ana@node1", f"roost wait {waiting} --timeout 100")


def test_jobs_that_a_host_cannot_start_run_on_the_others(lab):
    install(lab)
    lab.root("node3", "rm /opt/sim/interpreter")
    warm_up(lab, "bob@node1", "script")
    jobs = sweeps_until_set_aside(lab, "bob@node1", "script")
    assert {job["ExitCode"] for job in jobs} == {0} and not any(job["NumHolds"] for job in jobs)
    resume(lab)


def test_a_lone_job_leaves_a_host_whose_scratch_folder_cannot_be_written(lab):
    scratch = f"{STATE}/execute"
    lab.root("node3", f"mount -B {scratch} {scratch}; mount -o remount,ro,bind {scratch}")
    try:
        lab.sh("root@node1", "roost node resume node3")  # its spare starter is replaced
        assert lab.run("admin2@node1", "hostname", 'rank = Machine == "node3"') in ("node1", "node2")
    finally:
        lab.root("node3", f"umount -l {scratch}")
