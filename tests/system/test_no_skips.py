import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("skip", ["def test_b(): pytest.skip('needs root')", "pytest.importorskip('absent')"])
def test_a_skip_fails_only_under_no_skips(tmp_path, skip):
    (tmp_path / "test_a.py").write_text("def test_a(): pass\n")
    (tmp_path / "test_b.py").write_text(f"import pytest\n{skip}\n")
    argv = [sys.executable, "-m", "pytest", "-p", "tests.support.strict", "--rootdir", tmp_path, tmp_path]
    lenient = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    strict = subprocess.run([*argv, "--no-skips"], cwd=ROOT, capture_output=True, text=True)
    assert lenient.returncode == 0, lenient.stdout
    assert strict.returncode != 0 and "--no-skips makes this a failure" in strict.stdout
