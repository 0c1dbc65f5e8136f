"""Failures that are shown to a person as they are, with no traceback."""


class RoostError(Exception):
    """Says what happened, where, and what to do next."""


class PoolUnavailable(RoostError):
    """The pool cannot be reached, or the connection to it was lost. Trying again may work."""

    since: float | None = None  # when it was last heard from, if that was a while before this was noticed


class SourceError(RoostError):
    """A fault in a file that a person wrote."""

    def __init__(self, message: str, source: str, line: int | None = None) -> None:
        super().__init__(f"{source}:{line}: {message}" if line else f"{source}: {message}")
        self.message = message
        self.source = source
        self.line = line


class NewerFormat(RoostError):
    def __init__(self, what: object, found: object, newest: int) -> None:
        super().__init__(f"{what} is in format {found}, and this Roost reads up to {newest}. Upgrade Roost.")


class NoRoom(RoostError):
    """A disk is full, or a quota is used up. Trying again may work."""


class DamagedFile(RoostError):
    def __init__(self, path: object, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}), and was left as it is.")
        self.cause = str(cause)
