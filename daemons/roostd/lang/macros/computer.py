"""The macros that describe the computer that reads a file."""

from __future__ import annotations

from functools import cache

NAMES = ("ARCH", "OPSYS", "OPSYSANDVER", "OPSYSMAJORVER", "OPSYSVER")


def describe(key: str) -> str | None:
    """The value for a name in lower case, if it is one of `NAMES`."""
    return _values()[NAMES.index(key.upper())] if key.upper() in NAMES else None


@cache
def _values() -> tuple[str, ...]:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    major, _, minor = release.get("VERSION_ID", "0").partition(".")
    name = release.get("ID", platform.system()).capitalize()
    return (
        platform.machine().upper(),
        platform.system().upper(),
        name + major,
        major,
        major + minor[:2].zfill(2),
    )
