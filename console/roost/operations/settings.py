"""The settings of a pool or of a file. The personal pool's are files here, so they start no daemon."""

from __future__ import annotations

from pathlib import Path

from roost.pools.base import Pool, Setting
from roost.pools.catalog import PERSONAL
from roost.pools.personal import personal_pool
from roostd.lang.config import Config


async def read_settings(source: Pool | Path) -> list[Setting]:
    from roostd.settings import describe_settings

    if isinstance(source, Pool) and source.name != PERSONAL:
        return await source.settings()
    return [Setting(**fields) for fields in describe_settings(_config(source))]


async def read_setting(source: Pool | Path, name: str) -> Setting | None:
    """In any letter case. As in HTCondor, a setting with an empty value is undefined."""
    from roostd.settings import describe_setting

    if isinstance(source, Pool) and source.name != PERSONAL:
        setting = next((each for each in await source.settings() if each.name.lower() == name.lower()), None)
    else:
        fields = describe_setting(_config(source), name)
        setting = Setting(**fields) if fields else None
    return setting if setting and setting.value else None


async def write_setting(pool: Pool, name: str, value: str | None) -> None:
    if pool.name == PERSONAL and not (personal := personal_pool()).is_up():
        personal.write_setting(name, value)
    else:
        await pool.configure(name, value)


def _config(source: Pool | Path) -> Config:
    from roostd.settings import Settings, defaults

    if isinstance(source, Path):  # unchecked, as it may be another system's file
        return Config.load(source, defaults=defaults())
    return Settings.load(personal_pool().layout).config
