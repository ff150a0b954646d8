"""A reader swaps the citation graph and changes the number of seeds. The chapter still runs."""

import re

import nbformat
import pytest

from book._ext.chapters import read_chapters, tags
from tools.refresh import client

CHAPTERS = read_chapters()
OTHER = {"cora": "citeseer", "citeseer": "cora"}
DATA = re.compile(r'(?<=")(cora|citeseer)(?="(?!, directed=))')  # only Cora has directions
SEEDS = re.compile(r"(\bseeds ?= ?(?:range\()?|\bseed in range\()(\d+)")
# One chapter for each direction of the swap. `pytest -m slow` runs the others.
ALWAYS = {"message_passing", "correct_and_smooth"}


def changed(code):
    code = DATA.sub(lambda name: OTHER[name[0]], code)
    return SEEDS.sub(lambda found: found[1] + ("3" if found[2] == "2" else "2"), code)


@pytest.mark.parametrize(
    "chapter",
    [
        pytest.param(chapter, id=name, marks=() if chapter.topic in ALWAYS else pytest.mark.slow)
        for name, chapter in CHAPTERS.items()
        if any(changed(text) != text for cell in chapter.cells for text in cell["source"])
    ],
)
def test_only_a_check_fails_and_it_says_which_claim(chapter):
    notebook = nbformat.read(chapter.path, as_version=4)
    for cell in notebook.cells:
        cell.source = changed(cell.source)
    client(notebook, stop_at_checks=False).execute()
    errors = [
        (cell, output)
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output.output_type == "error"
    ]
    print(*(error.evalue for _, error in errors), sep="\n")
    assert [
        (cell.source, error.ename, error.evalue)
        for cell, error in errors
        if "check" not in tags(cell) or error.ename != "AssertionError" or not error.evalue
    ] == []
