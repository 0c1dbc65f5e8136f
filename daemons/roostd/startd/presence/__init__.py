"""Whether a person is using the machine. Each source keeps its news until it is looked at."""

from roostd.startd.presence.lookout import Lookout, Watchlist

__all__ = ["Lookout", "Watchlist"]
