"""Write a copy of each chapter with an empty answer cell in place of each solution."""

import argparse
import copy
import hashlib
import json
import re
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[1]
NOTEBOOKS = ROOT / "nbs"
EXERCISE = re.compile(r"^\*\*(\d+)\. .+?\*\*", re.M)
STAMP = "student_copy"


def is_solution(cell):
    return "solution" in cell.metadata.get("tags", [])


def student_copy(chapter):
    """Return the chapter without its solutions. One answer cell replaces those of an exercise."""
    notebook, cells, unanswered = copy.deepcopy(chapter), [], False
    for cell in notebook.cells:
        if not is_solution(cell):
            cells.append(cell)
            unanswered |= cell.cell_type == "markdown" and bool(EXERCISE.search(cell.source))
        elif unanswered:
            cells.append(nbformat.v4.new_code_cell(id=cell.id, metadata={"tags": ["answer"]}))
            unanswered = False
    notebook.cells = cells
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


def write_copies(chapters, folder):
    """Write the copies, and return the files that were left alone to keep someone's work."""
    if any(folder.resolve() == chapter.parent.resolve() for chapter in chapters):
        raise ValueError(f"{folder} holds the chapters themselves; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    kept = []
    for chapter in chapters:
        target = folder / chapter.name
        if target.exists() and not is_untouched_copy(target):
            kept.append(target)
        else:
            nbformat.write(student_copy(nbformat.read(chapter, as_version=4)), target)
    return kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "_build" / "students")
    folder, chapters = parser.parse_args().folder, sorted(NOTEBOOKS.glob("*.ipynb"))
    try:
        kept = write_copies(chapters, folder)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    for path in kept:
        print(f"Kept {path}, which has been edited. Move it away to get a fresh copy.")
    print(f"Wrote {len(chapters) - len(kept)} of {len(chapters)} notebooks to {folder}.")
