"""Where one host's daemons keep things."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class Layout(NamedTuple):
    settings: Path  # may be on a shared home
    state: Path  # on local disk

    @property
    def config_file(self) -> Path:
        return self.settings / "roost.conf"

    @property
    def set_file(self) -> Path:
        """What `roost config set` stored."""
        return self.settings / "set.conf"

    @property
    def up_file(self) -> Path:
        """What `roost up` was given. It lasts until the pool is stopped."""
        return self.run / "up.conf"

    @property
    def run(self) -> Path:
        return self.state / "run"

    @property
    def pid_file(self) -> Path:
        """Outlives the master only if it crashed."""
        return self.run / "master.pid"

    @property
    def spool(self) -> Path:
        return self.state / "spool"

    def socket(self, daemon: str) -> Path:
        return self.run / f"{daemon}.sock"

    def lock(self, daemon: str) -> Path:
        return self.run / f"{daemon}.lock"

    def log(self, daemon: str) -> Path:
        return self.state / "log" / f"{daemon}.log"

    def execute(self, daemon: str) -> Path:
        return self.state / "execute" / daemon

    def create(self) -> None:
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("run", "spool", "log", "execute"):
            (self.state / name).mkdir(exist_ok=True)
