import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tools.serve import serve

expect.set_options(timeout=60_000)  # typesetting a chapter on a busy machine


@pytest.fixture(scope="session")
def built():
    folder = Path(os.environ.get("GDLBOOK_SITE") or Path(__file__).parents[2] / "_build" / "html")
    assert (folder / "index.html").exists(), "build the site first, with `make book`"
    return folder


@pytest.fixture(scope="session")
def site(built):
    with serve(built) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or give its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """A tab that fails its test on any outside request, missing file or script error."""
    tab, problems = browser.new_page(has_touch=True), []

    def stay_local(route):
        if route.request.url.startswith(f"{site}/"):
            route.continue_()
        else:
            problems.append(f"outside request: {route.request.url}")
            route.abort()

    tab.route("**/*", stay_local)
    tab.on("response", lambda r: r.status < 400 or problems.append(f"{r.status}: {r.url}"))
    # Jupyter Book declares this constant twice on every page, harmlessly.
    tab.on("pageerror", lambda e: "THEBE_JS_URL" in str(e) or problems.append(str(e)))
    yield tab
    tab.close()
    assert problems == []


@pytest.fixture
def contrast():
    """The WCAG ratio between an element's text and the nearest ground behind it."""
    return lambda element: element.evaluate("""element => {
        const channels = colour => colour.match(/[\\d.]+/g).map(Number);
        const linear = v => v <= 10 ? v / 3295 : ((v / 255 + 0.055) / 1.055) ** 2.4;
        const light = colour => [0.2126, 0.7152, 0.0722].reduce(
            (sum, weight, i) => sum + weight * linear(channels(colour)[i]), 0.05);
        let ground = element;
        while (ground && channels(getComputedStyle(ground).backgroundColor)[3] === 0)
            ground = ground.parentElement;
        const ratio = light(getComputedStyle(element).color)
            / light(ground ? getComputedStyle(ground).backgroundColor : "255 255 255");
        return Math.max(ratio, 1 / ratio);
    }""")
