"""Synthetic labelled graphs: bases grown by preferential attachment, and edited copies."""

import itertools

import networkx as nx
import numpy as np

_NODE_LABELS, _EDGE_LABELS = 6, 4
_EDITS = {
    "relabel node": 4,
    "relabel edge": 4,
    "add edge": 3,
    "delete edge": 3,
    "add node": 1,
    "delete node": 1,
}


def preferential_attachment(
    bases: int = 36,
    *,
    copies: int = 3,
    nodes: tuple[int, int] = (5, 8),
    edits: int = 6,
    seed: int = 0,
) -> list[nx.Graph]:
    """Draw ``bases`` graphs, each followed by ``copies`` edited and renumbered copies of it.

    A base draws a number of edges per new node from 1 to 4 and an attractiveness from 0 to 4; a new
    node then picks its neighbours in proportion to their degree plus that attractiveness. There are
    6 node labels and 4 edge labels. ``graph.graph["base"]`` numbers a graph's family. The recipe
    follows Gasteiger et al. (2021).

    Copies are near-duplicates, so draw each split with its own ``seed`` instead of cutting up one
    list.

    Parameters
    ----------
    bases
        How many independent graphs to grow.
    copies
        How many copies follow each base, so that the list has ``bases * (1 + copies)`` graphs.
    nodes
        The fewest and the most nodes in a graph. Edits keep a copy's size in this range.
    edits
        The most random edits in a copy. Each gets at least one.

    Examples
    --------
    >>> from gdlbook.datasets import preferential_attachment
    >>> [graph.graph["base"] for graph in preferential_attachment(2, copies=2)]
    [0, 0, 0, 1, 1, 1]
    """
    if not 2 <= nodes[0] <= nodes[1]:
        raise ValueError(f"nodes must be a range (low, high) with 2 <= low <= high, got {nodes}")
    if min(bases, edits) < 1 or copies < 0:
        raise ValueError(f"need bases >= 1, edits >= 1 and copies >= 0, got {bases, edits, copies}")
    rng, graphs = np.random.default_rng(seed), []
    for number in range(bases):
        base = _grow(nx.Graph(base=number), int(rng.integers(*nodes, endpoint=True)), rng)
        graphs.append(base)
        for _ in range(copies):
            copy = base.copy()
            for _ in range(rng.integers(1, edits, endpoint=True)):
                _edit(copy, nodes, rng)
            graphs.append(_renumbered(copy, rng))
    return graphs


def _grow(graph: nx.Graph, size: int, rng: np.random.Generator) -> nx.Graph:
    per_node, attractiveness = int(rng.integers(1, 5)), rng.integers(5)
    graph.add_node(0, label=int(rng.integers(_NODE_LABELS)))
    for new in range(1, size):
        # The first node has no edge yet, but must be chosen.
        weight = np.array([max(degree, 1) + attractiveness for _, degree in graph.degree])
        graph.add_node(new, label=int(rng.integers(_NODE_LABELS)))
        for old in rng.choice(new, min(per_node, new), replace=False, p=weight / weight.sum()):
            graph.add_edge(new, int(old), label=int(rng.integers(_EDGE_LABELS)))
    return graph


def _edit(graph: nx.Graph, sizes: tuple[int, int], rng: np.random.Generator) -> None:
    """Make one of the edits that are possible, in place."""
    nodes, edges = list(graph), list(graph.edges)
    places: dict[str, list] = {
        "relabel node": nodes,
        "relabel edge": edges,
        "add edge": [e for e in itertools.combinations(nodes, 2) if not graph.has_edge(*e)],
        "delete edge": edges,
        "add node": nodes if len(nodes) < sizes[1] else [],
        "delete node": nodes if len(nodes) > sizes[0] else [],
    }
    weight = np.array([_EDITS[kind] * bool(places[kind]) for kind in _EDITS])
    kind = str(rng.choice(list(_EDITS), p=weight / weight.sum()))
    place = places[kind][rng.integers(len(places[kind]))]
    if kind == "relabel node":
        item = graph.nodes[place]
        item["label"] = int(item["label"] + rng.integers(1, _NODE_LABELS)) % _NODE_LABELS
    elif kind == "relabel edge":
        item = graph.edges[place]
        item["label"] = int(item["label"] + rng.integers(1, _EDGE_LABELS)) % _EDGE_LABELS
    elif kind == "add edge":
        graph.add_edge(*place, label=int(rng.integers(_EDGE_LABELS)))
    elif kind == "delete edge":
        graph.remove_edge(*place)
    elif kind == "add node":
        graph.add_node(new := max(nodes) + 1, label=int(rng.integers(_NODE_LABELS)))
        graph.add_edge(new, place, label=int(rng.integers(_EDGE_LABELS)))
    else:
        graph.remove_node(place)


def _renumbered(graph: nx.Graph, rng: np.random.Generator) -> nx.Graph:
    """A copy whose node numbers, and their order, say nothing about the original's."""
    number = {old: new for new, old in enumerate(rng.permutation(list(graph)).tolist())}
    result = nx.Graph(**graph.graph)
    result.add_nodes_from((new, graph.nodes[old]) for old, new in number.items())
    result.add_edges_from((number[i], number[j], data) for i, j, data in graph.edges(data=True))
    return result
