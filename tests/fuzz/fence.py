"""Keeps the code under test inside one folder, whatever the input tells it to read, write or run."""

import builtins
import io
import os
import subprocess
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from roostd.lang.macros import reader

_LOOKING = ("stat", "lstat", "access", "listdir", "scandir", "readlink")
# Each with the places of the paths that it changes, and whether it follows a link at the end of one.
_CHANGING = {
    "mkdir": ((0,), False),
    "mkfifo": ((0,), False),
    "rmdir": ((0,), False),
    "unlink": ((0,), False),
    "symlink": ((1,), False),
    "link": ((0, 1), False),
    "rename": ((0, 1), False),
    "replace": ((0, 1), False),
    "chmod": ((0,), True),
    "utime": ((0,), True),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_RUNNING = ((subprocess, "Popen"), (os, "system"), (os, "posix_spawn"), (os, "fork"), (os, "execv"))


class Escape(BaseException):
    """The code tried to run a program, or to change a file outside. No `except Exception` hides it."""


class Fence:
    """A look outside the folder finds what is under its `root/` instead, as after a chroot."""

    def __init__(self, folder):
        self._folder = os.path.realpath(folder)
        self._is_resolving = False

    @contextmanager
    def raised(self):
        with ExitStack() as patches:

            def replace(module, name, stand_in):
                patches.enter_context(patch.object(module, name, stand_in))

            for name in _LOOKING:
                replace(os, name, self._looking(getattr(os, name)))
            for name, (places, follows) in _CHANGING.items():
                replace(os, name, self._changing(getattr(os, name), places, follows))
            replace(os, "open", self._opening(os.open, lambda flags, *_, **__: flags & _WRITING))
            for module in (builtins, io):
                replace(module, "open", self._opening(io.open, lambda mode="r", *_, **__: mode.strip("rbt")))
            for module, name in _RUNNING:
                replace(module, name, _refuse_to_run)
            # What a file pipes in is its own command line, which the fuzzer can steer.
            replace(reader, "output_of", lambda command, *_: command.text.replace(";", "\n"))
            yield

    def _looking(self, function):
        return lambda path=".", *rest, **options: function(self._seen(path), *rest, **options)

    def _changing(self, function, places, follows):
        def change(*arguments, **options):
            for place in places:
                self._check(arguments[place], follows and options.get("follow_symlinks", True))
            return function(*arguments, **options)

        return change

    def _opening(self, function, writes):
        def open_inside(path, *rest, **options):
            if writes(*rest, **options):
                self._check(path, follows=True)
                return function(path, *rest, **options)
            return function(self._seen(path), *rest, **options)

        return open_inside

    def _seen(self, path):
        outside = self._outside(path, follows=False)
        return f"{self._folder}/root{outside}" if outside else path

    def _check(self, path, follows):
        if outside := self._outside(path, follows):
            raise Escape(f"{outside} would have been changed")

    def _outside(self, path, follows):
        """The real path, unless it is inside the folder."""
        if self._is_resolving or isinstance(path, int):
            return ""
        self._is_resolving = True
        try:
            whole = os.path.join(os.getcwd(), os.fsdecode(path))
            above, name = (whole, "") if follows else os.path.split(whole)
            real = os.path.normpath(os.path.join(os.path.realpath(above), name))
        except ValueError:  # no file has such a name, and the real function says so
            return ""
        finally:
            self._is_resolving = False
        return "" if f"{real}/".startswith(f"{self._folder}/") else real


def _refuse_to_run(*command, **_):
    raise Escape(f"{command} would have been run")
