"""The index for `_static/search.js`: one entry for each section, glossary term and API name.

Sphinx's own search finds whole pages, and quotes their first match, which is an import cell.
"""

import json
from collections import defaultdict
from pathlib import Path

from docutils import nodes
from sphinx import addnodes

from book._ext.alt_text import spoken

# Code, and whatever gets an entry of its own.
SKIPPED = nodes.section, nodes.literal_block, nodes.doctest_block, addnodes.desc, addnodes.glossary


def words(node):
    if isinstance(node, nodes.math):
        return spoken(node.astext())
    if isinstance(node, nodes.Text):
        return node.astext()
    return "" if isinstance(node, nodes.raw) else "".join(map(words, node.children))


def paragraphs(node):
    for child in node.children:
        if isinstance(child, nodes.paragraph):
            yield " ".join(words(child).split())
        elif not isinstance(child, SKIPPED):
            yield from paragraphs(child)


def entry(kind, url, page, heading, body):
    text = "\n".join(paragraphs(body))
    return {"kind": kind, "url": url, "page": page, "heading": heading, "text": text}


def entries(name, doctree):
    page, url = words(doctree.next_node(nodes.title)), f"{name}.html"
    for section in doctree.findall(nodes.section):
        heading = words(section[0])
        aside = heading in ("Summary", "Exercises", "References") or name.endswith("bibliography")
        kind = "aside" if aside else "chapter" if name.startswith("nbs/") else "page"
        anchor = f"#{section['ids'][0]}" if heading != page else ""
        yield entry(kind, url + anchor, page, heading, section)
    for glossary in doctree.findall(addnodes.glossary):
        for item in glossary.findall(nodes.definition_list_item):
            term = item[0]
            yield entry("term", f"{url}#{term['ids'][0]}", page, term.astext(), item[-1])
    for signature, *_, content in doctree.findall(addnodes.desc):
        if signature["ids"]:
            dotted = signature["ids"][0]
            yield entry("api", f"{url}#{dotted}", page, dotted, content)


def taught_terms(glossary):
    """The terms that each section explains: those whose glossary entry links to it first."""
    taught = defaultdict(list)
    for item in glossary.findall(nodes.definition_list_item):
        links = (link.get("refuri", "") for link in item[-1].findall(nodes.reference))
        url = next(link for link in links if link.startswith("../nbs/")).removeprefix("../")
        taught[url] += [term.astext() for term in item if isinstance(term, nodes.term)]
    return taught


def write_index(app, error):
    if error or app.builder.name != "html":
        return
    trees = {
        name: app.env.get_and_resolve_doctree(name, app.builder)
        for name in sorted(app.env.found_docs)
    }
    taught = taught_terms(trees["book/glossary"])
    index = [
        found | {"terms": taught.get(found["url"], [])}
        for name, tree in trees.items()
        for found in entries(name, tree)
    ]
    # A script, since a page that is opened as a file may not fetch data.
    script = f"const SECTIONS = {json.dumps(index, ensure_ascii=False, separators=(',', ':'))};"
    Path(app.outdir, "_static", "sections.js").write_text(script, encoding="utf-8")


def setup(app):
    app.connect("build-finished", write_index)
