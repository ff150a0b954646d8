"""The built website on a desktop and on paper."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book._ext.chapters import read_chapters
from tests.site.pages import PAGES, visit

pytestmark = pytest.mark.site

FONT = "element => parseFloat(getComputedStyle(element).fontSize)"
A4 = {"width": 718, "height": 1047}  # inside the margins, in CSS pixels


def test_internal_links_lead_somewhere(built):
    @cache
    def parsed(path):
        soup = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
        return {a["href"] for a in soup.select("a[href]")}, {e["id"] for e in soup.select("[id]")}

    broken = []
    for name in PAGES:
        source = built / f"{name}.html"
        for link in map(urlsplit, parsed(source)[0]):
            if link.scheme:
                continue
            target = (source.parent / unquote(link.path)).resolve() if link.path else source
            if not target.exists() or (
                link.fragment and unquote(link.fragment) not in parsed(target)[1]
            ):
                broken.append(f"{name}: {link.geturl()}")
    assert broken == []


def test_the_menu_numbers_the_chapters_and_names_their_methods(page, site):
    visit(page, site, "book/welcome")
    titles = page.locator(".bd-sidebar-primary a[href*='nbs/']").all_inner_texts()
    assert titles == [chapter.title for chapter in read_chapters().values()]
    for method in "GAT", "ChebNet", "BGNN", "Graph-BERT", "HGCN", "VGAE", "PinSage":
        assert any(re.match(rf"\d+\. .*{method}", title) for title in titles), method


@pytest.mark.parametrize("kind", ["Solution", "Check"])
def test_solutions_and_checks_start_folded(page, site, kind):
    visit(page, site, "nbs/04_graph_fourier")
    cell = page.locator(f".tag_{kind.lower()}").first
    expect(cell.locator("pre").first).to_be_hidden()
    cell.get_by_text(kind).first.click()
    expect(cell.locator("pre").first).to_be_visible()


@pytest.mark.parametrize("width", [1280, 1440, 1920])
def test_code_is_nearly_as_large_as_the_prose_and_fits(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, site, "nbs/08_correct_and_smooth")
    code, prose = (page.locator(f"article {tag}:visible").first for tag in ("pre", "section > p"))
    assert code.evaluate(FONT) > 0.8 * prose.evaluate(FONT)
    expect(page.locator("pre.gdl-scrolls")).to_have_count(0)


def test_the_mammals_have_plain_names(page, site):
    visit(page, site, "nbs/24_poincare_ball")
    frame = page.locator("iframe[srcdoc*='Slide it to the centre']").content_frame
    names = frame.locator("#node option").all_text_contents()
    assert "whale" in names
    assert len(set(names)) == len(names) > 1000
    assert [name for name in names if re.search(r"\.n\.|_", name)] == []


def test_the_graph_bert_figure_fills_its_frame(page, site):
    visit(page, site, "nbs/15_graph_bert")
    frame = page.locator("iframe.gdl-figure")
    drawn = "svg => svg.getBBox().height * svg.getScreenCTM().d"
    assert (
        frame.content_frame.locator("#matrix").evaluate(drawn)
        > 0.65 * frame.bounding_box()["height"]
    )


def test_a_chapter_prints_dark_on_white_and_whole_from_the_dark_theme(page, site):
    page.emulate_media(color_scheme="dark")
    visit(page, site, "nbs/08_correct_and_smooth")
    page.evaluate("""addEventListener("beforeprint", () => window.printed =
        [...document.querySelectorAll("article :is(p, p a, pre span, td)")]
            .map(element => getComputedStyle(element).color))""")
    page.pdf(format="A4", page_ranges="1")
    inks = [
        list(map(float, re.findall(r"[\d.]+", colour)[:3])) for colour in page.evaluate("printed")
    ]
    assert max(0.3 * red + 0.6 * green + 0.1 * blue for red, green, blue in inks) < 140
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    too_wide = "boxes => boxes.filter(b => b.scrollWidth > b.clientWidth + 1).map(b => b.innerText)"
    assert page.locator("article :is(pre, div.math, .text_html)").evaluate_all(too_wide) == []
