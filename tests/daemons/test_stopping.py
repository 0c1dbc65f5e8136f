"""A daemon that is told to stop does, whatever its tasks were in the middle of."""

import asyncio
from contextlib import suppress

from roostd.shell.pacing import end_other_tasks


def test_a_task_that_swallows_its_cancellation_and_starts_another_is_ended_all_the_same():
    tasks = []

    async def redial():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        tasks.append(asyncio.create_task(asyncio.Event().wait()))
        await asyncio.Event().wait()

    async def live():
        tasks.append(asyncio.create_task(redial()))
        await asyncio.sleep(0)
        await end_other_tasks(patience=0.01)
        return [task.cancelled() for task in tasks]

    assert asyncio.run(live()) == [True, True]
