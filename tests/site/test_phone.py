"""The site on a screen 360 pixels wide."""

import re

import pytest
from playwright.sync_api import expect

from book._ext.chapters import read_chapters
from tests.site.pages import INTERACTIVE, PAGES, PHONE, visit

pytestmark = pytest.mark.site

# What reaches past the article's edge, and is in no box that scrolls and says so.
CLIPPED = """article => {
    const edge = article.getBoundingClientRect().right + 1;
    return [...article.querySelectorAll("mjx-math, img, iframe, table, pre > *")]
        .filter(e => e.checkVisibility() && e.getBoundingClientRect().right > edge)
        .filter(e => !e.closest(".gdl-scrolls"))
        .map(e => e.outerHTML.slice(0, 80) + e.parentElement.textContent.slice(0, 80));
}"""
# The inline formulas that are wider than a box around them that hides what overflows.
CUT_SHORT = """spans => spans.filter(
    s => getComputedStyle(s).overflowX != "visible" && s.scrollWidth > s.clientWidth).length"""
# Whether the page has one height in two frames running.
STILL = """async () => {
    const next = () => new Promise(requestAnimationFrame).then(() => document.body.offsetHeight);
    await next();
    return await next() == await next();
}"""


@pytest.fixture
def page(page):
    page.set_viewport_size(PHONE)
    return page


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_and_nothing_is_clipped(page, site, name):
    visit(page, site, name)
    maths = page.locator("article .math")
    assert maths.locator("mjx-container").count() == maths.count()
    assert page.locator("mjx-merror, mjx-mtext[style*=red]").all_inner_texts() == []
    prose = page.locator("article p:not(.gdl-caption)").all_inner_texts()
    assert [t for t in prose if re.search(r"\$\$|\$\\|\\frac|(?<!\w)\*\*[A-Za-z]", t)] == []
    assert page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.src)") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("article.bd-article").evaluate(CLIPPED) == []
    assert page.evaluate(STILL)
    assert page.locator("span.math").evaluate_all(CUT_SHORT) == 0
    if (
        name.removeprefix("nbs/") in read_chapters()
    ):  # a matrix or a long fraction cannot be stacked
        assert page.locator("div.math.gdl-scrolls").count() <= 2


def test_equations_stand_side_by_side_only_where_there_is_room(page, site):
    def stacked():
        taller = "row => row.offsetHeight > Math.max(...[...row.children].map(c => c.offsetHeight))"
        return sum(row.evaluate(taller) for row in page.locator(".gdl-equations").all())

    visit(page, site, "nbs/15_graph_bert")
    on_a_phone = stacked()
    page.set_viewport_size({"width": 1280, "height": 800})
    assert stacked() < on_a_phone


def test_what_scrolls_says_so(page, site):
    visit(page, site, "nbs/04_graph_fourier")
    note = "box => getComputedStyle(box, '::after').content"
    assert "Scroll sideways" in page.locator("pre.gdl-scrolls").first.evaluate(note)


def test_a_figure_fits_and_a_tap_enlarges_it(page, site):
    visit(page, site, "nbs/04_graph_fourier")
    figure, enlarged = page.locator(".cell_output > img").first, page.locator("dialog[open] img")
    assert figure.bounding_box()["width"] < PHONE["width"]
    figure.tap()
    expect(enlarged).to_have_js_property("clientWidth", figure.evaluate("i => i.naturalWidth"))
    page.get_by_role("button", name="Close").tap()
    expect(enlarged).to_have_count(0)


def test_the_menu_opens(page, site):
    visit(page, site, "nbs/04_graph_fourier")
    link = page.locator(".bd-sidebar-primary a", has_text="Notation")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").first.click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Notation")


def test_the_contents_close_on_the_chosen_section(page, site):
    visit(page, site, "nbs/04_graph_fourier")
    page.locator(".secondary-toggle:visible").first.tap()
    page.locator("dialog[open] a", has_text="Summary").tap()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.get_by_role("heading", name="Summary")).to_be_in_viewport()


@pytest.mark.parametrize("chapter", INTERACTIVE)
def test_a_swipe_over_an_interactive_figure_scrolls_the_page(page, site, chapter):
    visit(page, site, f"nbs/{chapter}")
    touch = page.context.new_cdp_session(page)
    for figure in page.locator("iframe.gdl-figure").all():
        assert figure.bounding_box()["height"] < PHONE["height"] - 60  # less the header
        figure.evaluate("frame => frame.scrollIntoView({block: 'center'})")
        box = figure.content_frame.locator("svg:visible, canvas").first.bounding_box()
        x, y = box["x"] + 0.3 * box["width"], box["y"] + 0.7 * box["height"]
        before = page.evaluate("scrollY")
        for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
            points = [{"x": x, "y": y - 20 * step}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        page.wait_for_function("before => scrollY > before + 50", arg=before, timeout=10_000)


@pytest.mark.parametrize("chapter", ["25_hyperbolic_networks", "26_hyperbolic_graphs"])
def test_a_tap_on_a_disc_still_moves_its_point(page, site, chapter):
    visit(page, site, f"nbs/{chapter}")
    frame = page.locator("iframe.gdl-figure").first.content_frame
    before = frame.locator("#angle").input_value()
    frame.locator("#disc").tap(position={"x": 110, "y": 70})
    expect(frame.locator("#angle")).not_to_have_value(before)
