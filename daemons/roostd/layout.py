"""Where one host's daemons keep things."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

INSTALLED_STATE = Path("/etc/roost/state")  # beside an installed pool's settings: a link to its state


class Layout(NamedTuple):
    settings: Path  # may be on a shared home
    state: Path  # on local disk

    @property
    def config_file(self) -> Path:
        return self.settings / "roost.conf"

    @property
    def certificates(self) -> Path:
        return self.settings / "tls"

    @property
    def is_shared(self) -> bool:
        """This host is one of an installed pool, which serves every user."""
        return self.certificates.is_dir()

    @property
    def pool_file(self) -> Path:
        """What was set for every host. The manager keeps it, and the others hold copies."""
        return self.settings / "pool.conf"

    @property
    def set_file(self) -> Path:
        """What was set for this host."""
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

    @property
    def queue(self) -> Path:
        return self.spool / "queue.db"

    @property
    def cluster_mark(self) -> Path:
        return self.spool / "last-cluster"

    @property
    def images_key(self) -> Path:
        return self.spool / "images.key"

    @property
    def usage(self) -> Path:
        """In a folder of its own, which the collector's account can write."""
        return self.spool / "collector" / "usage.db"

    @property
    def priorities(self) -> Path:
        """Beside the collector's file, since the negotiator has the same account."""
        return self.usage.with_name("priorities.db")

    @property
    def spooled_images(self) -> Path:
        return self.spool / "images"

    def served_images(self, chosen: str) -> Path:
        """A checkpoint server's. Never the chosen folder itself, since it is given to the service account."""
        return Path(chosen, "roost-images") if chosen else self.spool / "ckpt_server"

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
        self.usage.parent.mkdir(mode=0o700, exist_ok=True)
        if self.is_shared:  # users reach the sockets, and their jobs the scratch folders
            self.state.chmod(0o755)
