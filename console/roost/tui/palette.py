"""Colours by what they mean, read from theme files.

Rich text anywhere in the console names a meaning as its style (`Text("held", "jobs.held")`), and style sheets
use the same names as variables (`$muted`, `$good`).
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.color import Color, ColorParseError
from textual.theme import Theme

from roost.folders import bundled, settings_folder
from roost.tui.toml_file import TomlFile
from roostd.errors import RoostError

DEFAULT_THEME = "dark"
_STATE_TABLES = ("jobs", "machines", "activity")


@dataclass(frozen=True)
class Palette:
    name: str
    dark: bool
    colors: dict[str, str]  # "#rrggbb" by meaning: "accent", "jobs.held", "machines.owner", "activity.busy"
    series: tuple[str, ...]  # for things that have no colour of their own, such as users

    def color(self, meaning: str, index: int = 0) -> str:
        """Also takes the name of a sample's series. What has no colour of its own gets series `index`."""
        meaning = meaning.lower().replace("cores.", "machines.")
        return self.colors.get(meaning) or self.series[index % len(self.series)]

    def rich_theme(self, no_color: bool) -> RichTheme:
        colors = self.colors
        styles = {meaning: Style(color=color) for meaning, color in colors.items()}
        styles |= {f"series.{index}": Style(color=color) for index, color in enumerate(self.series)}
        styles |= {
            "cursor": Style(bgcolor=colors["selection"], bold=True, reverse=no_color),
            "key": Style(color=colors["accent"], bold=True),
            "heading": Style(color=colors["muted"], bold=True),
            "lit": Style(color=colors["accent"], bold=True, reverse=True),
        }
        return RichTheme(styles)

    def textual_theme(self, name: str, no_color: bool) -> Theme:
        colors = self.colors
        cursor_style = "bold reverse" if no_color else "bold"
        return Theme(
            name,
            dark=self.dark,
            primary=colors["accent"],
            secondary=colors["accent"],
            accent=colors["accent"],
            success=colors["good"],
            warning=colors["warning"],
            error=colors["bad"],
            foreground=colors["text"],
            background=colors["background"],
            surface=colors["surface"],
            panel=colors["surface"],
            variables={
                **{meaning: colors[meaning] for meaning in ("muted", "good", "bad", "selection")},
                # Textual's own go through another colour space, and come back slightly changed.
                **{meaning: colors[meaning] for meaning in ("background", "surface", "accent")},
                "line": colors["border"],
                "text": colors["text"],
                "text-muted": colors["muted"],
                "border": colors["accent"],
                "border-blurred": colors["border"],
                "block-cursor-background": colors["selection"],
                "block-cursor-foreground": colors["text"],
                "block-cursor-text-style": cursor_style,
                "block-cursor-blurred-background": colors["selection"],
                "block-cursor-blurred-text-style": cursor_style,
                "input-cursor-text-style": "reverse" if no_color else "none",
                "scrollbar": colors["border"],
                "scrollbar-hover": colors["muted"],
                "scrollbar-active": colors["accent"],
                "scrollbar-background": colors["background"],
                "scrollbar-background-hover": colors["background"],
                "scrollbar-background-active": colors["background"],
                "scrollbar-corner-color": colors["background"],
            },
        )


def theme_files() -> dict[str, Path]:
    """By name. The user's own come after Roost's, and win."""
    return _themes_in(bundled("themes")) | _themes_in(settings_folder() / "themes")


def default_palette() -> Palette:
    return _read(bundled("themes") / f"{DEFAULT_THEME}.toml", root=True)


def load_palette(name: str) -> Palette:
    files = theme_files()
    if name not in files:
        raise RoostError(f"There is no theme called {name}. Choose from {', '.join(files)}.")
    return _read(files[name])


def _themes_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))}


def _read(path: Path, root: bool = False) -> Palette:
    file = TomlFile(path)
    for name in file.values:
        file.check_name(name, ("extends", "series", "colors", *_STATE_TABLES), "part of a theme")
    written = _written_colors(file)
    series = file.values.get("series")
    if not root:
        inherited, inherited_series = _inherited(file)
        for meaning in written:
            table, _, name = meaning.rpartition(".")
            siblings = [each.rpartition(".")[2] for each in inherited if each.rpartition(".")[0] == table]
            file.check_name(name, siblings, f"colour in [{table or 'colors'}]")
        written, series = inherited | written, inherited_series if series is None else series
    if not isinstance(series, list) or not series:
        raise file.fault("series", 'series must be a list of colours, such as ["#7aa2f7", "good"].')

    def resolve(meaning: str, text: object) -> str:
        named = written.get(text.lower(), text) if isinstance(text, str) else text
        try:
            color = Color.parse(str(named).strip().lower())
        except (ColorParseError, ValueError):
            color = None
        if color is None or color.ansi is not None or color.a < 1:
            advice = 'Write "#7aa2f7", "tomato" or a name from [colors].'
            raise file.fault(meaning.rpartition(".")[2], f"{text!r} is not a colour. {advice}")
        return color.hex6.lower()

    colors = {meaning: resolve(meaning, text) for meaning, text in written.items()}
    dark = Color.parse(colors["background"]).brightness < 0.5
    return Palette(path.stem, dark, colors, tuple(resolve("series", text) for text in series))


def _inherited(file: TomlFile) -> tuple[dict[str, object], object]:
    """The colours and series, as written, of the bundled theme that a file extends and of the default."""
    shipped = _themes_in(bundled("themes"))
    parent = str(file.values.get("extends", DEFAULT_THEME)).lower()
    if parent not in shipped:
        raise file.fault("extends", f"Cannot extend {parent}. Choose from {', '.join(shipped)}.")
    colors: dict[str, object] = {}
    series: object = None
    for name in dict.fromkeys((DEFAULT_THEME, parent)):
        ancestor = TomlFile(shipped[name])
        colors |= _written_colors(ancestor)
        series = ancestor.values.get("series", series)
    return colors, series


def _written_colors(file: TomlFile) -> dict[str, object]:
    states = {
        f"{table}.{state}": color for table in _STATE_TABLES for state, color in file.table(table).items()
    }
    return file.table("colors") | states
