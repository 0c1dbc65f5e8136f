"""Reading an event log, as Roost itself never does."""

import re
from collections import defaultdict

_RECORD = re.compile(r"^(\d{3}) \((\d+)\.(\d+)\.000\) ", re.MULTILINE)


def codes_by_job(log):
    """In order, by cluster and proc."""
    codes = defaultdict(list)
    for code, cluster, proc in _RECORD.findall(log):
        codes[int(cluster), int(proc)].append(int(code))
    return codes
