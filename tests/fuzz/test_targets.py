"""Every fuzz target works on its seeds, with no need of atheris, and the fence around them holds."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.fuzz.fence import Escape
from tests.fuzz.target import workplace
from tests.fuzz.targets import TARGETS


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_first_seed_and_fails_on_none(name, tmp_path):
    """What lies behind a seed's first mistake is seldom reached."""
    target = TARGETS[name]
    seeds = target.seed_bytes()
    with workplace(tmp_path):
        accepted = [target.accepts(seed) for seed in seeds]
        for seed in seeds[:3]:
            target.accepts(seed[: len(seed) // 2])
    assert accepted[0]


def test_the_fence_hides_what_is_outside_and_lets_nothing_there_change_or_run(tmp_path):
    outside = tmp_path / "outside.conf"
    outside.write_text("A = 1\n")
    with workplace(tmp_path / "inside"):
        assert not TARGETS["config"].accepts(f"include : {outside}".encode())
        assert not TARGETS["config"].accepts(b"include : ../../outside.conf")
        TARGETS["config"].accepts(f"include command : /bin/rm {outside}".encode())
        os.symlink(outside, "link")
        for escape in (
            outside.unlink,
            lambda: Path("link").write_text(""),
            lambda: os.chmod("link", 0),
            lambda: os.link(outside, "hard"),
            lambda: subprocess.run(["rm", outside]),
        ):
            with pytest.raises(Escape):
                escape()
    assert outside.read_text() == "A = 1\n"
