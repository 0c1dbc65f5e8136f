"""Roost: a batch pool made of idle workstations, and its console.

The names in `__all__` are the Python API, which docs/python-api.md describes. Every module is private.
"""

from typing import TYPE_CHECKING

from roostd import __version__
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.api import Client, SubmitWarning, connect, down, evaluate, up

__all__ = ["Client", "RoostError", "SubmitWarning", "__version__", "connect", "down", "evaluate", "up"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the API when it is first used, as every `roost` command imports this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'roost' has no attribute {name!r}")
        from roost import api

        return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
