"""What a pool keeps does not grow for as long as it runs. For samples, see the collector's tests."""

import pytest

from roostd.jobs import Action
from roostd.schedd import actions
from tests.support.cores import Schedd
from tests.support.pools import FOREVER, eventually, rows_when

pytestmark = pytest.mark.slow


def test_the_queues_file_stops_growing_once_the_history_is_full(tmp_path):
    schedd, pages = Schedd(tmp_path / "queue.db"), []
    for day in range(120):
        now = day * 86400
        cluster = schedd.submit({"UserLog": str(tmp_path / "log"), "Notes": "x" * 2000}, [{}] * 20, now=now)
        for job in list(cluster.jobs.values()):
            actions.act(schedd.queue, job, Action.REMOVE, "ana", "", now)
        schedd.commit(now)
        schedd.store.trim_history(400, schedd.queue)
        pages += schedd.store.database.execute("PRAGMA page_count").fetchone()
    assert pages[5] * 2 < pages[-1] <= pages[30] + 3


async def test_every_daemons_log_is_rotated_and_goes_on_in_the_new_file(lab, pool):
    lab.configure(MAX_DEFAULT_LOG=100_000)
    await lab.submit(pool, FOREVER, "universe = local")
    await rows_when(pool, "NumJobStarts == 1")
    daemons = lab.daemons()
    names = ("master", "collector", "negotiator", "schedd", "startd", "annex")
    for name in names:
        with lab.layout.log(name).open("a") as log:
            log.write("x" * 100_000)
    await pool.reconfigure()  # the schedd keeps house then, as it does by the clock

    def writes_to_a_new_log(name):
        path = lab.layout.log(name)
        return path.exists() and path.samefile(f"/proc/{daemons[name][0].pid}/fd/2")

    await eventually(lambda: all(lab.layout.log(name).with_suffix(".log.old").exists() for name in names))
    await eventually(lambda: all(map(writes_to_a_new_log, names)))
    assert max(lab.layout.log(name).stat().st_size for name in names) < 100_000
