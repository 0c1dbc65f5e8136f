import os
import shutil
import sys
from pathlib import Path

import pytest

from roost.pools.personal import personal_pool


def offers(cli, line):
    return {row.split("\t")[0] for row in cli("complete", "--", line).out.splitlines()}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("roost su", {"submit", "suspend"}),
        ("roost --pool ssh://node1:22 h", {"history", "hold"}),
        ("roost --re", {"--readonly"}),
        ("roost --pool ", {"personal"}),
        ("roost config ", {"get", "set", "unset", "list"}),
        ("roost config get num_cp", {"NUM_CPUS"}),
        ("roost q 12 --l", {"--limit", "--long"}),
        ("roost completion ", {"bash", "zsh", "fish"}),
        ("roost q --constraint ", set()),
        ("roost rm ", set()),
        ("roost nonsense ", set()),
    ],
)
def test_words_are_offered_without_starting_a_pool(cli, line, words):
    assert offers(cli, line) == words
    assert not personal_pool().is_up()


@pytest.mark.parametrize(
    "line", ["roost submit ", "roost config get --file ", "roost run -- ls --", "roost submit 'a b"]
)
def test_file_names_are_left_to_the_shell(cli, line):
    assert cli("complete", "--", line) == (3, "", "")


@pytest.mark.slow
def test_a_running_pool_offers_its_jobs(roost):
    roost("run", "--wait", "true")
    roost("run", "--hold", "--count", "2", "true")
    assert offers(roost, "roost rm ") == {"2"}
    assert offers(roost, "roost rm 2.") == {"2.0", "2.1"}
    assert offers(roost, "roost logs ") == {"1", "2"}
    assert offers(roost, "roost logs 1.") == {"1.0"}


SHELLS = {
    "bash": (["--norc"], 'eval "$(roost completion bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -uD; eval "$(roost completion zsh)"'),
    "fish": (["--no-config"], "roost completion fish | source"),
}


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell, tmp_path, terminal, monkeypatch):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "unique.sub").write_text("executable = /bin/true\nqueue 3\n")
    options, setup = SHELLS[shell]
    screen = terminal(*options, program=[shell], cwd=tmp_path)
    screen.type(f"{setup}; expr 6000 + 543\n")
    screen.shows("6543")
    screen.type("roost subm\t uniq\t --dry\t\n")
    screen.shows("Would submit 3 jobs")
