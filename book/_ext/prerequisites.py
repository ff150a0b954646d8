"""{prerequisites}: a map of the chapters that each chapter's opening box asks for."""

import networkx as nx
from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from book._ext.chapters import ROOT, read_chapters

# Drawn by tools/chapter_map.py, so that a build needs no Graphviz. The style sheet shows one.
MAPS = {size: ROOT / f"book/_static/map-{size}.svg" for size in ("wide", "narrow")}


def prerequisite_graph(chapters):
    """Return an arrow to each chapter from those it needs, less any that the others imply."""
    graph = nx.DiGraph()
    for chapter in chapters.values():
        if later := [name for name in chapter.needs if name not in graph]:
            raise ValueError(f"{chapter.name} needs {later[0]}, which is not an earlier chapter")
        graph.add_node(chapter.name)
        graph.add_edges_from((name, chapter.name) for name in chapter.needs)
    # Removing arcs, where NetworkX builds a new graph from sets, keeps the order between builds.
    graph.remove_edges_from(graph.edges - nx.transitive_reduction(graph).edges)
    return graph


def in_words(chapters, graph):
    def needs(name):
        return " and ".join(chapters[n].link for n in graph.predecessors(name))

    return "\n".join(
        f"- {chapter.link} needs {needs(name) or 'no other chapter'}."
        for name, chapter in chapters.items()
    )


class Prerequisites(SphinxDirective):
    def run(self):
        self.env.note_reread()
        chapters = read_chapters()
        graph = prerequisite_graph(chapters)
        maps = "".join(path.read_text(encoding="utf-8") for path in MAPS.values())
        return [
            nodes.raw("", f'<div class="gdl-map">{maps}</div>', format="html"),
            nodes.raw("", "<details><summary>The map as a list</summary>", format="html"),
            *self.parse_text_to_nodes(in_words(chapters, graph)),
            nodes.raw("", "</details>", format="html"),
        ]


def setup(app):
    app.add_directive("prerequisites", Prerequisites)
