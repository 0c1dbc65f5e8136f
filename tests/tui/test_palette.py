import pytest
from textual.color import Color

from roost.folders import settings_folder
from roost.tui.drawing import SIGNS
from roost.tui.palette import load_palette, theme_files
from roostd.errors import RoostError
from roostd.jobs import JobStatus

BUNDLED = ["colour-blind", "dark", "ember", "high-contrast", "light"]
GROUNDS = ("background", "surface", "selection")


def own_theme(text):
    (settings_folder() / "themes").mkdir(parents=True, exist_ok=True)
    (settings_folder() / "themes" / "mine.toml").write_text(text)
    return load_palette("mine")


def contrast(one, other):
    def luminance(color):
        linear = [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(color).normalized
        ]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(one), luminance(other)) / min(luminance(one), luminance(other))


def test_five_themes_are_bundled():
    assert list(theme_files()) == BUNDLED


@pytest.mark.parametrize("name", BUNDLED)
def test_every_colour_of_a_bundled_theme_can_be_read_on_its_background(name):
    palette = load_palette(name)
    inks = {color for meaning, color in palette.colors.items() if meaning not in (*GROUNDS, "border")}
    least = 7 if name == "high-contrast" else 4.5
    assert [
        ink for ink in {*inks, *palette.series} if contrast(ink, palette.colors["background"]) < least
    ] == []
    assert palette.dark == (name != "light")


def test_every_state_has_a_colour_and_a_sign_of_its_own():
    assert set(SIGNS) <= set(load_palette("dark").colors)
    jobs = [SIGNS[f"jobs.{status.name.lower()}"] for status in JobStatus] + [SIGNS["jobs.failed"]]
    machines = [sign for meaning, sign in SIGNS.items() if not meaning.startswith("jobs.")]
    assert (len(set(jobs)), len(set(machines))) == (len(jobs), len(machines))


def test_states_follow_the_meanings_that_a_theme_changes():
    palette = own_theme('extends = "Light"\n[Colors]\nbad = "#112233"\n[jobs]\nrunning = "Teal"')
    assert (palette.color("jobs.Held"), palette.color("jobs.Running")) == ("#112233", "#008080")
    assert palette.colors["background"] == load_palette("light").colors["background"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[colors]\naccent = "blurple"', "mine.toml:2: 'blurple' is not a colour"),
        ('[colors]\n\nbad = "#12"', "mine.toml:3: '#12' is not a colour"),
        ("[colors]\ntext = 7", "mine.toml:2: 7 is not a colour"),
        ('[jobs]\nhled = "red"', "mine.toml:2: There is no colour in [jobs] called hled. Did you mean held?"),
        ('[colours]\ntext = "red"', "Did you mean colors?"),
        ('extends = "neon"', "mine.toml:1: Cannot extend neon"),
        ("series = []", "series must be a list"),
        ("version = 9", "version 9"),
    ],
)
def test_a_faulty_theme_is_reported_by_line(text, message):
    with pytest.raises(RoostError) as refusal:
        own_theme(text)
    assert message in str(refusal.value)
