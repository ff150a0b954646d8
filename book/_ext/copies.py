"""Copies of a chapter that leave the checkout: downloads, Colab's and the students'."""

import copy
import posixpath
import re
from urllib.parse import unquote

import yaml
from docutils.nodes import make_id

from book._ext.chapters import ROOT

LINK = re.compile(
    r"\[(?P<text>[^\[\]]*)\]\((?P<file>[\w./]+\.(?:ipynb|md))(?:#(?P<anchor>[^)]*))?\)"
)


def site_url(config=ROOT / "_config.yml"):
    """Where the site is published, or None while it is not."""
    settings = yaml.safe_load(config.read_text(encoding="utf-8"))
    return settings["html"]["baseurl"] or None


def portable(notebook, *, beside=(), site=None):
    """Return a copy whose links all open.

    Those to the files named in `beside` stay. Others go to the published `site` if there is one,
    and otherwise become plain text.
    """

    def relink(link):
        if link["file"] in beside:
            return link[0]
        if not site:
            return link["text"]
        page = posixpath.normpath(f"nbs/{link['file']}").rpartition(".")[0]
        page = "index" if page == "nbs/00_start" else page
        anchor = make_id(unquote(link["anchor"] or ""))
        return f"[{link['text']}]({site.rstrip('/')}/{page}.html{'#' * bool(anchor)}{anchor})"

    notebook = copy.deepcopy(notebook)
    if not beside and not site:  # a footer of links, with none left
        notebook.cells = [cell for cell in notebook.cells if cell.id != "next"]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK.sub(relink, cell.source)
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "text/markdown" in data:
                data["text/markdown"] = LINK.sub(relink, data["text/markdown"])
    return notebook
