"""The files that `LOCAL_CONFIG_DIR` and `LOCAL_CONFIG_FILE` name."""

from __future__ import annotations

import os

from roostd.lang import classad
from roostd.lang.macros.evaluation import truth_of
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Line

_LEFTOVER_ENDINGS = ("~", ".rpmsave", ".rpmnew", ".dpkg-old", ".dpkg-dist", ".cfsaved")


class LocalFiles:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._done: set[str] = set()

    def read_new(self) -> None:
        """Reads what has not been read yet: folders, then files, then any folder that those files named."""
        self._read_folders()
        self._read_files()
        self._read_folders()

    def _read_folders(self) -> None:
        setting = self._setting("LOCAL_CONFIG_DIR")
        for folder in self._unread(setting):
            self._done.add(folder)
            try:
                names = sorted(os.listdir(folder))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise setting.error(f"{folder} cannot be read: {error.strerror}.") from None
            for name in names:
                path = os.path.join(folder, name)
                if os.path.isfile(path) and not self._is_excluded(name):
                    self._reader.include(setting._replace(text=path))

    def _read_files(self) -> None:
        # A local file may set LOCAL_CONFIG_FILE anew, so the list is looked up after each one.
        while unread := self._unread(setting := self._setting("LOCAL_CONFIG_FILE")):
            name = unread[0]
            self._done.add(name)
            if name.endswith("|"):
                self._reader.include(setting._replace(text=name[:-1].strip()), is_command=True)
            elif os.path.exists(name):
                self._reader.include(setting._replace(text=name))
            elif truth_of(self._setting("REQUIRE_LOCAL_CONFIG_FILE").text or "true") is not False:
                raise setting.error(
                    f"LOCAL_CONFIG_FILE names {name}, which does not exist. "
                    "Create it, or set REQUIRE_LOCAL_CONFIG_FILE = false."
                )

    def _unread(self, setting: Line) -> list[str]:
        names = [setting.text] if setting.text.endswith("|") else setting.text.replace(",", " ").split()
        return [name for name in dict.fromkeys(names) if name not in self._done]

    def _is_excluded(self, name: str) -> bool:
        pattern = self._setting("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP")
        if not pattern.text:
            return name.startswith((".", "#")) or name.endswith(_LEFTOVER_ENDINGS)
        # ClassAd's regexp() runs in bounded time.
        found = classad.evaluate(
            classad.Expr("regexp(Pattern, Name)"), {"Pattern": pattern.text, "Name": name}
        )
        if not isinstance(found, bool):
            raise pattern.error("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP is not a regular expression.")
        return found

    def _setting(self, name: str) -> Line:
        expander = self._reader.expander()
        macro = expander.resolve(name)
        if macro is None:
            return Line("", name)
        return macro.value._replace(text=expander.expand(macro.value).strip())
