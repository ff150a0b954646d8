"""The download button, and `make read`."""

import os
import signal
import subprocess
import sys
from urllib.request import urlopen

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book._ext.chapters import ROOT
from book._ext.copies import LINK
from tests.site.pages import PAGES

pytestmark = pytest.mark.site

CHAPTER = "08_correct_and_smooth"


def press_download(page):
    page.get_by_label("Download this page").hover()
    page.get_by_role("link", name=".ipynb").click()


def test_the_button_saves_a_chapter_with_no_dead_link(page, site):
    page.goto(f"{site}/nbs/{CHAPTER}.html")
    with page.expect_download() as saved:
        press_download(page)
    assert saved.value.suggested_filename == f"{CHAPTER}.ipynb"
    copy, original = (
        nbformat.read(p, 4) for p in (saved.value.path(), ROOT / f"nbs/{CHAPTER}.ipynb")
    )
    assert LINK.search(nbformat.writes(original))
    assert not LINK.search(nbformat.writes(copy))
    assert [c.source for c in copy.cells if c.cell_type == "code"] == [
        c.source for c in original.cells if c.cell_type == "code"
    ]


def test_opened_as_a_file_it_says_where_the_chapter_is(browser, built):
    with browser.new_page() as page:
        page.goto((built / f"nbs/{CHAPTER}.html").as_uri())
        press_download(page)
        path = built / f"_sources/nbs/{CHAPTER}.ipynb"
        expect(page.locator("dialog[open]")).to_contain_text(path.as_posix())
        assert path.exists()


def test_only_chapters_offer_their_source(built):
    def offers(name):
        html = (built / f"{name}.html").read_text(encoding="utf-8")
        return bool(BeautifulSoup(html, "html.parser").select(".btn-download-source-button"))

    assert list(filter(offers, PAGES)) == [name for name in PAGES if name.startswith("nbs/")]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_make_read_serves_the_site_and_opens_it(built):
    steps = subprocess.check_output(["make", "--dry-run", "read"], cwd=ROOT, text=True)
    assert "jupyter-book build" in steps
    assert "python -m tools.serve" in steps
    with subprocess.Popen(
        [sys.executable, "-m", "tools.serve"],
        cwd=ROOT,
        env=os.environ | {"BROWSER": "echo"},  # a browser that only prints its address
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as server:
        try:
            told, opened = server.stdout.readline(), server.stdout.readline().strip()
            assert opened in told
            assert opened.startswith("http://127.0.0.1:")
            with urlopen(f"{opened}/book/welcome.html") as response:
                assert b"Deep Learning Beyond the Grid" in response.read()
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
