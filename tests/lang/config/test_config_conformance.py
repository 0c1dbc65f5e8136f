import pytest

from roostd.errors import SourceError
from roostd.lang.config import Config
from tests.support.conformance import cases, set_up


@pytest.mark.parametrize("case", cases("config.jsonl"))
def test_a_setting_has_the_value_that_htcondor_gives_it(case, tmp_path, monkeypatch):
    case = set_up(case, tmp_path)
    monkeypatch.chdir(tmp_path)
    if case["expect"].get("error"):
        with pytest.raises(SourceError):
            Config.load(tmp_path / "config").get(case["name"])
    else:
        assert Config.load(tmp_path / "config").get(case["name"]) == case["expect"].get("value")
