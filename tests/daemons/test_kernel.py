"""psutil reads the same files, so it is the reference."""

import os
import subprocess
import sys

import psutil
import pytest

from roostd import kernel


def test_memory_is_what_psutil_finds():
    assert kernel.memory("MemTotal") == psutil.virtual_memory().total
    assert 0 < kernel.memory("MemAvailable") < kernel.memory("MemTotal")


def test_busy_time_lies_between_two_of_psutils_readings():
    def by_psutil():
        times = psutil.cpu_times()
        return times.user + times.nice + times.system

    before, ours, after = by_psutil(), kernel.busy_seconds(), by_psutil()
    assert before - 0.001 <= ours <= after + 0.001


def test_a_mounts_folder_may_hold_any_character(tmp_path):
    table = tmp_path / "mounts"
    table.write_bytes(
        b"/dev/a / ext4 rw 0 0\nfiler:/a\\040b /srv/a\\040b\\011\\012\\134040\\043\xff\r nfs4 rw 0 0\n"
    )
    assert kernel.mounts(str(table)) == [("/", "ext4"), (os.fsdecode(b"/srv/a b\t\n\\040#\xff\r"), "nfs4")]
    assert ("/proc", "proc") in kernel.mounts()


@pytest.mark.slow
def test_the_daemons_of_an_execute_host_do_not_load_psutil():
    code = (
        "import sys, roostd.master.launch, roostd.master.membership, roostd.startd.shell; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "roostd.kernel" in loaded and "psutil" not in loaded
