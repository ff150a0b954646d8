"""Let one link to a section work both in JupyterLab and on the site.

JupyterLab's anchor is the heading with hyphens for spaces, as in `#How-soon,-and-how-far`.
Links are written that way, and the site's lower-case anchor is derived from it.
"""

from urllib.parse import unquote

from myst_parser.mdit_to_docutils.base import default_slugify
from sphinx.addnodes import pending_xref


def slugify_anchors(app, doctree):
    for link in doctree.findall(pending_xref):
        if link.get("reftargetid"):
            link["reftargetid"] = default_slugify(unquote(link["reftargetid"]))


def setup(app):
    app.connect("doctree-read", slugify_anchors)
