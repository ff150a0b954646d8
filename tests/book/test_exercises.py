"""The chapters' exercises, and the copies that students get."""

import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from book._ext.chapters import START, read_chapters, tags
from tests.book.static import assertions, undefined_names
from tools import student_copies
from tools.student_copies import exercises, is_solution, is_stub, student_copy, write_copies
from tools.tidy import tidied

PATHS = [chapter.path for chapter in read_chapters().values()]
SOLUTION, CHECK = {"tags": ["solution"]}, {"tags": ["check"]}
DOUBLE = """\
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION"""
each_chapter = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def numbered(notebook):
    return [(number, cells) for number, cells in exercises(notebook.cells) if number]


def lesson(notebook):
    """The code outside the exercises."""
    cells = [cell for number, run in exercises(notebook.cells) if not number for cell in run]
    return [cell.source for cell in cells if cell.cell_type == "code"]


@pytest.fixture
def chapter(tmp_path):
    answer = [new_output("stream", text="forty-two")]
    cells = [
        new_markdown_cell("## Exercises\n\n**1. A sum.** Add them."),
        new_code_cell("given = 40"),
        new_markdown_cell("<details>It is 42.</details>", metadata=SOLUTION),
        new_code_cell("total = given + 2", metadata=SOLUTION, outputs=answer),
        new_markdown_cell("**2. Twice.** Explain, and write `double`."),
        new_code_cell(DOUBLE, metadata=SOLUTION),
        new_code_cell('assert double(3) == 6, "Twice 3 is 6."', metadata=CHECK),
        new_markdown_cell("## References"),
    ]
    (tmp_path / "nbs").mkdir()
    nbformat.write(tidied(new_notebook(cells=cells), None), path := tmp_path / "nbs" / "sums.ipynb")
    return path


@each_chapter
def test_three_or_more_exercises_each_have_a_solution_and_a_check(path):
    found = numbered(nbformat.read(path, 4))
    assert len(found) >= 3
    assert [number for number, _ in found] == list(range(1, len(found) + 1))
    for number, cells in found:
        assert any(map(is_solution, cells)), number
        assert any("check" in tags(cell) for cell in cells), number
        for cell in cells:
            assert not {"nbval-skip", "skip-execution"} & tags(cell)
            if cell.cell_type == "markdown":  # which also catches a forgotten tag
                assert cell.source.startswith("<details") == is_solution(cell)


@each_chapter
def test_an_exercise_or_more_has_a_stub_and_each_stub_has_a_check_for_students(path):
    stubs = 0
    for number, cells in numbered(nbformat.read(path, 4)):
        kept = [cell for cell in cells if "check" in tags(cell) and not is_solution(cell)]
        assert bool(kept) == any(map(is_stub, cells)), number
        assert not any(assertions(cell.source) for cell in cells if is_stub(cell)), number
        stubs += bool(kept)
    assert stubs >= 1


@each_chapter
def test_a_copy_has_no_solution_and_a_place_and_a_pointer_for_each(path, tmp_path):
    write_copies([path], tmp_path)
    original, copy = nbformat.read(path, 4), nbformat.read(tmp_path / path.name, 4)
    assert len(numbered(copy)) == len(numbered(original))
    for number, cells in numbered(copy):
        answers = [cell for cell in cells if "answer" in tags(cell)]
        assert answers
        assert [cell.outputs for cell in answers] == [[]] * len(answers)
        assert f"under exercise {number} " in cells[-1].source
    text = "\n".join(cell.source for cell in copy.cells)
    assert [c.source for c in original.cells if is_solution(c) and c.source in text] == []
    assert "SOLUTION" not in text
    assert lesson(copy) == lesson(original)
    assert undefined_names(tmp_path) == []


def test_a_name_from_a_solution_would_be_noticed(chapter, tmp_path):
    notebook = nbformat.read(chapter, 4)
    notebook.cells.append(new_code_cell("print(total)"))
    nbformat.write(notebook, chapter)
    write_copies([chapter], tmp_path)
    assert undefined_names(tmp_path) == ["Undefined name `total`"]


def test_an_empty_cell_follows_what_the_exercise_gives(chapter):
    copy = student_copy(chapter, site="https://example.org/book")
    given, answer, pointer = (cell.source for cell in numbered(copy)[0][1][1:])
    assert (given, answer) == ("given = 40", "")
    assert "(https://example.org/book/nbs/sums.html#exercises)" in pointer
    assert "forty-two" not in nbformat.writes(copy)


def test_a_stub_is_told_whether_it_is_right(chapter, capsys):
    stub, check = (cell.source for cell in numbered(student_copy(chapter))[1][1][1:3])
    assert stub == "def double(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()"
    with pytest.raises(AssertionError, match="Twice 3 is 6"):
        exec(f"{stub.replace('raise NotImplementedError()', 'return x')}\n{check}", {})
    exec(f"{stub.replace('raise NotImplementedError()', 'return x + x')}\n{check}", {})
    assert capsys.readouterr().out == "Your answer passes the check.\n"


def test_nbgrader_grades_answers_in_words_and_the_checks_of_stubs(chapter):
    marks = [
        c.metadata.nbgrader for c in nbformat.read(chapter, 4).cells if "nbgrader" in c.metadata
    ]
    kinds = [(mark.solution, mark.grade, mark.get("points")) for mark in marks]
    assert kinds == [(True, True, 1), (True, False, None), (True, False, None), (False, True, 1)]


def test_an_untouched_copy_is_brought_up_to_date(chapter, tmp_path):
    write_copies([chapter], tmp_path)
    chapter.write_text(chapter.read_text().replace("Explain", "Prove it"))
    assert write_copies([chapter], tmp_path) == []
    assert "Prove it" in (tmp_path / chapter.name).read_text()


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"source": []', '"source": ["mine = 1"]', 1),
        lambda text: text.replace('"execution_count": null', '"execution_count": 1', 1),
        lambda text: text[:100],
        lambda text: "[]",
        lambda text: "",
    ],
    ids=["answered", "run", "cut short", "not a notebook", "empty"],
)
def test_an_edited_copy_is_kept(chapter, tmp_path, edit):
    write_copies([chapter], tmp_path)
    copy = tmp_path / chapter.name
    copy.write_text(edited := edit(copy.read_text()))
    assert write_copies([chapter], tmp_path) == [copy]
    assert copy.read_text() == edited


def test_a_chapter_is_never_overwritten(chapter, tmp_path):
    before = chapter.read_bytes()
    with pytest.raises(ValueError, match="holds the chapters themselves"):
        write_copies([chapter], tmp_path / "nbs" / ".." / "nbs")
    (tmp_path / chapter.name).hardlink_to(chapter)
    assert write_copies([chapter], tmp_path) == [tmp_path / chapter.name]
    assert chapter.read_bytes() == before


def test_the_command_writes_every_chapter(tmp_path):
    command = [sys.executable, student_copies.__file__, tmp_path / "term"]
    names = [path.name for path in (START, *PATHS)]
    assert f"Wrote {len(names)} of {len(names)}" in subprocess.check_output(command, text=True)
    assert sorted(path.name for path in (tmp_path / "term").iterdir()) == names
