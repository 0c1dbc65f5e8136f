"""Keeps the console in the chosen theme, and follows its file as it is edited."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roost.folders import settings_folder
from roost.tui.palette import Palette, default_palette, load_palette, theme_files
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp


class Theming:
    def __init__(self, app: ConsoleApp) -> None:
        self._app = app
        self._name = ""
        self._file: Path | None = None
        self._stamp: tuple[int, int] | None = None
        self._applied = 0
        self.palette: Palette

    def use(self, name: str) -> None:
        """A theme that cannot be read is reported, and the default stands in until it is mended."""
        self._name = name
        own = settings_folder() / "themes"
        shown = theme_files().get(name)
        self._file = shown if shown and shown.parent == own else own / f"{name}.toml"
        self._stamp = self._read_stamp()
        try:
            self._apply(load_palette(name))
        except RoostError as error:
            self._apply(default_palette())
            self._app.notify(str(error), title="Using the default theme", severity="error")

    def reload_if_saved(self) -> None:
        if self._read_stamp() != self._stamp:
            self.use(self._name)

    def _read_stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            if self._file:
                status = self._file.stat()
                return status.st_mtime_ns, status.st_size
        return None

    def _apply(self, palette: Palette) -> None:
        app = self._app
        self.palette = palette
        if self._applied:
            app.console.pop_theme()
        app.console.push_theme(palette.rich_theme(app.no_color))
        self._applied += 1
        name = f"roost-{self._applied % 2}"  # Textual restyles only when the name changes
        app.register_theme(palette.textual_theme(name, app.no_color))
        app.theme = name
