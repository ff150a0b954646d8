"""Every interactive figure, with no kernel, under each way of using it."""

import re

import pytest

from tests.site.pages import INTERACTIVE, PHONE, visit

pytestmark = pytest.mark.site

DRAWING = """body => [...body.querySelectorAll("svg, canvas")]
    .map(e => e.toDataURL ? e.toDataURL() : e.outerHTML).join()"""


def by_keyboard(slider, end):
    slider.press("End" if end else "Home")


def by_mouse(slider, end):
    slider.click(position=spot(slider, end))


def by_touch(slider, end):
    slider.tap(position=spot(slider, end))


def spot(slider, end):
    box = slider.bounding_box()
    return {"x": box["width"] - 3 if end else 3, "y": box["height"] / 2}


def test_there_are_at_least_eight():
    assert len(INTERACTIVE) >= 8


@pytest.mark.parametrize("chapter", INTERACTIVE)
def test_a_figure_answers_keyboard_mouse_and_touch(page, site, chapter):
    page.set_viewport_size(PHONE)
    visit(page, site, f"nbs/{chapter}")
    figures = page.locator("iframe.gdl-figure").all()
    assert figures
    for figure in figures:
        figure.scroll_into_view_if_needed()
        body = figure.content_frame.locator("body")
        slider = body.locator("input[type=range]").first
        for move in by_keyboard, by_mouse, by_touch:
            seen = set()
            for end in False, True:
                move(slider, end)
                seen.add(body.evaluate(DRAWING))
            assert len(seen) == 2, move.__name__
            assert not any(re.search(r'[",(ML]NaN', markup) for markup in seen)
        assert body.evaluate("body => body.scrollWidth <= innerWidth")
        controls = body.locator("input, select")
        assert controls.evaluate_all("all => all.every(c => c.labels.length || c.ariaLabel)")
