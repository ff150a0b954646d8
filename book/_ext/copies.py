"""Copies of a chapter that leave the checkout: downloads, Colab's and the students'."""

import copy
import posixpath
import re
from urllib.parse import unquote

import yaml
from docutils.nodes import make_id

from book._ext.chapters import ROOT, START

LINK = re.compile(
    r"\[(?P<text>[^\[\]]*)\]\((?P<file>[\w./]+\.(?:ipynb|md))(?:#(?P<anchor>[^)]*))?\)"
)


def site_url():
    """Where the site is published, or None while it is not."""
    settings = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
    return settings["html"]["baseurl"] or None


def page_url(site, file, heading):
    """The address on the site of a file, as a chapter would link to it, and of a heading there."""
    page = posixpath.normpath(f"nbs/{file}").rpartition(".")[0]
    page = "index" if file == START.name else page
    anchor = make_id(unquote(heading))
    return f"{site.rstrip('/')}/{page}.html{'#' * bool(anchor)}{anchor}"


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
        return f"[{link['text']}]({page_url(site, link['file'], link['anchor'] or '')})"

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
