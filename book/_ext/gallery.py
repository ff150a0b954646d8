"""{gallery}: a card for each chapter, by part, with a picture cut from its notebook."""

import os
from pathlib import Path

import yaml
from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from book._ext.alt_text import describe
from book._ext.chapters import part_classes, read_chapters, tags
from book._ext.panels import best_panel, stored_figures


def thumbnail(cells):
    """Return a panel of the figure tagged `thumbnail`, or else of the first, and its alt text."""
    figures = stored_figures(cells)
    tagged = [i for i in figures if "thumbnail" in tags(cells[i])]
    index = min(tagged or figures)
    return best_panel(figures[index]), f"Detail. {describe(cells, index)}"


class Gallery(SphinxDirective):
    """Its content is a line `name: question` for each chapter."""

    has_content = True

    def run(self):
        self.env.note_reread()
        chapters, questions = read_chapters(), yaml.safe_load("\n".join(self.content))
        if odd := set(chapters) ^ set(questions):
            raise self.error(f"the gallery and _toc.yml differ in {', '.join(sorted(odd))}")
        parts = []
        for part, colour in part_classes(chapters).items():
            cards = [self.card(c, questions[c.name]) for c in chapters.values() if c.part == part]
            row = nodes.container("", *cards, classes=["gdl-cards"])
            parts.append(nodes.container("", nodes.rubric(text=part), row, classes=[colour]))
        return [nodes.container("", *parts, classes=["gdl-gallery"])]

    def card(self, chapter, question):
        picture, alt = thumbnail(chapter.cells)
        path = Path(self.env.doctreedir, "gallery", f"gallery-{chapter.name}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
        # Sphinx takes a leading slash to mean the book's root, which the build may lie outside.
        image = nodes.image(uri=f"/{os.path.relpath(path, self.env.srcdir)}", alt=alt)
        words = nodes.container("", *self.parse_text_to_nodes(f"{chapter.link}\n\n{question}"))
        return nodes.container("", image, words, classes=["gdl-card"])


def setup(app):
    app.add_directive("gallery", Gallery)
    app.add_css_file("welcome.css")
