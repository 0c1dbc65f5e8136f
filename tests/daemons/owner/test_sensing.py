"""Seeing the owner: keys on real terminals, a desktop's devices, and their share of the load."""

import os
import subprocess
import time
import tty

import pytest

from roostd.startd.load import Load, Spent
from roostd.startd.presence import Lookout, Watchlist
from roostd.startd.presence.devices import keyboards_and_mice
from roostd.startd.presence.terminals import SETTLING_SECONDS

DEVICES = """\
I: Bus=0019 Vendor=0000 Product=0001 Version=0000
N: Name="Power Button"
H: Handlers=kbd event0
B: KEY=10000000000000 0

I: Bus={bus} Vendor=0001 Product=0001 Version=ab41
N: Name="Some keyboard"
H: Handlers=sysrq kbd event1 leds
B: KEY=402000000 3803078f800d001 feffffdfffefffff fffffffffffffffe
"""
PS2, USB = "0011", "0003"


@pytest.fixture
def terminal():
    keys, screen = os.openpty()
    tty.setraw(screen)
    yield keys, screen
    os.close(keys)
    os.close(screen)


def watching(screen, jobs=()):
    lookout = Lookout(Watchlist(only=[os.ttyname(screen)]), lambda: jobs)
    time.sleep(SETTLING_SECONDS)
    lookout.look()
    return lookout


def press(keys, screen):
    time.sleep(0.02)
    os.write(keys, b"x")
    os.read(screen, 1)


def desktop(root, bus):
    """A machine's files, with an X display open and no logind."""
    files = {"proc/bus/input/devices": DEVICES.format(bus=bus), "tmp/.X11-unix/X0": ""}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    interrupt(root, 100)
    return Lookout(Watchlist(), tuple, root)


def interrupt(root, count):
    (root / "proc/interrupts").write_text(f"   1:   {count}   0   IO-APIC   1-edge   i8042\n")


def test_each_key_on_a_terminal_is_seen_and_what_a_program_prints_is_not(terminal):
    keys, screen = terminal
    lookout = watching(screen)
    for _ in range(3):  # the kernel would move the access time for one of these at most
        os.write(screen, b"output")
        time.sleep(0.02)
        assert not lookout.look()
        press(keys, screen)
        assert lookout.look()
    assert (lookout.readings()["KeyboardIdle"], lookout.readings()["KeyboardSource"]) == (0, "terminals")
    lookout.close()


def test_a_terminal_that_a_job_made_is_no_owner(terminal):
    keys, screen = terminal
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[keys]) as job:
        lookout = watching(screen, jobs=[job.pid])
        press(keys, screen)
        assert not lookout.look()
    lookout.close()


def test_a_ps2_keyboard_that_cannot_be_opened_is_seen_by_its_interrupts(tmp_path):
    lookout = desktop(tmp_path, PS2)
    assert [device.name for device in keyboards_and_mice(tmp_path)] == ["Some keyboard"]
    assert lookout.readings()["KeyboardSource"] == "terminals, interrupts"
    time.sleep(0.02)
    assert not lookout.look()
    interrupt(tmp_path, 102)
    assert lookout.look()
    lookout.close()


def test_an_open_desktop_whose_keyboard_cannot_be_seen_is_never_idle(tmp_path):
    lookout = desktop(tmp_path, USB)
    readings = lookout.readings()
    assert (readings["KeyboardSource"], readings["KeyboardIdle"]) == ("", 0)
    assert "Some keyboard cannot be watched" in readings["KeyboardProblem"]
    lookout.close()


@pytest.mark.parametrize(("owner", "jobs", "kernel"), [(0, 2, 0), (1, 0, 0), (0.4, 3, 0), (0, 1, 0.8)])
def test_the_load_settles_on_the_cores_that_the_owner_and_the_jobs_use(owner, jobs, kernel):
    daemons = 0.1
    load = Load(kernels_average=5, busy=0, now=0)
    for now in range(5, 600, 5):
        spent = Spent(jobs * now, (jobs + daemons) * now, owner * now)
        load.add((owner + jobs + daemons + kernel) * now, spent, now)
    ad = load.ad()
    assert (ad["LoadAvg"] - ad["CondorLoadAvg"], ad["CondorLoadAvg"]) == pytest.approx((owner, jobs))
