"""The conformance cases, through the verbs that scripts would use."""

import os

import pytest

from tests.support.conformance import cases, set_up


@pytest.mark.parametrize("case", cases("classad.jsonl"))
def test_eval(cli, case):
    ads = [
        word
        for side in ("my", "target")
        for pair in case[side].items()
        for word in (f"--{side}", "=".join(pair))
    ]
    result, expected = cli("eval", *ads, "--json", "--", case["expr"]), case["expect"]
    if expected["type"] == "syntax_error":
        assert (result.status, result.out) == (1, "")
    elif expected["type"] == "real":
        assert result.json == {"type": "real", "value": pytest.approx(expected["value"])}
    else:
        assert result.json == expected


@pytest.mark.parametrize("case", cases("submit.jsonl"))
def test_dry_run(cli, case, tmp_path):
    case = set_up(case, tmp_path)
    (tmp_path / "job.sub").write_bytes(case["submit"].encode())
    result = cli("submit", "job.sub", *case["args"], "--dry-run", "--json")
    if "error" in case["expect"]:
        assert (result.status, result.out) == (1, "")
        return
    assert result.status == 0, result.err
    for job, expected in zip(result.json, case["expect"]["jobs"], strict=True):
        for ad in (job, expected):
            ad.update({name: os.path.normpath(ad[name]) for name in ("Cmd", "Iwd", "UserLog") if name in ad})
        assert {name: job.get(name) for name in expected} == expected
        assert job["ClusterId"] == 1


@pytest.mark.parametrize("case", cases("config.jsonl"))
def test_config_get(cli, case, tmp_path):
    case = set_up(case, tmp_path)
    result = cli("config", "get", case["name"], "--file", "config")
    if "value" in case["expect"]:
        assert result[:2] == (0, case["expect"]["value"] + "\n")
    else:
        assert result[:2] == (1, "")
        assert ("is not defined" in result.err) == ("undefined" in case["expect"])
