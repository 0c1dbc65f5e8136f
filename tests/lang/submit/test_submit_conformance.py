import os
from pathlib import Path

import pytest

from roostd.errors import SourceError
from roostd.lang import submit
from tests.support.conformance import cases, set_up, write_files
from tests.support.submitting import job_ads

PATHS = ("Cmd", "Iwd", "UserLog")


def compared(ad, names):
    return {name: os.path.normpath(ad[name]) if name in PATHS else repr(ad.get(name)) for name in names}


@pytest.mark.parametrize("case", cases("submit.jsonl"))
def test_a_file_makes_the_jobs_that_htcondor_makes(case, tmp_path):
    case = set_up(case, tmp_path)
    write_files(tmp_path, {"job.sub": case["submit"]})

    def expand():
        return job_ads(submit.read(Path("job.sub"), case["args"], cwd=tmp_path))

    if case["expect"].get("error"):
        with pytest.raises(SourceError):
            expand()
        return
    for ad, expected in zip(expand(), case["expect"]["jobs"], strict=True):
        if "Environ" in expected:
            ad["Environ"] = dict(sorted(ad["Environ"].items()))
            expected["Environ"] = dict(sorted(expected["Environ"].items()))
        assert compared(ad, expected) == compared(expected, expected)
