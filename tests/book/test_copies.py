"""Links in the copies that leave the checkout."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from book._ext.chapters import START, read_chapters
from book._ext.copies import LINK, portable
from tools.student_copies import write_copies

SITE = "https://example.org/book/"


@pytest.mark.parametrize(
    ("link", "options", "expected"),
    [
        ("[a](a.ipynb#End)", {}, "a"),
        ("[a](a.ipynb#End)", {"beside": ["a.ipynb"], "site": SITE}, "[a](a.ipynb#End)"),
        ("[a](a.ipynb#Möbius:-how-far?)", {"site": SITE}, f"[a]({SITE}nbs/a.html#mobius-how-far)"),
        ("[a](../book/files.md)", {"beside": ["a.ipynb"]}, "a"),
        ("[a](../book/files.md)", {"site": SITE}, f"[a]({SITE}book/files.html)"),
        (f"[a]({START.name})", {"site": SITE}, f"[a]({SITE}index.html)"),
        ("[a](https://example.org/b.md)", {}, "[a](https://example.org/b.md)"),
    ],
)
def test_a_link_opens_or_is_plain_text(link, options, expected):
    shown = new_code_cell(link, outputs=[new_output("display_data", {"text/markdown": link})])
    prose, code = portable(new_notebook(cells=[new_markdown_cell(link), shown]), **options).cells
    assert prose.source == code.outputs[0].data["text/markdown"] == expected
    assert code.source == link


def test_students_copies_link_only_to_each_other(tmp_path):
    write_copies([START, *(chapter.path for chapter in read_chapters().values())], tmp_path)
    texts = [nbformat.writes(nbformat.read(path, 4)) for path in tmp_path.iterdir()]
    linked = {link["file"] for text in texts for link in LINK.finditer(text)}
    assert linked == {path.name for path in tmp_path.iterdir()}
