"""The cases in tests/lang/conformance, whose answers are HTCondor's."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "lang" / "conformance"


def cases(name):
    lines = (FOLDER / name).read_text().splitlines()
    return [pytest.param(case, id=case["id"]) for case in map(json.loads, lines)]


def set_up(case, folder):
    """Writes a case's files into `folder`, and returns the case with `{dir}` filled in."""
    case = json.loads(json.dumps(case).replace("{dir}", str(folder)))
    write_files(folder, case["files"])
    return case


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
