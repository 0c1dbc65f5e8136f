import html
import json
import os
import re
import shutil
import subprocess

import pytest

from roost.pools.base import Sample
from roost.usage.graphs import PERIODS
from roost.usage.period import Period
from roost.usage.report import write_report
from roostd.errors import RoostError

NAME = '"><img src=x><script>a()</script>'
SERIES = {"machines.Claimed": 1, "machines.Owner": 3, "activity.Busy": 1, "jobs.Idle": 9, f"user.{NAME}": 2}
DAY = Period(0, 400, [Sample(0, 100, SERIES), Sample(100, 100, SERIES), Sample(300, 100, SERIES)])
ALL = dict.fromkeys(PERIODS, Period(0, 400, [])) | {"day": DAY}

# The report may run no script, so a page around it looks at what the browser made of it.
INSPECTOR = """<body><iframe src="index.html" width="{width}" height="900"></iframe><script>
onload = () => {{
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const shown = query => all(query).filter(each => each.getBoundingClientRect().height > 0);
  const height = name => page.querySelector(`[role=img] [data-name=${{name}}]`).getBBox().height;
  const area = page.querySelector("[role=img] [data-name=Claimed]"), box = area.getBBox();
  const seen = {{
    graphs: shown("[role=img]").map(each => each.getAttribute("aria-label")),
    names: shown("tbody th").map(each => each.textContent),
    title: page.querySelector("h1 b").textContent,
    foreign: all("script, img, link, iframe, [src], [href]").length,
    ratio: height("Owner") / height("Claimed"),
    filled: [0.1, 0.4, 0.6, 0.9].map(
      x => area.isPointInFill(new DOMPoint(box.x + x * box.width, box.y + box.height / 2))),
    background: getComputedStyle(page.body).backgroundColor.match(/\\d+/g).map(Number),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  }};
  page.querySelector("label[for=year]").click();
  seen.year = shown("section").map(each => each.textContent);
  document.body.textContent = JSON.stringify(seen);
}};
</script>"""


def seen_in_chromium(folder, *, dark, width):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    (folder / "inspector.html").write_text(INSPECTOR.format(width=width))
    command = [
        *(chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"),
        f"--user-data-dir={folder / 'profile'}",
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        *["--no-sandbox"] * (os.geteuid() == 0),
        *("--dump-dom", (folder / "inspector.html").as_uri()),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.S)[1]))


@pytest.mark.slow
@pytest.mark.parametrize(("dark", "width"), [(False, 1200), (True, 360)])
def test_a_browser_draws_the_graphs_and_shows_names_as_text(tmp_path, dark, width):
    write_report(tmp_path, NAME, ALL)
    seen = seen_in_chromium(tmp_path, dark=dark, width=width)
    assert seen["graphs"] == [
        "Machines by state",
        "Machines by activity",
        "Jobs by status",
        "Cores in use by user",
    ]
    assert (seen["title"], seen["names"]) == (NAME, ["Owner", "Claimed", "Busy", "Idle", NAME])
    assert (seen["foreign"], seen["overflows"]) == (0, False)
    assert seen["ratio"] == pytest.approx(3, rel=0.01)
    assert seen["filled"] == [True, True, False, True]
    assert (max(seen["background"]) < 128) == dark
    assert seen["year"] == ["The pool has no samples from this time."]


def test_an_earlier_report_is_replaced_but_no_other_page(tmp_path):
    write_report(tmp_path / "new", "first", ALL)
    assert "second" in write_report(tmp_path / "new", "second", ALL).read_text()
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(RoostError, match="kept"):
        write_report(tmp_path, "lab", ALL)
    assert (tmp_path / "index.html").read_text() == "my home page"


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RoostError, match="a file is in the way"):
        write_report(tmp_path / "file", "lab", ALL)
