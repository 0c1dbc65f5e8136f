import signal

import pytest

from tests.support.pools import Lab

pytest_plugins = ["tests.support.strict"]

# A shell starts `make test &` with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def roost_home(tmp_path, monkeypatch):
    """No test touches the pool or the settings of whoever runs it."""
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "roost"))
    monkeypatch.setenv("ROOST_POOL", "personal")  # not one that is installed here
    monkeypatch.delenv("ROOST_SSH_CONFIG", raising=False)
    return tmp_path / "roost"


@pytest.fixture
def lab(tmp_path, roost_home):
    with Lab(roost_home, tmp_path / "work") as lab:
        yield lab


@pytest.fixture
async def pool(lab):
    async with lab.pool() as pool:
        yield pool
