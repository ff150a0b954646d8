"""The download button: a chapter that stands alone, and no source of pages that the build fills."""

from pathlib import Path

import nbformat

from book._ext.chapters import read_chapters
from book._ext.copies import portable


def offer_only_notebooks(app, pagename, template, context, doctree):
    if context.get("page_source_suffix") != ".ipynb":
        for group in context.get("header_buttons", []):
            if group.get("label") == "download-buttons":
                group["buttons"] = [b for b in group["buttons"] if b["text"] == ".pdf"]


def write_downloads(app, error):
    if error:
        return
    for chapter in read_chapters().values():
        notebook = nbformat.read(chapter.path, as_version=4)
        target = Path(app.outdir, "_sources", "nbs", chapter.path.name)
        nbformat.write(portable(notebook, site=app.config.html_baseurl), target)


def setup(app):
    app.connect("html-page-context", offer_only_notebooks, priority=600)
    app.connect("build-finished", write_downloads)
