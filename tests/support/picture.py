"""Draws a terminal's cells as a PNG. Textual's own SVG drifts off the grid without its web font."""

import subprocess
from html import escape

from rich.cells import cell_len

WIDTH, HEIGHT, MARGIN = 10, 20, 10
# As terminals do, blocks are filled exactly and not taken from the font: left, top, width, height, opacity.
BLOCKS = {
    **{block: (0, 1 - n / 8, 1, n / 8, 1) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)},
    "▌": (0, 0, 0.5, 1, 1),
    "▐": (0.5, 0, 0.5, 1, 1),
    "━": (0, 0.4, 1, 0.2, 1),
    "░": (0, 0, 1, 1, 0.25),
    "▒": (0, 0, 1, 1, 0.5),
    "▓": (0, 0, 1, 1, 0.75),
}
# And so are thin lines, as paths from a cell's corner.
LINES = {
    "│": "M4.5 0v20",
    "─": "M0 10.5h10",
    "└": "M4.5 0v10.5H10",
    "├": "M4.5 0v20m0-9.5H10",
    "┤": "M4.5 0v20m0-9.5H0",
    "┬": "M0 10.5h10m-5.5 0V20",
    "╭": "M10 10.5q-5.5 0-5.5 5V20",
    "╮": "M0 10.5q4.5 0 4.5 5V20",
    "╰": "M10 10.5q-5.5 0-5.5-5V0",
    "╯": "M0 10.5q4.5 0 4.5-5V0",
}


def write_png(strips, path, zoom=1):
    grounds, inks = [], []
    for row, strip in enumerate(strips):
        column = 0
        for text, style, _ in strip:
            ink, ground = (
                each.get_truecolor().hex if each else "#888" for each in (style.color, style.bgcolor)
            )
            if style.reverse:
                ink, ground = ground, ink
            grounds.append((column, row, cell_len(text), 1, 1, ground))
            for character in text:
                inks.append(_glyph(character, column, row, ink, style.bold))
                column += cell_len(character)
    width, height = column * WIDTH + 2 * MARGIN, len(strips) * HEIGHT + 2 * MARGIN
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
        f'<rect width="{width}" height="{height}" rx="8" fill="{grounds[-1][-1]}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="DejaVu Sans Mono" font-size="16.6">'
        f"{''.join(_rectangle(*ground) for ground in grounds)}{''.join(inks)}</g></svg>"
    )
    subprocess.run(["rsvg-convert", f"--zoom={zoom}", "-o", str(path)], input=svg.encode(), check=True)


def _glyph(character, column, row, ink, bold):
    if character in BLOCKS:
        left, top, *rest = BLOCKS[character]
        return _rectangle(column + left, row + top, *rest, ink)
    if character in LINES:
        place = f'transform="translate({column * WIDTH} {row * HEIGHT})"'
        return f'<path {place} d="{LINES[character]}" fill="none" stroke="{ink}"/>'
    weight = ' font-weight="bold"' if bold else ""
    place = f'x="{column * WIDTH}" y="{row * HEIGHT + 16}"'
    return "" if character == " " else f'<text {place} fill="{ink}"{weight}>{escape(character)}</text>'


def _rectangle(column, row, columns, rows, opacity, fill):
    box = (
        f'x="{column * WIDTH:g}" y="{row * HEIGHT:g}" width="{columns * WIDTH:g}" height="{rows * HEIGHT:g}"'
    )
    return f'<rect {box} fill="{fill}" opacity="{opacity}" shape-rendering="crispEdges"/>'
