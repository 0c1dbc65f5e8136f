"""Expands submit files with no pool, as a dry run does."""

import re

from roostd.lang import classad, submit
from roostd.lang.arguments import split_arguments, split_environment
from tests.support.conformance import write_files

SCRIPT = "#!/bin/sh\nexit 0\n"
ENVIRON = {"HOME": "/home/mia", "PATH": "/usr/bin:/bin", "LAB_A": "a b", "LAB_B": "$$(x)\n"}


def job_ads(description, **options):
    expansion = description.expand(1, **options)
    ads = []
    for number, own in enumerate(expansion.jobs):
        assert not own.keys() & expansion.shared.keys()
        ad = classad.to_json({**expansion.shared, "ProcId": number, **own})
        ads.append(
            ad | {"Argv": split_arguments(ad["Arguments"]), "Environ": split_environment(ad["Environment"])}
        )
    assert len(ads) == description.count
    return ads


class Folder:
    """Has a `run.sh`. Texts get `executable = run.sh` as their first line, and a `queue` if they lack one."""

    def __init__(self, path):
        self.path = path
        self.write({"run.sh": SCRIPT, "a.txt": "", "b.txt": "", "logs/keep": ""})

    def write(self, files):
        write_files(self.path, files)

    def parse(self, text, definitions=(), **options):
        text = f"executable = run.sh\n{text}" + ("" if re.search(r"(?im)^queue", text) else "\nqueue")
        return submit.parse(text, "job.sub", definitions, cwd=self.path, environ=ENVIRON, **options)

    def jobs(self, text, **options):
        return job_ads(self.parse(text), **options)

    def values(self, name, text):
        return [job.get(name) for job in self.jobs(text)]

    def warnings(self, text, definitions=()):
        description = self.parse(text, definitions)
        job_ads(description)
        return [str(notice) for notice in description.warnings]
