"""The chapters in a real JupyterLab, started as `make lab` starts it, on a copy of the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from book._ext.chapters import ROOT, START, read_chapters, tags
from tools.student_copies import write_copies
from tools.tidy import tidied

pytestmark = pytest.mark.site

CHAPTER = read_chapters()["08_correct_and_smooth"]
OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},  # draw cells that are out of sight too
}
TRAINING = """\
import time, torch
from gdlbook.spectral import GCN
from gdlbook.training import fit, repeat

def run(seed):  # stops early, after about three seconds
    slow = lambda: time.sleep(0.1) or 0.0
    return fit(slow, lambda: 1.0, model=GCN(2, 2), epochs=500, patience=30).best_score"""
# Collect each state that the notebook's outputs pass through.
WATCH_OUTPUTS = """() => {
    window.seen = new Set();
    const outputs = document.getElementsByClassName("jp-OutputArea-output");
    const texts = () => [...outputs].map(output => output.innerText);
    new MutationObserver(() => seen.add(texts().join("\\n").trim())).observe(
        document.body, {subtree: true, childList: true, characterData: true});
}"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in "nbs", "book":
        shutil.copytree(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def lab(checkout, tmp_path_factory):
    """The address that `make lab` would open. Nothing is trusted, as in a fresh clone."""
    home = tmp_path_factory.mktemp("jupyter")
    for name, values in SETTINGS.items():
        path = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    env = os.environ | {f"JUPYTER_{k}_DIR": str(home) for k in ("CONFIG", "DATA", "RUNTIME")}
    del env["TQDM_DISABLE"]
    steps = subprocess.check_output(["make", "--dry-run", "lab"], cwd=ROOT, text=True)
    arguments = next(s for s in steps.splitlines() if "jupyter lab" in s).split()[2:]
    command = [sys.executable, "-m", "jupyterlab", *arguments, "--no-browser", "--allow-root"]
    with subprocess.Popen([*command, *OFFLINE], cwd=checkout, env=env) as server:
        try:
            yield opening_address(home, server)
        finally:
            server.terminate()


def opening_address(runtime, server):
    """Read it from the page through which Jupyter sends a browser to the file that it was given."""
    while server.poll() is None:
        with suppress(StopIteration, IndexError):
            page = next(runtime.glob("jpserver-file-to-run-*.html")).read_text()
            return page.split('href="')[1].split('"')[0]
        time.sleep(0.2)
    raise AssertionError("JupyterLab did not start")


@pytest.fixture
def tab(browser, lab):
    with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        page.set_default_timeout(60_000)
        yield page


def show(tab, lab, path):
    """Open a notebook by itself, and return it once its kernel is ready."""
    tab.goto(lab.replace(f"nbs/{START.name}", path) + "&reset")
    notebook = tab.locator(".jp-NotebookPanel:visible")
    expect(notebook.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute(
        "data-status", "idle"
    )
    return notebook


def menu(tab, name, item):
    tab.get_by_role("menuitem", name=name, exact=True).click()
    tab.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def current_file(tab):
    return tab.locator(".lm-DockPanel-tabBar .lm-mod-current .lm-TabBar-tabLabel")


def test_it_opens_on_the_start_page_and_each_chapter_leads_to_the_next(tab, lab):
    first, second, *_ = read_chapters().values()
    show(tab, lab, f"nbs/{START.name}").get_by_role("link", name=first.title).click()
    expect(current_file(tab)).to_have_text(first.path.name)
    footer = tab.locator(".jp-NotebookPanel:visible .jp-Cell").last
    footer.get_by_role("link", name=second.title).click()
    expect(current_file(tab)).to_have_text(second.path.name)


def test_solutions_checks_and_plotting_code_are_folded(tab, lab):
    cells = show(tab, lab, f"nbs/{CHAPTER.path.name}").locator(".jp-Cell")
    expect(cells).to_have_count(len(CHAPTER.cells))
    expect(cells.last).to_contain_text("Next:")
    folds = """cells => cells.map(cell => [".jp-InputPlaceholder", ".jp-OutputPlaceholder"].map(
        kind => cell.querySelector(kind) != null))"""
    for cell, (code, output) in zip(CHAPTER.cells, cells.evaluate_all(folds), strict=True):
        if cell["cell_type"] == "code":
            assert code == bool(tags(cell) & {"solution", "check", "hide-input"})
            assert output == bool(tags(cell) & {"solution", "check"}) or not cell["outputs"]


def test_links_open_a_section_and_a_page_of_the_book(tab, lab):
    notebook = show(tab, lab, f"nbs/{CHAPTER.path.name}")
    notebook.get_by_role("link", name="all the results").first.click()
    expect(current_file(tab)).to_have_text(f"{CHAPTER.topic}.md")
    tab.get_by_role("tab", name=CHAPTER.path.name).click()
    link = notebook.locator("a[href*='graph_fourier.ipynb'][href*='#']").first
    anchor = link.get_attribute("href").partition("#")[2]
    link.click()
    heading = read_chapters()["04_graph_fourier"].headings[anchor]
    expect(notebook.get_by_role("heading", name=heading).first).to_be_in_viewport()


def test_the_hint_shows_only_while_a_figure_is_missing_and_is_true(tab, lab, checkout):
    shutil.copy(CHAPTER.path, checkout / "nbs/untrusted.ipynb")
    notebook = show(tab, lab, "nbs/untrusted.ipynb")
    hint, figure = notebook.get_by_text("Trust Notebook"), notebook.locator("iframe")
    expect(hint).to_be_visible()
    expect(figure).to_have_count(0)
    menu(tab, "View", "Activate Command Palette")
    tab.keyboard.type("Trust Notebook")
    tab.locator(".lm-CommandPalette-item", has_text="Trust Notebook").first.click()
    tab.get_by_role("dialog").get_by_role("button", name="Trust").click()
    expect(figure.content_frame.locator("input[type=range]").first).to_be_visible()
    expect(hint).to_be_hidden()


def test_the_opening_box_is_legible_in_the_dark_theme(tab, lab, contrast):
    tab.emulate_media(color_scheme="dark")
    notebook = show(tab, lab, f"nbs/{CHAPTER.path.name}")
    expect(tab.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    for words in "Before you start", "You need":
        assert contrast(notebook.locator("blockquote").get_by_text(words)) > 7


def test_run_all_carries_on_past_a_claim_that_fails(tab, lab, checkout):
    check = new_code_cell('assert 1 > 2, "The text says 1 leads."', metadata={"tags": ["check"]})
    cells = [check, new_code_cell("print(6 * 7)")]
    nbformat.write(tidied(new_notebook(cells=cells), None), checkout / "claim.ipynb")
    outputs = show(tab, lab, "claim.ipynb").locator(".jp-OutputArea-output")
    menu(tab, "Run", "Run All Cells")
    expect(outputs).to_contain_text(["AssertionError: The text says 1 leads.", "42"])
    expect(outputs.first).to_be_visible()


def test_bars_are_named_one_at_a_time_and_leave_nothing(tab, lab, checkout):
    codes = [TRAINING, "score = run(0)", "scores = repeat(run, seeds=2)", "print('done')"]
    path = checkout / "bars.ipynb"
    nbformat.write(tidied(new_notebook(cells=list(map(new_code_cell, codes))), None), path)
    show(tab, lab, path.name)
    tab.evaluate(WATCH_OUTPUTS)
    menu(tab, "Run", "Run All Cells")
    tab.wait_for_function("seen.has('done')")
    seen = tab.evaluate("[...seen]")
    for line in r"GCN: .*\d+/500.*best 1\]", r"Seeds: .*1/2.*GCN: epoch \d+/500.*":
        assert any(re.fullmatch(line, state) for state in seen)
    assert [state for state in seen if "\n" in state] == []
    with tab.expect_response(lambda r: r.request.method == "PUT" and "contents/" in r.url):
        tab.keyboard.press("Control+s")
    saved = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
    assert [o.get("text") or o.data for o in saved] == [{}, {}, "done\n"]


def test_a_link_in_a_student_copy_opens_another_copy(tab, lab, checkout):
    following = read_chapters()["09_residual_propagation"]
    write_copies([START, CHAPTER.path, following.path], checkout / "term")
    notebook = show(tab, lab, f"term/{CHAPTER.path.name}")
    expect(notebook.get_by_text("# YOUR CODE HERE").first).to_be_visible()
    notebook.get_by_role("link", name=following.title).click()
    expect(current_file(tab)).to_have_text(following.path.name)
