from contextlib import ExitStack
from functools import cache, partial

import pytest

from tests.support.hosts import running_hosts
from tests.support.sites import NEWER_TOOLS, Site, builtin_account, htcondor_account

ACCOUNTS = {
    "builtin": builtin_account,
    "htcondor": htcondor_account,
    "htcondor25": partial(htcondor_account, tools=NEWER_TOOLS),
}


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    """Gives the account that has that kind of pool, which starts on first use."""
    with running_hosts(tmp_path_factory.mktemp("hosts"), 1) as hosts, ExitStack() as stack:
        hosts.install_roost("node1")
        yield cache(lambda kind: stack.enter_context(ACCOUNTS[kind](hosts, tmp_path_factory.mktemp(kind))))


@pytest.fixture
def site_of(accounts):
    """`htcondor+ssh`, say. Its jobs are removed afterwards."""
    sites = []

    def make(way):
        kind, _, remote = way.partition("+")
        sites.append(Site(accounts(kind), bool(remote)))
        return sites[-1]

    yield make
    for site in sites:
        site.run("rm", "--all")
