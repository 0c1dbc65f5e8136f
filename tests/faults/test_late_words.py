"""What a daemon said before it died can arrive after its successor has taken its place."""

import pytest

from roostd.query import Table
from tests.support.pools import FIRST, eventually, is_gone, rows, rows_when, settled
from tests.support.rude import Rude

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("dead", "hearer", "op"),
    [
        ("startd", "schedd", "attach"),
        ("schedd", "collector", "report_queue"),
        ("negotiator", "collector", "negotiate"),
    ],
)
async def test_the_first_words_of_a_dead_daemon_do_not_unseat_its_successor(lab, pool, dead, hearer, op):
    await lab.run(pool, "true")
    await rows_when(pool, "true", table=Table.SLOTS)  # its claim has gone
    (machine,) = await rows(pool, Table.SLOTS)
    words = {
        "attach": {"ad": machine, "running": [], "results": {}},
        "report_queue": {"groups": {}, "users": {}, "finished": 0},
        "negotiate": {},
    }
    ghost = await Rude.at(lab.layout.socket(hearer))
    await ghost.ask("summary")  # so its link is older than the successor's
    (victim,) = lab.daemons()[dead]
    victim.kill()
    await eventually(lambda: is_gone(victim.pid))
    async with lab.pool() as pool:
        cluster = await lab.submit(pool, f"touch began; {lab.until()}")
        await eventually((lab.folder / "began").exists)

        await ghost.send({"_op": op, **words[op]})
        await eventually(ghost.is_dropped)
        ghost.close()
        assert (await lab.run(pool, "true"))["ExitCode"] == 0
        lab.tell()
        await settled(pool, cluster)
        assert (await pool.job(FIRST._replace(cluster=int(cluster))))["NumShadowStarts"] == 1
