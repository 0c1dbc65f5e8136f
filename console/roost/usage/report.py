"""The usage report: one HTML page that needs no script and no other file."""

from __future__ import annotations

import time
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path

from roost.display import safe
from roost.files import replacing
from roost.usage import svg
from roost.usage.axes import amount
from roost.usage.graphs import GRAPHS, Graph, layers
from roost.usage.period import Period
from roostd.errors import RoostError

_HEAD = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="Roost">\n'
_FIRST_SHOWN = "day"


def write_report(folder: Path, pool: str, periods: Mapping[str, Period]) -> Path:
    """Replaces an earlier report in one step, so that a web server never sends half of one."""
    path = folder / "index.html"
    try:
        if path.exists() and not _is_report(path):
            raise RoostError(f"{path} is not a report of Roost's, so it was kept. Name another folder.")
        with replacing(path, 0o644) as file:
            file.write(page(pool, periods).encode())
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise RoostError(f"Cannot write {path}: {cause}.") from None
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD.encode()


def page(pool: str, periods: Mapping[str, Period]) -> str:
    name = escape(safe(pool))
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    tabs = "".join(
        f'<input type="radio" name="period" id="{key}"{" checked" * (key == _FIRST_SHOWN)}>'
        f'<label for="{key}">{key.capitalize()}</label>\n<section>{_section(period)}</section>\n'
        for key, period in periods.items()
    )
    return f"""{_HEAD}<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}: pool usage</title>
<style>{style}</style>
{svg.hatchings()}
<header><h1>Use of the pool <b>{name}</b></h1><p>{time.strftime("%Y-%m-%d %H:%M %Z")}</p></header>
<main>{tabs}</main>
<footer>Made by <code>roost report</code>. A gap is a time when the pool was down.</footer>
</html>
"""


def _section(period: Period) -> str:
    if not period.samples:
        return '<p class="empty">The pool has no samples from this time.</p>'
    totals = "".join(f"<li><b>{figure}</b> {what}</li>" for what, figure in period.totals().items())
    figures = "".join(_figure(graph, period) for graph in GRAPHS)
    return f'<p class="when">{period}</p><ul class="totals">{totals}</ul><div class="graphs">{figures}</div>'


def _figure(graph: Graph, period: Period) -> str:
    stack = layers(graph, period.samples)
    rows = [
        f'<tr><th scope="row">{svg.swatch(layer, level)}{escape(safe(layer.name))}</th>'
        + "".join(f"<td>{amount(figure)}</td>" for figure in layer.figures().values())
        for level, layer in enumerate(stack)
    ]
    legend = '<p class="empty">None in this time.</p>'
    if stack:
        headings = "".join(f'<th scope="col">{heading}</th>' for heading in stack[0].figures())
        legend = f"<table><thead><tr><td>{headings}<tbody>{''.join(reversed(rows))}</table>"
    return f"<figure><figcaption>{graph.title}</figcaption>{svg.draw(graph, stack, period)}{legend}</figure>"
