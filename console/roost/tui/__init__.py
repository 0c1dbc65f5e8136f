"""The full-screen console."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from roost.pools.base import Pool


async def run_console(
    pool: Pool,
    *,
    readonly: bool = False,
    ssh_config: Path | None = None,
    folder: Path | None = None,
    alone: str = "",
    greeting: str = "",
) -> None:
    """Show `pool` until the user quits. `folder` is where the submit form starts.

    A view that is shown `alone` needs no pool, and leaves this one untouched.
    """
    gc.set_threshold(50_000, 10, 10)  # painting makes many short-lived objects, and a collection delays a key
    from roost.tui.app import ConsoleApp

    gc.freeze()
    app = ConsoleApp(pool, readonly=readonly, ssh_config=ssh_config, folder=folder, alone=alone)
    if greeting:
        app.notify(greeting, timeout=15)
    await app.run_async()
    if app.return_code:
        raise SystemExit(app.return_code)
