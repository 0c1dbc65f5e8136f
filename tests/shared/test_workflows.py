"""In a shared pool a workflow has its owner's rights, and no more."""

import json

import pytest

pytestmark = pytest.mark.slow

FILES = """
mkdir flow; cd flow
printf '#!/bin/sh\\necho `id -un` `hostname` > $1\\n' > who; chmod +x who
cat > x.dag <<END
JOB far {
    executable = who
    arguments = job
    requirements = Machine == "node3"
}
SCRIPT PRE far who script
DATA theft /home/bob/secret loot
PARENT far CHILD theft
END
"""


def test_scripts_jobs_and_transfers_run_as_the_owner_and_others_cannot_look_or_retry(lab):
    lab.sh("bob@node2", "umask 077; echo hidden > secret")
    lab.sh("ana@node1", f"{FILES}roost dag submit x.dag --wait", status=1)
    assert lab.sh("ana@node1", "cd flow; cat script job; test ! -e loot").split() == [
        "ana",
        "node1",
        "ana",
        "node3",
    ]
    assert "Permission denied" in lab.sh("ana@node1", "cat flow/theft.transfer.err")
    (run,) = json.loads(lab.sh("bob@node1", "roost dag status --json"))
    for verb in ("status", "retry"):
        assert "ana's, and you are bob" in lab.sh(
            "bob@node1", f"roost dag {verb} {run['ClusterId']}", status=1
        )
    nodes = json.loads(lab.sh("ana@node2", f"roost dag status {run['ClusterId']}@node1 --json"))
    assert [node["State"] for node in nodes] == ["Done", "Failed"]
