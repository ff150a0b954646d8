"""What the build adds to the site: the gallery, the map and the figures' alt text."""

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book._ext.chapters import read_chapters

pytestmark = pytest.mark.site

CHAPTERS = read_chapters()


@pytest.mark.parametrize("name", CHAPTERS)
def test_every_figure_has_alt_text(built, name):
    html = (built / f"nbs/{name}.html").read_text(encoding="utf-8")
    images = BeautifulSoup(html, "html.parser").select(".cell_output img[src*=_images]")
    alts = [image["alt"] for image in images]
    assert alts
    assert [alt for alt in alts if not alt.startswith("Figure in") or "\\" in alt] == []


def test_a_picture_in_the_gallery_leads_to_its_chapter(page, site):
    page.goto(f"{site}/book/welcome.html")
    expect(page.locator(".gdl-card img")).to_have_count(len(CHAPTERS))
    page.locator(".gdl-card").last.click(position={"x": 30, "y": 30})
    expect(page).to_have_url(f"{site}/nbs/{list(CHAPTERS)[-1]}.html")


@pytest.mark.parametrize("width", [360, 700, 1400])
def test_the_map_is_legible_and_its_boxes_are_links(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site}/book/welcome.html")
    boxes = page.locator(".gdl-map svg:visible a")
    expect(boxes).to_have_count(len(CHAPTERS))
    measure = """links => links.map(a => {
        const text = a.querySelector("text");
        return [a.querySelector("path").getBBox().width - text.getBBox().width,
                parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a];
    })"""
    spare, pixels = zip(*boxes.evaluate_all(measure), strict=True)
    assert min(spare) >= 0
    assert min(pixels) > 9.9
    boxes.first.click()
    expect(page).to_have_url(f"{site}/nbs/{next(iter(CHAPTERS))}.html")
