"""What a desktop's own kernel and systemd do for its owner: input devices, logind and cgroups.

One guest, with a PS/2 keyboard and a virtio mouse. Each test goes on from where the last one ended: first
with an installed pool, then with personal ones. Our SSH logins have no terminal, so they are not the owner.
"""

import json
import shlex

import pytest

from roost.install.policies import PRESETS
from tests.vm.admin import Admin
from tests.vm.guests import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

# The desktop preset in seconds rather than minutes. An emulated machine is never without load.
HURRIED = {
    "START_IDLE_TIME": 10,
    "CONTINUE_IDLE_TIME": 10,
    "SUSPEND": "KeyboardIdle < 10",
    "BACKGROUND_LOAD": 100,
}
PLAN = """
[pool]
name = "lab"
policy = "desktop"
[ssh]
user = "root"
[[hosts]]
name = "node1"
roles = ["manager", "submit", "execute"]
[settings]
""" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in HURRIED.items())
USERS = """
for user in ana bob; do
    useradd --create-home --password '*' $user; cp -r /root/.ssh /home/$user; chown -R $user: /home/$user
done
"""
# As a display manager does it, but with no compositor to run in it.
OPEN_DESKTOP = """
systemd-run --quiet --unit desktop --uid bob --property PAMName=login --property TTYPath=/dev/tty7 \
    --setenv XDG_SESSION_TYPE=wayland --setenv XDG_SEAT=seat0 --setenv XDG_VTNR=7 sleep infinity
"""
SLEEP = "exec sleep 100000"
HOARD = """exec python3 -c '
import os
file = os.memfd_create("")
while True: os.write(file, bytes(1 << 20))
'"""
CGROUPS = "/sys/fs/cgroup"


class Desk(Admin):
    def __init__(self, network):
        super().__init__(network)
        self.guest = network.guests[0]
        self.plan.write_text(PLAN)

    def start(self, script, *lines, user="ana", pool="lab"):
        """Returns the job's id and its process's."""
        job = self.queue(script, *lines, user=user, pool=pool)
        return job, self.pid_of(user)

    def queue(self, script, *lines, user="ana", pool="lab"):
        description = "\n".join(["executable = job.sh", "should_transfer_files = YES", *lines, "queue"])
        submit = f"""
            rm -f /tmp/{user}.pid; cat >job.sh; echo {shlex.quote(description)} >job.sub
            roost {"--pool personal" * (pool == "personal")} submit job.sub --json
        """
        program = f"#!/bin/sh\necho $$ >/tmp/{user}.pid\n{script}\n"
        return json.loads(self.guest.run(submit, user, program))["cluster"]

    def pid_of(self, user):
        return int(until(lambda: self.guest.attempt(f"cat /tmp/{user}.pid").stdout, "the job has started"))

    def state_of(self, pid):
        """The kernel's letter for it, or nothing once it is gone."""
        return self.guest.attempt(f"cut -d' ' -f3 /proc/{pid}/stat").stdout.strip()

    def cgroup_of(self, pid):
        return CGROUPS + self.guest.run(f"cat /proc/{pid}/cgroup").strip().removeprefix("0::")

    def machine(self, wanted="true", command="roost"):
        """Its ad, once that is as wanted."""
        ask = f"{command} status --json --constraint {shlex.quote(f'PartitionableSlot && ({wanted})')}"
        return until(lambda: json.loads(self.guest.attempt(ask, "ana").stdout or "[]"), wanted)[0]

    def stops_and_goes_on(self, pid, gesture):
        until(lambda: self.state_of(pid) == "S", "the job runs")
        until(lambda: gesture() or self.state_of(pid) == "T", "the job has stopped")
        until(lambda: self.state_of(pid) == "S", "the job goes on")

    def press_shift(self):
        """No program reads it from a terminal."""
        self.guest.press("shift")

    def hint(self, idle):
        session = self.guest.run("loginctl show-seat seat0 --property ActiveSession --value").strip()
        path = f"/org/freedesktop/login1/session/{'_3' * session[0].isdigit()}{session}"
        call = f"org.freedesktop.login1 {path} org.freedesktop.login1.Session SetIdleHint b {int(idle)}"
        self.guest.run(f"busctl call {call}")


@pytest.fixture(scope="module")
def desk(network):
    desk = Desk(network)
    desk.guest.power_on("virtio-mouse-pci")
    desk.guest.await_ssh()
    desk.guest.run(USERS)
    desk.install()
    return desk


def test_an_installed_machine_names_its_sources_and_limits_and_has_measured_its_speed(desk):
    machine = desk.machine("Mips > 0 && KFlops > 0")
    assert machine["KeyboardSource"] == "terminals, input devices"
    assert machine["CgroupControllers"].split() == ["cpu", "io", "memory"]


def test_a_key_or_the_mouse_stops_a_job_and_quiet_lets_it_go_on(desk):
    job, pid = desk.start(SLEEP)
    desk.stops_and_goes_on(pid, desk.press_shift)
    desk.stops_and_goes_on(pid, desk.guest.move_mouse)
    desk.guest.run(f"roost rm {job}", "ana")


