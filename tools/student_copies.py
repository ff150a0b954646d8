"""Write a copy of each chapter for students, with something to fill in for each solution."""

import argparse
import hashlib
import json
import re
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

sys.path.insert(0, str(Path(__file__).parents[1]))  # when run as a script

from book._ext.chapters import ROOT, START, read_chapters, tags
from book._ext.copies import page_url, portable, site_url

EXERCISE = re.compile(r"^\*\*(\d+)\. .+?\*\*", re.M)
# nbgrader's markers, and what it puts in their place.
ANSWER = re.compile(r"^( *)### BEGIN SOLUTION\n.*?^ *### END SOLUTION$", re.M | re.S)
STUB = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()"
STAMP = "student_copy"


def is_solution(cell):
    return "solution" in tags(cell)


def is_stub(cell):
    return is_solution(cell) and bool(ANSWER.search(cell.source))


def exercises(cells):
    """Split the cells into runs, each with its exercise's number, or None outside the exercises."""
    runs, started = [(None, [])], False
    for cell in cells:
        if cell.cell_type == "markdown" and not is_solution(cell):
            started |= "## Exercises" in cell.source
            numbers = EXERCISE.findall(cell.source) if started else []
            if numbers or cell.source.startswith("## "):
                runs.append((int(numbers[-1]) if numbers else None, []))
        runs[-1][1].append(cell)
    return runs


def unsolved(cells, pointer):
    """One exercise: its stub and check if it has them, else an empty cell; then the pointer."""
    first, kept = next(filter(is_solution, cells), cells[-1]), []
    for cell in cells:
        if is_stub(cell):
            stub = ANSWER.sub(STUB, cell.source.partition("\n")[2])  # without "# Solution"
            kept.append(new_code_cell(stub, id=cell.id, metadata={"tags": ["answer"]}))
        elif "check" in tags(cell) and not is_solution(cell):
            check = f'{cell.source}\nprint("Your answer passes the check.")'
            kept.append(new_code_cell(check, id=cell.id, metadata={"tags": ["check"]}))
        elif not is_solution(cell):
            kept.append(cell)
    if not any(map(is_stub, cells)):
        kept.append(new_code_cell(id=first.id, metadata={"tags": ["answer"]}))
    return [*kept, new_markdown_cell(pointer, id=f"{first.id}-solved")]


def student_copy(path, beside=(), site=None):
    """Return a notebook without its solutions. `beside` names those that are handed out with it."""
    notebook = portable(nbformat.read(path, as_version=4), beside=beside, site=site)
    where = "this chapter on the book's website"
    where = f"[{where}]({page_url(site, path.name, 'Exercises')})" if site else where
    pointer = "*The solution is folded under exercise {} of {}.*"
    notebook.cells = [
        cell
        for number, cells in exercises(notebook.cells)
        for cell in (unsolved(cells, pointer.format(number, where)) if number else cells)
        if not is_solution(cell)
    ]
    notebook.metadata[STAMP] = digest(notebook)
    nbformat.validate(notebook)
    return notebook


def digest(notebook):
    metadata = {key: value for key, value in notebook.metadata.items() if key != STAMP}
    content = json.dumps([notebook.cells, metadata], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


def is_untouched_copy(path):
    """Only a file that we wrote, and that nobody has changed since, matches its own stamp."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except ValueError, AttributeError, nbformat.ValidationError:
        return False
    return notebook.metadata.get(STAMP) == digest(notebook)


def write_copies(paths, folder, site=None):
    """Write the copies, and return the files that were left alone to keep someone's work."""
    if any(folder.resolve() == path.parent.resolve() for path in paths):
        raise ValueError(f"{folder} holds the chapters themselves; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    kept, names = [], [path.name for path in paths]
    for path in paths:
        target = folder / path.name
        if target.exists() and not is_untouched_copy(target):
            kept.append(target)
        else:
            nbformat.write(student_copy(path, names, site), target)
    return kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "_build" / "students")
    folder = parser.parse_args().folder
    paths = [START, *(chapter.path for chapter in read_chapters().values())]
    try:
        kept = write_copies(paths, folder, site_url())
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for path in kept:
        print(f"Kept {path}, which has been edited. Move it away to get a fresh copy.")
    print(f"Wrote {len(paths) - len(kept)} of {len(paths)} notebooks to {folder}.")
