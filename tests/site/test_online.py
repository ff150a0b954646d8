"""Launch buttons: none without a repository, and working ones from its URL alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup

from book._ext.chapters import ROOT
from book._ext.copies import LINK

pytestmark = pytest.mark.site


def build(folder, url):
    """Build a book of one chapter with the real settings and this URL."""
    config = yaml.safe_load((ROOT / "_config.yml").read_text())
    config["repository"]["url"] = url
    config["sphinx"]["local_extensions"] = {"book._ext.online": str(ROOT)}
    config["sphinx"]["extra_extensions"] = []
    (folder / "_config.yml").write_text(yaml.dump(config))
    (folder / "_toc.yml").write_text("format: jb-book\nroot: nbs/04_graph_fourier\n")
    (folder / "nbs").mkdir()
    shutil.copy(ROOT / "nbs/04_graph_fourier.ipynb", folder / "nbs")
    command = [Path(sys.executable).with_name("jupyter-book"), "build", folder, "--quiet"]
    return subprocess.run(command, capture_output=True, text=True)


def header_links(folder):
    page = (folder / "_build/html/nbs/04_graph_fourier.html").read_text(encoding="utf-8")
    links = BeautifulSoup(page, "html.parser").select(".article-header-buttons a[href^=http]")
    return {link["href"] for link in links}


def test_without_a_repository_there_are_no_outside_buttons(tmp_path):
    assert build(tmp_path, "").returncode == 0
    assert header_links(tmp_path) == set()
    assert not (tmp_path / "_build/colab").exists()


def test_the_url_turns_on_colab_and_binder(tmp_path):
    assert build(tmp_path, "https://github.com/ada/book.git").returncode == 0
    assert header_links(tmp_path) == {
        "https://github.com/ada/book",
        "https://colab.research.google.com/github/ada/book/blob/colab/nbs/04_graph_fourier.ipynb",
        "https://mybinder.org/v2/gh/ada/book/main?urlpath=lab/tree/nbs/04_graph_fourier.ipynb",
    }
    copy = nbformat.read(tmp_path / "_build/colab/nbs/04_graph_fourier.ipynb", as_version=4)
    nbformat.validate(copy)
    assert not LINK.search(nbformat.writes(copy))
    first = next(cell for cell in copy.cells if cell.cell_type == "code")
    assert '%pip install --quiet "git+https://github.com/ada/book@main"' in first.source


def test_a_url_that_colab_cannot_open_is_refused(tmp_path):
    run = build(tmp_path, "https://example.org/ada/book")
    assert run.returncode != 0
    assert "repository.url must be" in run.stderr
