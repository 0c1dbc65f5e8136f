"""The full-screen console."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from roost.pools.base import Pool


async def run_console(
    pool: Pool, *, readonly: bool = False, ssh_config: Path | None = None, folder: Path | None = None
) -> None:
    """Show `pool` until the user quits. `folder` is where the submit form starts."""
    from roost.tui.app import ConsoleApp

    app = ConsoleApp(pool, readonly=readonly, ssh_config=ssh_config, folder=folder)
    await app.run_async()
    if app.return_code:
        raise SystemExit(app.return_code)
