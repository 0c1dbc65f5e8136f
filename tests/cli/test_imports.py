"""Short commands stay quick by what they do not import."""

import subprocess
import sys

import pytest

HEAVY = {"textual", "rich", "paramiko", "plotext", "psutil", "sqlite3"}
UNIX_ONLY = ["fcntl", "grp", "pwd", "resource", "termios", "psutil"]


def imported_by(code, *argv):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, *argv], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


@pytest.mark.slow
@pytest.mark.parametrize("words", ["q", "q --json", "submit job.sub --wait", "run true"])
def test_everyday_verbs_import_nothing_heavy(roost, lab, words):
    lab.write("job.sub", "executable = /bin/true\nrequest_memory = 64MB\nqueue\n")
    roost("run", "--memory", "2TB", "true")
    modules = imported_by("from roost.cli import main\nassert main() == 0", *words.split())
    assert "roost.pools.builtin" in modules
    assert not HEAVY & modules
    assert ("roostd.lang.submit" in modules) == (not words.startswith("q"))


def test_importing_the_package_does_not_load_the_api():
    assert not {"roost.api", "asyncio"} & imported_by("import roost")


@pytest.mark.slow
def test_the_console_and_every_verb_import_without_the_daemons_modules():
    code = f"""
import asyncio, os, paramiko, textual.app
sys.platform = "win32"  # only now, as the libraries would look for the rest of Windows
sys.modules.update(dict.fromkeys({UNIX_ONLY}))
for name in ("pidfd_open", "sched_getaffinity", "uname", "getuid"):
    setattr(os, "_" + name, os.__dict__.pop(name, None))
import roost.api, roost.pools.ssh.pool, roost.tui.app
from roost.cli.verbs import LISTED, parser_for
for verb in LISTED:
    parser_for(verb)
"""
    daemons = tuple(f"roostd.{name}" for name in ("master", "collector", "negotiator", "schedd", "startd"))
    assert [name for name in imported_by(code) if name.startswith(daemons)] == []
