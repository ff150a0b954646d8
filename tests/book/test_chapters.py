"""The conventions that every chapter keeps, as `book/contributing.md` states them."""

import ast
import re
import textwrap
from urllib.parse import unquote

import nbformat
import pytest

from book._ext.chapters import NOTEBOOKS, START, chapter_links, read_chapters, source, tags
from book._ext.copies import LINK
from tests.book.static import assertions, undefined_names
from tools.tidy import tidy_notebooks

CHAPTERS = read_chapters()
TIDY = tidy_notebooks()
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS.values(), ids=list(CHAPTERS))


def code_cells(chapter):
    return [cell for cell in chapter.cells if cell["cell_type"] == "code"]


def test_the_file_list_is_the_start_page_and_then_the_reading_order():
    assert sorted(NOTEBOOKS.glob("*.ipynb")) == [START, *(c.path for c in CHAPTERS.values())]


@each_chapter
def test_the_title_has_the_number_of_the_file(chapter):
    assert chapter.title.startswith(f"{int(chapter.name[:2])}. ")


@pytest.mark.parametrize("path", TIDY, ids=lambda path: path.stem)
def test_folds_and_onward_links_are_up_to_date(path):
    """If not, run `python -m tools.tidy`."""
    assert nbformat.read(path, as_version=4) == TIDY[path]


@each_chapter
def test_every_assertion_is_in_a_check_cell(chapter):
    asserting = [cell for cell in code_cells(chapter) if assertions(source(cell))]
    assert [source(cell) for cell in asserting if "check" not in tags(cell)] == []
    assert [source(c) for c in chapter.cells if "check" in tags(c) and c not in asserting] == []


@each_chapter
def test_every_assertion_names_its_claim(chapter):
    def is_named(node):
        if isinstance(node, ast.Assert):
            return node.msg is not None
        return any(keyword.arg in ("msg", "err_msg") for keyword in node.keywords)

    found = [node for cell in code_cells(chapter) for node in assertions(source(cell))]
    assert [ast.unparse(node) for node in found if not is_named(node)] == []


@each_chapter
def test_nothing_depends_on_a_check(chapter, tmp_path):
    notebook = nbformat.read(chapter.path, as_version=4)
    for cell in notebook.cells:
        if "check" in tags(cell):  # inside a function, its names are out of later cells' reach
            cell.source = "def _():\n" + textwrap.indent(cell.source, "    ")
    nbformat.write(notebook, tmp_path / chapter.path.name)
    assert undefined_names(tmp_path) == []


@each_chapter
def test_a_check_hides_no_result(chapter):
    checks = [
        cell for cell in code_cells(chapter) if tags(cell) & {"check", "solution"} == {"check"}
    ]
    assert [source(cell) for cell in checks if cell["outputs"]] == []


@each_chapter
def test_plotting_code_is_folded(chapter):
    plots = [cell for cell in code_cells(chapter) if "plt.show()" in source(cell)]
    assert plots
    decided = {"hide-input", "solution", "show-input"}
    assert [source(cell) for cell in plots if not tags(cell) & decided] == []


@each_chapter
def test_every_link_opens_in_jupyterlab(chapter):
    links = list(LINK.finditer(chapter.prose))
    assert [link[0] for link in links if not (NOTEBOOKS / link["file"]).exists()] == []
    assert [
        (name, anchor)
        for _, name, anchor in chapter_links(chapter.prose)
        if anchor and unquote(anchor) not in CHAPTERS[name].headings
    ] == []


@each_chapter
def test_a_term_links_to_its_section(chapter):
    """Only a prerequisite, or a link that names a chapter as such, may go to the top of one."""
    prose = re.sub(r"\*\*You need\*\*.*?\n\n", "", chapter.prose, flags=re.S)
    assert [
        text
        for text, name, anchor in chapter_links(prose)
        if not anchor and "chapter" not in text.lower() and text != CHAPTERS[name].title
    ] == []


@each_chapter
def test_boxes_take_the_colours_of_the_theme(chapter):
    assert '<blockquote class="admonition note">' in chapter.prose
    assert not re.search(r"<div|alert-|style=", chapter.prose)
