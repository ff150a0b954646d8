"""The welcome page: its pictures, its map and its routes."""

import base64
import html
import io
import re

import numpy as np
import pytest
from PIL import Image

from book._ext.alt_text import describe
from book._ext.chapters import ROOT, Chapter, linked_chapters, read_chapters
from book._ext.gallery import thumbnail
from book._ext.prerequisites import MAPS, in_words, prerequisite_graph
from tools import cover

CHAPTERS = read_chapters()
RED, BLUE = (255, 0, 0), (0, 0, 255)


def prose(text):
    return {"cell_type": "markdown", "source": [text], "metadata": {}}


def plot(colour, *tags):
    """A title, a grey panel, a coloured panel of 100 by 120 pixels, and a colour bar."""
    pixels = np.full((150, 300, 3), 255, np.uint8)
    pixels[5:17, 20:250], pixels[30:130, 10:120] = 0, 128
    pixels[30:130, 140:260], pixels[30:130, 280:290] = colour, (0, 255, 0)
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    output = {"data": {"image/png": base64.b64encode(file.getvalue()).decode()}}
    return {"cell_type": "code", "source": [], "metadata": {"tags": tags}, "outputs": [output]}


def book(**needs):
    return {
        name: Chapter(name, "Part", [prose(f"# {name}\n\n**You need** {text}\n\n[a](a.ipynb)")])
        for name, text in needs.items()
    }


def stops(page, heading):
    """The chapters on each line of a section that links to any."""
    text = (ROOT / f"book/{page}.md").read_text(encoding="utf-8")
    section = text.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [names for line in section.splitlines() if (names := linked_chapters(line))]


@pytest.mark.parametrize("route", ["A weekend", "A term"])
def test_a_route_reaches_a_chapter_only_after_its_prerequisites(route):
    order = [name for stop in stops("welcome", route) for name in stop]
    assert len(order) >= 5
    for k, name in enumerate(order):
        assert set(CHAPTERS[name].needs) <= set(order[:k]), name


def test_the_term_covers_each_chapter_once_and_is_the_teaching_plan():
    weeks = stops("welcome", "A term")
    assert sorted(name for week in weeks for name in week) == sorted(CHAPTERS)
    assert weeks == stops("teaching", "The term")


def test_the_shorter_term_needs_nothing_from_weeks_10_to_12():
    weeks = stops("teaching", "The term")
    kept = {name for week in weeks[:9] + weeks[12:] for name in week}
    assert {need for name in kept for need in CHAPTERS[name].needs} <= kept


def test_the_map_drops_implied_arrows_and_links_outside_the_paragraph():
    chapters = book(a="sums.", b="[a](a.ipynb).", c="[a](a.ipynb) and\n[b](b.ipynb#end).", d="")
    graph = prerequisite_graph(chapters)
    assert list(graph.edges) == [("a", "b"), ("b", "c")]
    assert in_words(chapters, graph).splitlines()[2:] == [
        "- [c](/nbs/c.ipynb) needs [b](/nbs/b.ipynb).",
        "- [d](/nbs/d.ipynb) needs no other chapter.",
    ]


def test_a_chapter_cannot_need_a_later_one():
    with pytest.raises(ValueError, match="a needs b, which is not an earlier chapter"):
        prerequisite_graph(book(a="[b](b.ipynb)", b="nothing"))


@pytest.mark.parametrize("size", MAPS)
def test_the_drawn_map_is_up_to_date(size):
    """If not, run `python -m tools.chapter_map`."""
    svg = html.unescape(MAPS[size].read_text(encoding="utf-8"))
    assert set(re.findall(r"<title>(\w+):e->(\w+):w<", svg)) == set(
        prerequisite_graph(CHAPTERS).edges
    )
    titles = {name: chapter.title.partition(":")[0] for name, chapter in CHAPTERS.items()}
    assert dict(re.findall(r'nbs/(\w+).html" aria-label="(.*?)"', svg)) == titles


@pytest.mark.parametrize(("tags", "colour"), [((), RED), (("thumbnail",), BLUE)])
def test_a_thumbnail_is_the_coloured_panel_of_the_tagged_or_first_figure(tags, colour):
    picture, _ = thumbnail([prose("# Title"), plot(RED), plot(BLUE, *tags), prose("Look.")])
    assert picture.size == (120, 100)
    assert picture.getcolors() == [(120 * 100, colour)]


@pytest.mark.parametrize("name", CHAPTERS)
def test_each_chapter_gives_a_picture_that_fits_a_card(name):
    picture, alt = thumbnail(CHAPTERS[name].cells)
    assert min(picture.size) >= 80
    assert 1 / 3 < picture.width / picture.height < 3
    assert not re.search(r"[$\\*`]", alt)


def test_alt_text_is_the_section_and_the_next_paragraph_in_plain_words():
    after = "At $\\lambda = \\frac12$ the *red* [curve](a.ipynb)\nfalls.\n\nMore."
    cells = [prose("# Title\n\n## Filters\n\nWe plot it."), plot(RED), plot(RED), prose(after)]
    assert describe(cells, 1) == "Figure in “Filters”. At λ = 1/2 the red curve falls."
    cells[-1] = prose("## Summary\n\nSomething else.")
    assert describe(cells, 1) == "Figure in “Filters”. We plot it."


def test_alt_text_stops_at_the_end_of_a_sentence():
    sentence = "This sentence, after Li et al. (2020), has about sixty letters."
    cells = [prose("# Title"), plot(RED), prose(f"{sentence} " * 5)]
    assert describe(cells, 1) == f"Figure in “Title”. {sentence} {sentence}"


def test_the_cover_is_small_and_can_still_be_composed():
    assert cover.COVER.stat().st_size < 250_000
    assert cover.compose(CHAPTERS).size == Image.open(cover.COVER).size
