"""What a later release wrote is refused by name, and left as it is. See also each format's own tests."""

import getpass
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from roost.pools.ssh import greeting
from roostd.certificates import Certificates
from roostd.collector.store import UsageStore
from roostd.dagman import rescues
from roostd.errors import RoostError
from roostd.lang import dag
from roostd.negotiator.store import LedgerStore
from roostd.schedd.numbering import Numbering
from roostd.schedd.store import Store
from tests.support.disks import trouble


def from_the_future(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE later (x); PRAGMA user_version = 99")
    return path.read_bytes()


@pytest.mark.parametrize("store", [Store, UsageStore, LedgerStore])
def test_a_database(tmp_path, store):
    before = from_the_future(path := tmp_path / "some.db")
    with pytest.raises(
        RoostError, match=r"some\.db is in format 99, and this Roost reads up to \d\. Upgrade"
    ):
        store(path)
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (before, [path])


@pytest.mark.slow
async def test_the_managers_databases_in_a_running_pool(lab, pool):
    lab.layout.create()
    before = from_the_future(lab.layout.usage), from_the_future(lab.layout.priorities)
    assert "usage.db is in format 99" in await trouble(pool, "usage")
    assert "priorities.db is in format 99" in await trouble(pool, "down")
    await lab.personal().down()
    assert (lab.layout.usage.read_bytes(), lab.layout.priorities.read_bytes()) == before


def test_the_last_clusters_number(tmp_path):
    (path := tmp_path / "last-cluster").write_text("2 something else\n")
    with pytest.raises(RoostError, match=r"last-cluster is in format 2.*Upgrade"):
        Numbering(path)
    assert path.read_text() == "2 something else\n"


def test_a_rescue_file(tmp_path):
    (file := tmp_path / "flow.dag").write_text("JOB a a.sub\n")
    text = "# Rescue DAG version: 3.0.0 (partial)\nDONE a\n"
    (rescue := tmp_path / "flow.dag.rescue001").write_text(text)
    with pytest.raises(RoostError, match=r"rescue001: this is in format 3\.0\.0.*Upgrade"):
        rescues.mark_done(dag.read(str(file), dag.files_in(str(tmp_path))), str(file))
    assert rescue.read_text() == text


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the package openssl")
def test_the_record_of_a_hosts_certificates(tmp_path):
    manager, request = (
        Certificates(tmp_path / "manager"),
        Certificates(tmp_path / "host").request(getpass.getuser()),
    )
    manager.create_authority("lab")
    manager.sign("node2", ["execute"], request)
    path = tmp_path / "manager" / "issued" / "node2.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"version": 2}))
    for use in (lambda: manager.renew("node2"), lambda: manager.sign("node2", ["submit"], request)):
        with pytest.raises(RoostError, match=r"node2\.json is in format 2.*Upgrade"):
            use()
    assert path.read_text() == text


def test_the_greeting_of_a_bridge():
    with pytest.raises(RoostError, match="Roost on lab speaks bridge protocol 2, and this one speaks 1"):
        greeting.decode(b'{"protocol": 2, "folders": []}', "lab")