def test_a_job_leaves_nearly_all_of_a_core_to_an_owner_who_wants_it(desk):
    job, pid = desk.start("while :; do :; done")
    assert desk.cgroup_of(pid).startswith(f"{CGROUPS}/roost.service/startd-")
    race = f"""
        ticks() {{ read -r stat </proc/$1/stat; set -- $stat; echo $((${{14}} + ${{15}})); }}
        before=$(ticks {pid})
        while :; do :; done & sleep 15
        echo $(($(ticks {pid}) - before)) $(ticks $!); kill $!
    """
    jobs, owners = map(int, desk.guest.run(race, "bob").split())
    assert 0 < jobs < owners / 4
    assert desk.guest.run(f"ionice -p {pid}; cat {CGROUPS}/roost.service/io.weight").splitlines() == [
        "best-effort: prio 7",
        "default 10",
    ]
    desk.guest.run(f"roost rm {job}", "ana")


def test_the_kernel_holds_a_job_to_its_memory_even_where_no_process_shows_it(desk):
    job, pid = desk.start(f"until [ -e /tmp/go ]; do sleep 1; done; {HOARD}", "request_memory = 50")
    assert int(desk.guest.run(f"cat {desk.cgroup_of(pid)}/memory.max")) == (50 + 5 + 64) << 20
    desk.guest.run(f"touch /tmp/go; ! roost wait {job} --timeout 500", "ana")
    [held] = json.loads(desk.guest.run(f"roost q {job} --json", "ana"))
    assert held["HoldReason"] == "The job asked for 50 MB of memory, and used 119 MB."


def test_whoever_sits_at_the_machine_reclaims_it_and_that_outlasts_a_restart(desk):
    job, pid = desk.start(f"setsid env -i sleep 100000 & {SLEEP}")
    cgroup = desk.cgroup_of(pid)

    def members():
        return desk.guest.attempt(f"cat {cgroup}/cgroup.procs").stdout.split()

    until(lambda: len(members()) == 3, "the cgroup holds the starter, the job and its child")
    assert "OWNER access" in desk.guest.attempt("roost reclaim", "bob").stderr

    desk.guest.run(OPEN_DESKTOP)
    until(lambda: "seat0" in desk.guest.run("loginctl list-sessions"), "the desktop is open")
    desk.guest.run("loginctl activate $(loginctl list-sessions | awk '/seat0/ { print $1 }')")
    desk.guest.run("roost reclaim", "bob")
    until(lambda: len(members()) <= 1, "the job and its child are gone")

    desk.guest.run("rm /tmp/ana.pid; systemctl restart roost")
    machine = desk.machine("Reclaimed && KeyboardIdle > 20")
    assert (machine["State"], machine["CgroupControllers"]) == ("Owner", "cpu io memory")
    assert desk.guest.attempt("test -e /tmp/ana.pid").returncode == 1
    desk.guest.run("roost lend", "bob")
    assert desk.pid_of("ana") != pid
    desk.guest.run(f"roost rm {job}", "ana")


def test_daemons_that_may_not_open_the_devices_say_so_and_start_no_job_beside_an_open_desktop(desk):
    desk.guest.run("systemctl stop roost")
    settings = "".join(f"{name} = {value}\n" for name, value in (PRESETS["desktop"] | HURRIED).items())
    desk.guest.run("mkdir -p .config/roost; cat >.config/roost/roost.conf", "ana", settings)
    desk.queue(SLEEP, pool="personal")
    machine = desk.machine('KeyboardSource == ""', "roost --pool personal")
    assert "QEMU Virtio Mouse cannot be watched (Permission denied)" in machine["KeyboardProblem"]
    assert (machine["State"], machine["KeyboardIdle"], machine["CgroupControllers"]) == ("Owner", 0, "")
    for subject in ("node1", "1"):
        why = desk.guest.run(f"roost --pool personal why {subject}", "ana")
        assert machine["KeyboardProblem"] in " ".join(why.split())


def test_the_idle_hint_that_a_desktop_gives_logind_starts_and_stops_a_job(desk):
    desk.hint(idle=True)
    pid = desk.pid_of("ana")
    assert desk.machine(command="roost --pool personal")["KeyboardSource"] == "terminals, interrupts, logind"
    assert desk.state_of(pid) == "S"
    desk.hint(idle=False)
    until(lambda: desk.state_of(pid) == "T", "the job has stopped")
    desk.hint(idle=True)
    until(lambda: desk.state_of(pid) == "S", "the job goes on")


def test_a_ps2_keyboard_is_seen_by_its_interrupts(desk):
    desk.stops_and_goes_on(desk.pid_of("ana"), desk.press_shift)
    desk.guest.run("roost --pool personal down", "ana")


def test_root_makes_its_own_cgroup_where_none_is_delegated_and_takes_it_away_again(desk):
    _, pid = desk.start(SLEEP, user="root", pool="personal")
    assert desk.cgroup_of(pid).startswith(f"{CGROUPS}/roost/startd-")
    assert desk.guest.run(f"cat {CGROUPS}/roost/cpu.weight") == "11\n"
    desk.guest.run(f"roost --pool personal down; test ! -e {CGROUPS}/roost")
