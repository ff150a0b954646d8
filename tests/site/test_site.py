"""The built website, as a reader's browser shows it."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[2]
PAGES = re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text())
PHONE = {"width": 390, "height": 800}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_at_phone_width(page, site, name):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/{name}.html")
    maths = page.locator("article .math")
    if maths.count():
        expect(maths.last.locator("mjx-container")).to_be_attached(timeout=30_000)
        assert maths.locator("mjx-container").count() == maths.count()
        assert page.locator("mjx-merror, mjx-mtext[style*=red]").all_inner_texts() == []
    prose = page.locator("article p:not(.gdl-caption)").all_inner_texts()
    assert [
        text for text in prose if re.search(r"\$\$|\$\\|\\frac|(?<!\w)\*\*[A-Za-z]", text)
    ] == []
    assert page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.src)") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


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


def test_the_menu_opens_on_a_phone(page, site):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/nbs/04_graph_fourier.html")
    link = page.locator(".bd-sidebar-primary a", has_text="Notation")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").first.click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Notation")


def test_solutions_start_folded(page, site):
    page.goto(f"{site}/nbs/04_graph_fourier.html")
    solution = page.locator(".tag_solution").first
    expect(solution.locator("pre")).to_be_hidden()
    solution.get_by_text("Solution").first.click()
    expect(solution.locator("pre")).to_be_visible()


def test_figures_stay_legible_on_a_phone(page, site):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/nbs/04_graph_fourier.html")
    scale = "image => image.getBoundingClientRect().width / image.naturalWidth"
    scales = [image.evaluate(scale) for image in page.locator(".cell_output > img").all()]
    assert scales
    assert min(scales) > 0.6  # 9-point text is then over 8 px high
    assert page.locator(".gdl-wide").count() > 0
