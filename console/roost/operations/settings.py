"""The settings of a pool or of a file. The personal pool's are files here, so they start no daemon."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from roost.pools.base import Pool, Setting
from roost.pools.catalog import PERSONAL
from roost.pools.personal import personal_pool
from roostd.lang.config import DEFAULT_SOURCE, Config


class Settings:
    def __init__(self, listed: list[Setting], config: Config | None = None) -> None:
        self.listed = listed
        self._config = config

    def get(self, name: str) -> Setting | None:
        """In any letter case. As in HTCondor, a setting with an empty value is undefined."""
        found = next((each for each in self.listed if each.name.lower() == name.lower() and each.value), None)
        if self._config is None:
            return found
        value = self._config.get(name)  # raises on a loop of macros, which the list only notes
        return None if value is None else found or Setting(name, value, value, DEFAULT_SOURCE, "")


async def read_settings(
    source: Pool | Path, warn: Callable[[str], None] = lambda _: None, host: str = ""
) -> Settings:
    """`warn` gets the likely slips in files that are read here. Another host's master logs its own."""
    if isinstance(source, Pool) and (host or source.name != PERSONAL):
        return Settings(await source.settings(host))
    # `roostd.settings` needs psutil and a Unix, which the client of a remote pool does without.
    from roostd.settings import defaults, describe_settings, load_config

    if isinstance(source, Path):
        config = Config.load(source, defaults=defaults())
    else:
        config = load_config(personal_pool().layout)
    for notice in config.warnings:
        warn(str(notice))
    return Settings([Setting(**fields) for fields in describe_settings(config)], config)


async def write_setting(pool: Pool, name: str, value: str | None, host: str = "") -> list[str]:
    """Returns a sentence for each host that did not take it."""
    if pool.name == PERSONAL and not host and not (personal := personal_pool()).is_up():
        personal.write_setting(name, value)
        return []
    return await pool.configure(name, value, host)
