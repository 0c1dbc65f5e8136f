"""A full-screen program on a real pseudo-terminal."""

import re
import time

from tests.support.dialogue import Dialogue

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Terminal(Dialogue):
    def __init__(self, argv, env, size=(120, 36), cwd=None):
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "LINES")}
        super().__init__(argv, env=env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}, cwd=cwd)
        self.resize(*reversed(size))
        self._fresh_from = 0

    def type(self, keys):
        """From here on, only what is painted after these keys counts."""
        self._fresh_from = len(self.screen)
        super().type(keys)

    def paints(self, pattern, patience=60):
        deadline = time.monotonic() + patience
        while not (found := re.search(pattern, fresh := _ESCAPE.sub("", self.screen[self._fresh_from :]))):
            alive = self._read() or self.process.poll() is None
            assert alive and time.monotonic() < deadline, f"{pattern!r} was not painted in:\n{fresh[-4000:]}"
        return found

    def rest(self, seconds):
        """Lets time pass, and drops what is painted in it."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._read()
            self.screen, self._fresh_from = "", 0
