"""The settings of a pool or of a file. The personal pool's are files here, so they start no daemon."""

from __future__ import annotations

from pathlib import Path

from roost.pools.base import Pool, Setting
from roost.pools.catalog import PERSONAL
from roost.pools.personal import personal_pool
from roostd.lang.config import DEFAULT_SOURCE, Config


async def read_settings(source: Pool | Path) -> list[Setting]:
    if isinstance(source, Pool) and source.name != PERSONAL:
        return await source.settings()
    return _described(_config(source))


async def read_setting(source: Pool | Path, name: str) -> Setting | None:
    """In any letter case. As in HTCondor, a setting with an empty value is undefined."""
    if isinstance(source, Pool) and source.name != PERSONAL:
        return _find(await source.settings(), name)
    config = _config(source)
    value = config.get(name)  # raises on a loop of macros, which a listing only notes
    if value is None:
        return None
    return _find(_described(config), name) or Setting(name, value, value, DEFAULT_SOURCE, "")


async def write_setting(pool: Pool, name: str, value: str | None) -> None:
    if pool.name == PERSONAL and not (personal := personal_pool()).is_up():
        personal.write_setting(name, value)
    else:
        await pool.configure(name, value)


def _find(settings: list[Setting], name: str) -> Setting | None:
    return next((each for each in settings if each.name.lower() == name.lower() and each.value), None)


# `roostd.settings` needs psutil and a Unix, which the client of a remote pool does without.
def _config(source: Pool | Path) -> Config:
    from roostd.settings import defaults, load_config

    if isinstance(source, Path):
        return Config.load(source, defaults=defaults())
    return load_config(personal_pool().layout)


def _described(config: Config) -> list[Setting]:
    from roostd.settings import describe_settings

    return [Setting(**fields) for fields in describe_settings(config)]
