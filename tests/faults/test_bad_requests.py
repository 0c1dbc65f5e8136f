"""Every request, with each of its fields missing or wrong in turn, gets a plain answer and breaks nothing."""

import pytest

from roostd.lang.classad import Expr
from roostd.query import Query, Table
from tests.support.pools import eventually, rows
from tests.support.rude import Rude

pytestmark = pytest.mark.slow

MISSING = object()
NUMBERS = (-1, 2**63 - 1, 10**400, 0.5, float("inf"), float("nan"))
ODD = (MISSING, None, True, *NUMBERS, "", "\0", "\udce9", "\ud800", Expr("("), [], [[]], {}, {"a": {}})
QUERY = vars(Query(names=["1"], attrs=["Cmd"], sort="Cmd", limit=5))
USAGE = {"started": 0.0, "attributes": {}}
RESULT = {**USAGE, "outcome": "evicted", "reason": "", "code": 0, "subcode": 0}
LABEL = {"queue": "lab", "owner": "ana", "name": "1.0.1", "key": "ab"}
PART = {"offset": 0, "limit": 10}
SLOT = {"Name": "slot1@odd", "Machine": "odd", "State": "Owner", "Activity": "Idle", "Cpus": 0, "Memory": 0}
RUNNING = {"claim": "c", "slot": {}, "run": "r", "suspended": False}

REQUESTS = {
    "master": {
        "query": {"table": "daemons", "query": QUERY},
        "describe_settings": {"host": ""},
        "configure": {"name": "MINE", "value": "1", "host": "", "until_down": True},
        "configure_all": {"changes": {"MINE": "1"}},
        "read_log": {"daemon": "schedd", **PART},
        "switch": {"daemon": "none", "on": True},
        "restart": {"daemon": "none"},
        "hurry": {"daemon": "schedd"},
        "changes": {"cursor": ""},
    },
    "schedd": {
        "query": {"table": "jobs", "query": QUERY},
        "query history": {"table": "history", "query": QUERY},
        "progress": {"ids": ["1"], "seen": [0]},
        "output": {"job": "1.0", "attribute": "Out", **PART},
        "events": {"job": "1.0"},
        "whereabouts": {"job": "1.0"},
        "submit": {"cluster": 99, "jobs": [{}], "last": True, "shared": {}},
        "abort_submit": {"cluster": 99},
        "act": {"action": "hold", "query": QUERY | {"names": ["2"]}, "reason": ""},
        "edit": {"query": QUERY | {"names": ["2"]}, "changes": {"Mine": "1"}},
        "migrate": {"query": QUERY, "machine": "odd"},
        "rollback": {"query": QUERY, "number": 1},
        "prune": {"query": QUERY, "keep": 1},
        "rejoin_workflow": {"job": "1.0", "clusters": [1]},
        "workflow_file": {"job": "1.0", "path": "a", **PART},
        "renew": {"extra": 1},
        "offer": {"claim": "c", "group": "g", "slot": SLOT, "ad": SLOT},
        "usage": {"run": "r", "usage": USAGE, "transferring": False},
        "ended": {"claim": "c", "run": "r", "result": RESULT, "claim_lives": False},
        "checkpointed": {"run": "r", "image": {}, "age": 0},
        "transfer": {"run": "r", "step": "list_inputs"},
        "attach": {"ad": SLOT, "running": [RUNNING], "results": {"r": RESULT}},
    },
    "collector": {
        "query": {"table": "slots", "query": QUERY},
        "samples": {"start": 0, "end": 4e9, "points": 10},
        "timeline": {"machine": "odd", "start": 0},
        "presence": {"machine": "odd", "start": 0},
        "set_priority_factor": {"user": "ana", "factor": 2},
        "reset_usage": {"user": "ana"},
        "report_machine": {
            "ad": SLOT,
            "claims": [SLOT | {"RemoteOwner": "ana"}],
            "answered": ["c"],
            "interval": 5,
            "job_attributes": ["a"],
        },
        "withdraw": {"machine": "odd"},
        "report_image_server": {"ad": {"Domain": "", "Free": 0}},
        "report_host": {"daemons": [{"Name": "master"}]},
    },
    "ckpt_server": {
        "begin_image": {"label": LABEL, "size": 10},
        "end_image": {"checksum": 1},
        "read_image": {"label": LABEL, "offset": 0},
    },
}


def spoilt(value):
    """Each way to have one thing wrong, at any depth."""
    places = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for place in places:
        for odd in (*ODD, *spoilt(value[place])):
            copy = value.copy()
            copy[place] = odd
            if odd is MISSING:
                del copy[place]
            yield copy


@pytest.mark.parametrize("daemon", REQUESTS)
async def test_a_request_with_a_missing_or_wrong_field_is_refused_in_plain_words(lab, pool, daemon):
    lab.configure(DAEMON_LIST="$(DAEMON_LIST) CKPT_SERVER")
    await lab.run(pool, "echo output")
    await lab.submit(pool, "true", "hold = true")
    client = await Rude.at(lab.layout.socket(daemon))
    refusals, failures = set(), {}
    for name, arguments in REQUESTS[daemon].items():
        for wrong in spoilt(arguments):
            answer = await client.ask(name.split()[0], **wrong)
            error = answer.get("_error") or answer.get("_refused", "")
            if "_refused" in answer:
                client.close()
                client = await Rude.at(lab.layout.socket(daemon))
            assert "has no request" not in error
            if "is malformed" in error:
                refusals.add(name)
            elif "inside Roost" in error:
                failures[name, error] = wrong
    client.close()
    assert not failures, "\n".join(map(ascii, failures.items()))
    assert refusals == REQUESTS[daemon].keys()
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    assert await eventually(lambda: rows(pool, Table.MACHINES)) and await pool.summary()
    assert {row["Restarts"] for row in await rows(pool, Table.DAEMONS)} == {0}
    assert lab.layout.log(daemon).read_text().count("is malformed") == 1


async def test_a_job_whose_whole_numbers_are_enormous_runs_like_any_other(lab, pool):
    names = ("CoreSize", "JobPrio", "JobMaxVacateTime", "JobLeaseDuration", "AllowedExecuteDuration")
    job = await lab.run(pool, "true", "".join(f"+{name} = 1e308\n" for name in names))
    assert (job["ExitCode"], job["NumJobStarts"]) == (0, 1)
