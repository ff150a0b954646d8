"""Write all that follows from a chapter's tags and its place in `_toc.yml`.

That is how JupyterLab folds each cell, nbgrader's metadata, the link to the next chapter, and the
start page. `make refresh` does this too; `python -m tools.tidy` does it without running anything.
"""

import copy
from itertools import groupby

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook

from book._ext.chapters import START, read_chapters, tags

KERNEL = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# JupyterLab shows the first line of a folded cell, which must not give an answer away.
FIRST_LINES = {"solution": "# Solution", "check": "# Check"}
WELCOME = """\
# Deep Learning Beyond the Grid

Each chapter is a notebook that runs by itself. Open one, and choose **Run ▸ Run All Cells**. Then
change a data set or a setting, and run it again.

- **A line that ends in three dots is a folded cell**: imports, plotting code, a check or a
  solution. Click it to open it.
- **A check tests what the text claims.** If your change makes a claim false, the check says which,
  and the rest of the chapter still runs.
- **To try your own files**, go straight to {own}.

The numbers give the reading order. The gaps in them are kept for chapters to come."""


def link(chapter, anchor=""):
    return f"[{chapter.title}]({chapter.path.name}{anchor})"


def tidy_cell(cell):
    """Replace a code cell's metadata by what its tags imply."""
    own = tags(cell) - {"hide-cell", "raises-exception"}
    implied, metadata = set(), {}
    if kind := next((kind for kind in FIRST_LINES if kind in own), None):
        implied.add("hide-cell")
        metadata["jupyter"] = {"source_hidden": True, "outputs_hidden": True}
        metadata["collapsed"] = True  # JupyterLab reads this in preference to outputs_hidden
        if not cell.source.startswith(FIRST_LINES[kind]):
            cell.source = f"{FIRST_LINES[kind]}\n{cell.source}"
    elif "hide-input" in own:
        metadata["jupyter"] = {"source_hidden": True}
    if "check" in own:
        implied.add("raises-exception")  # so that Run All carries on past a claim that fails
    cell.metadata = metadata | ({"tags": sorted(own | implied)} if own else {})


def mark_for_nbgrader(cells):
    """Mark the solutions. A stub's check earns a point, and so does an answer in words."""
    for before, cell in zip(cells, cells[1:], strict=False):
        solution = "solution" in tags(cell)
        test = not solution and "check" in tags(cell) and "solution" in tags(before)
        if solution or test:
            graded = test or cell.cell_type == "markdown"
            marks = {"solution": solution, "grade": graded, "locked": test, "task": False}
            marks |= {"points": 1} if graded else {}
            cell.metadata["nbgrader"] = marks | {"grade_id": cell.id, "schema_version": 3}


def tidied(notebook, following):
    """Return a tidy copy of a chapter. `following` is the next one, or None after the last."""
    cells = [copy.deepcopy(cell) for cell in notebook.cells if cell.id != "next"]
    for cell in cells:
        if cell.cell_type == "code":
            tidy_cell(cell)
    mark_for_nbgrader(cells)
    onward = f"**Next:** {link(following)} · " if following else ""
    # The site has its own links between pages.
    footer = f"---\n\n{onward}[All the chapters]({START.name})"
    cells.append(new_markdown_cell(footer, id="next", metadata={"tags": ["remove-cell"]}))
    return new_notebook(cells=cells, metadata=KERNEL)


def start_page(chapters):
    own = next(chapter for chapter in chapters if chapter.topic == "your_own_graph")
    parts = [
        f"## {part}\n\n" + "\n".join(f"- {link(chapter)}" for chapter in group)
        for part, group in groupby(chapters, lambda chapter: chapter.part)
    ]
    text = "\n\n".join([WELCOME.format(own=link(own, "#In-one-cell")), *parts])
    return new_notebook(cells=[new_markdown_cell(text, id="start")], metadata=KERNEL)


def tidy_notebooks(*paths):
    """Return the start page and these chapters, or all, as they should be stored, by path."""
    chapters = list(read_chapters().values())
    return {START: start_page(chapters)} | {
        chapter.path: tidied(nbformat.read(chapter.path, as_version=4), following)
        for chapter, following in zip(chapters, [*chapters[1:], None], strict=True)
        if chapter.path in paths or not paths
    }


def tidy(*paths):
    """Rewrite the start page and these chapters, or all."""
    for path, notebook in tidy_notebooks(*paths).items():
        nbformat.write(notebook, path)


if __name__ == "__main__":
    tidy()
