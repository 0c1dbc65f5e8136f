"""The ways to get a working `roost`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = [
    "pyproject.toml",
    "README.md",
    "Makefile",
    ".gitignore",
    "console",
    "daemons",
    "themes",
    "sample_pool",
]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]  # pip may have to download


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs the package {program}")


def run(*argv, cwd, status=0):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTHONPATH"))}
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def runs_on_all_three_machines(demo):
    return all(f"maquina{number}" in demo.stdout for number in (1, 2, 3))


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "a checkout"
    copy.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source.parent, ".", cwd=source)
    return next(source.parent.glob("roost-*.whl"))


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
        run(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=needs("git"))])
def test_an_installed_roost_runs_the_demo_from_any_folder(package, source, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    run(*pip, "install", "--no-compile", package(source), cwd=tmp_path)
    shutil.rmtree(source)
    assert runs_on_all_three_machines(run(venv / "bin" / "roost", "demo", cwd="/"))
    themes = "import roost.tui.app, roost.folders as f; print(*f.bundled('themes').iterdir())"
    assert run(venv / "bin" / "python", "-c", themes, cwd="/").stdout.count(".toml") >= 5


@needs("make")
def test_make_run_heals_a_half_made_venv_and_installs_only_once(source):
    run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=source)
    assert runs_on_all_three_machines(run("make", "run", f"PYTHON={sys.executable}", cwd=source))
    assert run("make", "install", cwd=source).stdout == ""


@needs("make")
@pytest.mark.parametrize(
    ("failing", "advice"), [("version_info", "Python 3.10 or newer"), ("ensurepip", "install python3-venv")]
)
def test_a_missing_prerequisite_gets_one_line(source, tmp_path, failing, advice):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ncase "$*" in *{failing}*) echo Traceback >&2; exit 1; esac\n')
    python.chmod(0o755)
    done = run("make", "run", f"PYTHON={python}", cwd=source, status=2)
    [line] = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("make")]
    assert advice in line
